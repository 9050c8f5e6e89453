package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// Outcomes administers the queues of channels, as runtime.Outcomes does.
type Outcomes struct{ client *Client }

// Outcomes returns the handle that administers queues.
func (c *Client) Outcomes() Outcomes { return Outcomes{c} }

// queuesPath returns the path of a channel's queues, or of the tenant's own if channel is "".
func queuesPath(channel string) string {
	if channel == "" {
		return "/v1/queues"
	}
	return channelPath(channel) + "/queues"
}

func queuePath(channel string, queue model.Queue) string {
	return queuesPath(channel) + "/" + url.PathEscape(string(queue))
}

// List returns one page of a queue. If channel is "", the fallout queue has the messages sent to unknown channels.
func (o Outcomes) List(ctx context.Context, channel string, queue model.Queue, options ...model.PageOptions) (model.Page[model.Item], error) {
	return o.client.fetchPage(ctx, queuePath(channel, queue), addPageOptions(newBase64Query(), variadic.Merge(options)), api.Item.ToRuntime)
}

// Get returns one message, with its input if that is retained.
func (o Outcomes) Get(ctx context.Context, id string) (model.Item, error) {
	query := newBase64Query()
	query.Set("input", "true")
	item, err := o.client.fetchJSON[api.Item](ctx, request{method: http.MethodGet, path: messagePath(id), query: query})
	return item.ToRuntime(), err
}

// Count returns the number of entries in each of a channel's queues.
func (o Outcomes) Count(ctx context.Context, channel string) (map[model.Queue]int64, error) {
	return o.client.fetchJSON[map[model.Queue]int64](ctx, request{method: http.MethodGet, path: queuesPath(channel)})
}

// Purge empties an outcome queue and returns the number of entries removed.
func (o Outcomes) Purge(ctx context.Context, channel string, queue model.Queue) (int, error) {
	purged, err := o.client.fetchJSON[api.Count](ctx, request{method: http.MethodDelete, path: queuePath(channel, queue)})
	return purged.Count, err
}

// Redrive puts a failed message at the tail of its channel's queue.
func (o Outcomes) Redrive(ctx context.Context, id string, options ...model.RedriveOptions) error {
	if edit := variadic.Merge(options).Edit; edit != nil {
		if err := validateUTF8(edit.Registers, ""); err != nil {
			return err
		}
		return o.client.execute(ctx, newPostRequest(messagePath(id)+"/edit", api.NewInputEdit(edit)))
	}
	return o.client.execute(ctx, newRedriveRequest(messagePath(id), variadic.Merge(options)))
}

// RedriveAll redrives a channel's failed messages and returns their number.
func (o Outcomes) RedriveAll(ctx context.Context, channel string, options ...model.RedriveOptions) (int, error) {
	if err := variadic.Merge(options).CheckForMany(); err != nil {
		return 0, err
	}
	redriven, err := o.client.fetchJSON[api.Count](ctx, newRedriveRequest(queuePath(channel, model.QueueFailure), variadic.Merge(options)))
	return redriven.Count, err
}

func newRedriveRequest(path string, options model.RedriveOptions) request {
	return request{method: http.MethodPost, path: path + "/redrive", query: url.Values{"restart": {strconv.FormatBool(options.Restart)}}}
}
