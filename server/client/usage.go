package client

import (
	"context"
	"net/url"
	"time"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
)

// Usage returns the tenant's usage on all nodes, oldest hour first. options may name at most one channel.
func (c *Client) Usage(ctx context.Context, options ...model.UsageOptions) (model.Page[model.HourlyUsage], error) {
	option := variadic.Merge(options)
	query := url.Values{"cursor": {option.Cursor}}
	for name, bound := range map[string]time.Time{"since": option.Since, "until": option.Until} {
		if !bound.IsZero() {
			query.Set(name, bound.Format(time.RFC3339Nano))
		}
	}
	return c.fetchChannelPage[model.HourlyUsage](ctx, "/v1/usage", query, option.Channels)
}

// Logs returns a page of the tenant's log, oldest entry first. To follow the log, pass each
// page's Next as the Cursor, with a Wait. options may name at most one channel.
func (c *Client) Logs(ctx context.Context, options ...model.LogOptions) (model.Page[model.LogEntry], error) {
	option := variadic.Merge(options)
	query := addPageOptions(url.Values{"wait": {option.Wait.String()}}, model.PageOptions{Cursor: option.Cursor, Limit: option.Limit})
	return c.fetchChannelPage[model.LogEntry](ctx, "/v1/logs", query, option.Channels)
}

func (c *Client) fetchChannelPage[T any](ctx context.Context, path string, query url.Values, channels []string) (model.Page[T], error) {
	if channels != nil && len(channels) != 1 {
		return model.Page[T]{}, model.ErrInvalid.Errorf("Channels has %d names: give one, or nil for all", len(channels))
	}
	query["channel"] = channels
	return c.fetchPage(ctx, path, query, func(item T) T { return item })
}
