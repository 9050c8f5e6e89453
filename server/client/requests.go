package client

import (
	"context"
	"net/url"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// Request queues a message whose outcome is retained for its sender. With Sync it waits for the
// outcome, and returns a non-final state if the timeout expires first. The status has no timestamps.
func (c *Client) Request(ctx context.Context, channel string, message model.Message, options ...model.RequestOptions) (model.Status, error) {
	option := variadic.Merge(options)
	if err := validateUTF8(message.Registers, option.OrderKey); err != nil {
		return model.Status{}, err
	}
	r := newPostRequest("/v1/requests", api.Request{
		Emission: api.NewEmission(model.Emission{Channel: channel, Message: message, Options: option.EmitOptions}),
		IsSync:   option.Sync, Timeout: model.Duration(option.Timeout), TTL: model.Duration(option.TTL),
	})
	r.query = newBase64Query()
	if err := r.setIdempotencyKey(option.IdempotencyKey); err != nil {
		return model.Status{}, err
	}
	response, err := c.sendWithRetries(ctx, r)
	if err != nil {
		return model.Status{}, err
	}
	var body api.Response
	if response.err() != nil && jsoncodec.Unmarshal(response.body, &body) == nil && body.Status == api.SubmissionRejected {
		return model.Status{}, &api.Problem{Status: response.status, Code: body.Code, Detail: body.ErrorDetail, FalloutID: body.FalloutID}
	}
	if body, err = response.decodeJSON[api.Response](); err != nil {
		return model.Status{}, err
	}
	return model.Status{
		ID: body.ID, Channel: channel, State: body.State, Attempts: body.Attempts, Result: body.ToRuntime(),
		PayloadRef: body.PayloadRef, DocumentRef: body.DocumentRef,
	}, nil
}

// Reply sends the reply to a request and returns once it is confirmed. The server performs
// reply.Attempts; the client sends one HTTP request, which the caller can safely repeat.
func (c *Client) Reply(ctx context.Context, reply model.Reply) error {
	return c.execute(ctx, newPostRequest("/v1/replies/"+url.PathEscape(reply.Service)+"/"+url.PathEscape(reply.ID), api.NewReply(reply)))
}
