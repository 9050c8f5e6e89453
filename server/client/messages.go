package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// longPollTimeout is shorter than the idle timeouts of common proxies.
const longPollTimeout = 25 * time.Second

var acceptResult = []string{api.TypeResult + ", */*"}

// Call runs the message and returns its outcome. A failure edge is not an error.
// A call is never retried, since the channel may already have run.
func (c *Client) Call(ctx context.Context, channel string, message model.Message, options ...model.CallOptions) (result model.Result, err error) {
	r, option := newMessageRequest(channelPath(channel)+"/call", message), variadic.Merge(options)
	if option.Timeout != 0 {
		r.query.Set(abi.OptionTimeout, option.Timeout.String())
	}
	if option.Into != "" {
		r.query.Set(abi.OptionInto, option.Into)
	}
	if option.Logs {
		r.query.Set("json", "true")
		r.query.Set("base64", "true")
	}
	r.header["Accept"] = acceptResult
	response, err := c.sendWithRetries(ctx, r)
	if err != nil {
		return result, err
	}
	// A document may have any content type, including TypeResult, but is always sent with the edges header.
	if option.Logs || (response.header[api.HeaderEdges] == nil && response.header.Get("Content-Type") == api.TypeResult) {
		outcome, err := response.decodeJSON[api.Result]()
		return outcome.ToRuntime(), err
	}
	result.Edges, err = api.GetEdges(response.header)
	if err != nil {
		return result, err
	}
	failure := response.err()
	switch {
	case len(result.Edges) == 0:
		return result, cmp.Or(failure, errors.New("the response has no edges, so it is not a Sluice server's: check the URL"))
	case failure != nil:
		result.ErrorDetail = failure.Error()
	default:
		result.Document, result.ContentType = response.body, response.header.Get("Content-Type")
	}
	result.Registers, err = api.GetRegisters(response.header)
	return result, err
}

// Emit queues the message and returns its id. It generates an idempotency key
// unless options has one, so its retries never queue the message twice.
func (c *Client) Emit(ctx context.Context, channel string, message model.Message, options ...model.EmitOptions) (id string, err error) {
	return c.emit(ctx, newMessageRequest(channelPath(channel)+"/emit", message), variadic.Merge(options))
}

func (c *Client) emit(ctx context.Context, r request, option model.EmitOptions) (id string, err error) {
	if err := r.setIdempotencyKey(option.IdempotencyKey); err != nil {
		return "", err
	}
	if option.Priority != nil {
		r.query.Set(abi.OptionPriority, strconv.Itoa(*option.Priority))
	}
	if option.Delay != 0 {
		r.query.Set(abi.OptionDelay, option.Delay.String())
	}
	if option.OrderKey != "" {
		r.query.Set(abi.OptionOrderKey, option.OrderKey)
	}
	if option.WaitForRoom != 0 {
		r.query.Set(abi.OptionWaitForRoom, option.WaitForRoom.String())
	}
	accepted, err := c.fetchJSON[api.Accepted](ctx, r)
	return accepted.ID, err
}

// EmitAll queues emissions atomically and returns their ids. If idempotencyKey is empty, it generates one.
func (c *Client) EmitAll(ctx context.Context, emissions []model.Emission, idempotencyKey string) (ids []string, err error) {
	var body api.Emissions
	for _, emission := range emissions {
		if emission.Options.IdempotencyKey != "" {
			return nil, model.ErrInvalid.Errorf("a message has an idempotency key of its own: give one key for them all")
		}
		if err := validateUTF8(emission.Message.Registers, emission.Options.OrderKey); err != nil {
			return nil, err
		}
		body.Messages = append(body.Messages, api.NewEmission(emission))
	}
	r := newPostRequest("/v1/emit", body)
	if err := r.setIdempotencyKey(idempotencyKey); err != nil {
		return nil, err
	}
	accepted, err := c.fetchJSON[api.AcceptedAll](ctx, r)
	return accepted.IDs, err
}

// Cancel cancels a message that has not succeeded.
func (c *Client) Cancel(ctx context.Context, id string) error {
	return c.execute(ctx, request{method: http.MethodPost, path: messagePath(id) + "/cancel"})
}

func messagePath(id string) string { return "/v1/messages/" + url.PathEscape(id) }

// setIdempotencyKey sets the Idempotency-Key header to key, or to a random key if key is empty.
func (r request) setIdempotencyKey(key string) error {
	// HTTP trims the spaces around a header value, which would make distinct keys equal.
	if strings.Trim(key, " ") != key || strings.ContainsFunc(key, unicode.IsControl) {
		return model.ErrInvalid.Errorf("the idempotency key %.64q cannot be a header: remove control characters and the spaces around it", key)
	}
	r.header.Set(api.HeaderIdempotencyKey, api.FormatIdempotencyKey(cmp.Or(key, rand.Text())))
	return nil
}

// validateUTF8 rejects invalid UTF-8, which JSON encoding would silently replace.
func validateUTF8(registers abi.Registers, orderKey string) error {
	for name, value := range registers {
		if !utf8.ValidString(name) || !utf8.ValidString(value) {
			return model.ErrInvalid.Errorf("the register %.64q is not UTF-8 text: encode it, or put it in the document", name)
		}
	}
	if !utf8.ValidString(orderKey) {
		return model.ErrInvalid.Errorf("the ordering key %.64q is not UTF-8 text: encode it", orderKey)
	}
	return nil
}

// Status returns the current status of a queued message.
func (c *Client) Status(ctx context.Context, id string) (model.Status, error) {
	return c.fetchStatus(ctx, id, url.Values{})
}

// Await blocks until a queued message has an outcome or ctx is done.
func (c *Client) Await(ctx context.Context, id string) (model.Status, error) {
	return c.Watch(ctx, id, longPollTimeout, func(model.Status) {})
}

// Watch is like Await, but calls report with the status every interval until there is an outcome.
func (c *Client) Watch(ctx context.Context, id string, interval time.Duration, report func(model.Status)) (model.Status, error) {
	for {
		status, err := c.fetchStatus(ctx, id, url.Values{"wait": {interval.String()}})
		if err != nil || status.State.Final() {
			return status, err
		}
		report(status)
	}
}

func (c *Client) fetchStatus(ctx context.Context, id string, query url.Values) (model.Status, error) {
	query.Set("base64", "true")
	status, err := c.fetchJSON[api.Status](ctx, request{method: http.MethodGet, path: messagePath(id), query: query})
	return status.ToRuntime(), err
}

func newMessageRequest(path string, message model.Message) request {
	r := request{method: http.MethodPost, path: path, query: url.Values{}, header: newContentTypeHeader(message.ContentType), body: message.Document}
	r.setRegisters(message.Registers)
	return r
}
