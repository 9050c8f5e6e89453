package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// Messages finds and repairs stored messages, as runtime.Messages does.
type Messages struct{ client *Client }

// Messages returns the handle that finds and repairs stored messages.
func (c *Client) Messages() Messages { return Messages{c} }

// Search returns one page of the messages that match filter, newest first. A page may be short or empty although Next is set.
func (m Messages) Search(ctx context.Context, filter model.Filter, options ...model.PageOptions) (model.Page[model.Item], error) {
	query := addPageOptions(api.FormatFilter(filter), variadic.Merge(options))
	query.Set("base64", "true")
	return m.client.fetchPage(ctx, "/v1/messages", query, api.Item.ToRuntime)
}

// GroupErrors groups the matches by their errors, largest group first.
func (m Messages) GroupErrors(ctx context.Context, filter model.Filter) ([]model.ErrorGroup, error) {
	list, err := m.client.fetchJSON[api.List[model.ErrorGroup]](ctx, request{method: http.MethodGet, path: "/v1/messages/errors", query: api.FormatFilter(filter)})
	return list.Items, err
}

// Flow returns one page of the tree to which a message belongs. Each member follows its parent.
func (m Messages) Flow(ctx context.Context, id string, options ...model.PageOptions) (model.Page[model.FlowNode], error) {
	query := addPageOptions(url.Values{}, variadic.Merge(options))
	return m.client.fetchPage(ctx, messagePath(id)+"/flow", query, func(node model.FlowNode) model.FlowNode { return node })
}

// Children returns one page of the messages and notifications that the message id has sent.
func (m Messages) Children(ctx context.Context, id string, options ...model.PageOptions) (model.Page[model.FlowNode], error) {
	query := addPageOptions(url.Values{}, variadic.Merge(options))
	return m.client.fetchPage(ctx, messagePath(id)+"/children", query, func(node model.FlowNode) model.FlowNode { return node })
}

// Redrive queues the failed messages that match filter again.
func (m Messages) Redrive(ctx context.Context, filter model.Filter, options ...model.RepairOptions) (model.RepairResult, error) {
	return m.repairMatches(ctx, "redrive", filter, variadic.Merge(options))
}

// Cancel cancels the messages that match filter.
func (m Messages) Cancel(ctx context.Context, filter model.Filter, options ...model.RepairOptions) (model.RepairResult, error) {
	return m.repairMatches(ctx, "cancel", filter, variadic.Merge(options))
}

// Purge deletes the finished messages that match filter.
func (m Messages) Purge(ctx context.Context, filter model.Filter, options ...model.RepairOptions) (model.RepairResult, error) {
	return m.repairMatches(ctx, "purge", filter, variadic.Merge(options))
}

func (m Messages) repairMatches(ctx context.Context, operation string, filter model.Filter, options model.RepairOptions) (model.RepairResult, error) {
	query := api.FormatFilter(filter)
	for name, isSet := range map[string]bool{"dryRun": options.DryRun, "all": options.All, "restart": options.Restart} {
		if isSet {
			query.Set(name, "true")
		}
	}
	return m.client.fetchJSON[model.RepairResult](ctx, request{method: http.MethodPost, path: "/v1/messages/" + operation, query: query})
}

// Delete removes a finished message.
func (o Outcomes) Delete(ctx context.Context, id string) error {
	return o.client.execute(ctx, request{method: http.MethodDelete, path: messagePath(id)})
}
