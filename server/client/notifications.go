package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

func configPath(name string) string { return "/v1/notifications/" + url.PathEscape(name) }

// Notify stores a notification and returns its id. Like Emit, it generates an idempotency key unless options has one.
func (c *Client) Notify(ctx context.Context, config, key string, data []byte, options ...model.NotifyOptions) (id string, err error) {
	r, option := newMessageRequest(configPath(config)+"/notify", model.Message{Document: data}), variadic.Merge(options)
	if err := r.setIdempotencyKey(option.IdempotencyKey); err != nil {
		return "", err
	}
	r.query = url.Values{abi.OptionKey: {key}, abi.OptionTTL: {option.TTL.String()}, abi.OptionAll: {strconv.FormatBool(option.All)}}
	accepted, err := c.fetchJSON[api.Accepted](ctx, r)
	return accepted.ID, err
}

// Notifications administers notify configurations, as runtime.Notifications does.
type Notifications struct {
	client    *Client
	revisions []string
}

// Notifications returns the handle that administers notifications.
func (c *Client) Notifications() Notifications { return Notifications{client: c} }

// Put creates or replaces a configuration.
func (n Notifications) Put(ctx context.Context, name string, config model.NotifyConfig) (model.NotifyConfigInfo, error) {
	config.Schema = strictjson.TrimBOM(config.Schema)
	return n.client.putResource[model.NotifyConfigInfo](ctx, configPath(name), config, n.revisions)
}

// Get describes one configuration.
func (n Notifications) Get(ctx context.Context, name string) (model.NotifyConfigInfo, error) {
	return n.client.fetchJSON[model.NotifyConfigInfo](ctx, request{method: http.MethodGet, path: configPath(name)})
}

// List returns all configurations, sorted by name.
func (n Notifications) List(ctx context.Context) ([]model.NotifyConfigInfo, error) {
	return n.client.fetchList[model.NotifyConfigInfo](ctx, "/v1/notifications")
}

// Delete removes a configuration. It fails if there are notifications or waiters, unless force is true.
func (n Notifications) Delete(ctx context.Context, name string, force bool) error {
	query := url.Values{"force": {strconv.FormatBool(force)}}
	return n.client.execute(ctx, request{method: http.MethodDelete, path: configPath(name), query: query}.withPrecondition(n.revisions))
}

// Pending lists the notifications that no waiter has consumed, oldest first.
func (n Notifications) Pending(ctx context.Context, config string, options ...model.ListOptions) (model.Page[model.Notification], error) {
	return n.client.fetchPage(ctx, configPath(config)+"/pending", addListOptions(newBase64Query(), variadic.Merge(options)), api.Notification.ToRuntime)
}

// Taken lists the notifications that waits outside queued messages consumed in the last 24 hours.
func (n Notifications) Taken(ctx context.Context, config string, options ...model.ListOptions) (model.Page[model.Notification], error) {
	return n.client.fetchPage(ctx, configPath(config)+"/taken", addListOptions(newBase64Query(), variadic.Merge(options)), api.Notification.ToRuntime)
}

// Waiters lists the waits that have no notification yet, oldest first.
func (n Notifications) Waiters(ctx context.Context, config string, options ...model.ListOptions) (model.Page[model.Waiter], error) {
	return n.client.fetchPage(ctx, configPath(config)+"/waiters", addListOptions(url.Values{}, variadic.Merge(options)), func(w model.Waiter) model.Waiter { return w })
}

// Discard deletes a pending notification.
func (n Notifications) Discard(ctx context.Context, config, id string) error {
	return n.client.execute(ctx, request{method: http.MethodDelete, path: configPath(config) + "/pending/" + url.PathEscape(id)})
}

func addListOptions(query url.Values, options model.ListOptions) url.Values {
	if options.Key != nil {
		query.Set(abi.OptionKey, *options.Key)
	}
	return addPageOptions(query, options.PageOptions)
}
