package client

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// Workers provides the operations of an external worker, as runtime.Workers does.
type Workers struct{ client *Client }

// Workers returns the handle for external workers.
func (c *Client) Workers() Workers { return Workers{c} }

func leasePath(lease string) string { return "/v1/leases/" + url.PathEscape(lease) }

// Claim leases the channel's next message, or returns nil if none is available within wait.
func (w Workers) Claim(ctx context.Context, channel string, wait time.Duration) (*model.Job, error) {
	query := newBase64Query()
	query.Set("wait", max(wait, 0).String())
	response, err := w.client.sendWithRetries(ctx, request{method: http.MethodPost, path: channelPath(channel) + "/claim", query: query})
	if err != nil || response.status == http.StatusNoContent {
		return nil, err
	}
	job, err := response.decodeJSON[api.Job]()
	if err != nil {
		return nil, err
	}
	return job.ToRuntime()
}

// Heartbeat renews a lease. If it returns model.ErrLeaseLost, the worker should abandon the job.
func (w Workers) Heartbeat(ctx context.Context, lease string) (model.Lease, error) {
	renewed, err := w.client.fetchJSON[api.Lease](ctx, request{method: http.MethodPost, path: leasePath(lease) + "/heartbeat", isIdempotent: true})
	return renewed.ToRuntime(), err
}

// Complete reports that a job succeeded with result.
func (w Workers) Complete(ctx context.Context, lease string, result model.Completion) error {
	if err := validateUTF8(result.Returned, ""); err != nil {
		return err
	}
	r := newPostRequest(leasePath(lease)+"/complete", api.Message{Document: api.EncodeExact(result.Document, result.ContentType), Registers: result.Returned})
	r.isIdempotent = true
	return w.client.execute(ctx, r)
}

// Fail reports that a job failed.
func (w Workers) Fail(ctx context.Context, lease string, failure model.Failure) error {
	r := newPostRequest(leasePath(lease)+"/fail", api.Failure{Error: failure.Error, Retry: failure.Retry, RetryAfter: model.Duration(failure.RetryAfter), Throttle: failure.Throttle})
	r.isIdempotent = true
	return w.client.execute(ctx, r)
}
