package runtime

import (
	"context"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/internal/search"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// These are aliases of the types in package model, which documents their fields.
type (
	// Filter selects stored messages.
	Filter = model.Filter
	// RepairOptions adjust a redrive, cancellation or purge by Filter.
	RepairOptions = model.RepairOptions
	// RepairResult counts the messages of a repair.
	RepairResult = model.RepairResult
	// ErrorGroup counts the messages whose errors differ only in ids and numbers.
	ErrorGroup = model.ErrorGroup
	// InputEdit replaces parts of a failed message's input.
	InputEdit = model.InputEdit
	// EditRecord describes an InputEdit in a message's history.
	EditRecord = model.EditRecord
	// FlowNode is one member of the tree to which a message belongs.
	FlowNode = model.FlowNode
)

// Messages finds and repairs the stored messages of all channels.
type Messages struct {
	rt       *Runtime
	channels []string
}

// Messages returns the handle that finds and repairs stored messages.
func (rt *Runtime) Messages() Messages { return Messages{rt: rt} }

// LimitTo returns a handle that sees only the messages of channels. nil is no limit.
func (m Messages) LimitTo(channels []string) Messages { return Messages{m.rt, channels} }

func (m Messages) newSearcher() *search.Searcher {
	t := m.rt.tenant
	return &search.Searcher{Store: t.catalog.Store, Catalog: t.catalog, Outcomes: t.outcomes, Channels: m.channels}
}

// Search returns one page of the messages that match filter, newest first, with at most 1 KiB of each document.
// The work for a page is bounded, so a page may be short or empty although Next is set.
func (m Messages) Search(ctx context.Context, filter Filter, options ...PageOptions) (Page[Item], error) {
	return m.rt.runOperation(func() (Page[Item], error) { return m.newSearcher().Search(ctx, filter, variadic.Merge(options)) })
}

// GroupErrors groups the matches by their errors, largest group first. Without a state or a queue, it reads the failure queues.
func (m Messages) GroupErrors(ctx context.Context, filter Filter) ([]ErrorGroup, error) {
	return m.rt.runOperation(func() ([]ErrorGroup, error) { return m.newSearcher().GroupErrors(ctx, filter) })
}

// Flow returns one page of the tree to which a message belongs. Each member follows its parent.
func (m Messages) Flow(ctx context.Context, id string, options ...PageOptions) (Page[FlowNode], error) {
	return m.rt.runOperation(func() (Page[FlowNode], error) { return m.newSearcher().GetFlow(ctx, id, variadic.Merge(options)) })
}

// Children returns one page of the messages and notifications that the message id has sent, in order.
func (m Messages) Children(ctx context.Context, id string, options ...PageOptions) (Page[FlowNode], error) {
	return m.rt.runOperation(func() (Page[FlowNode], error) { return m.newSearcher().ListChildren(ctx, id, variadic.Merge(options)) })
}

// Redrive applies Outcomes.Redrive to each match. Without a state or a queue, it selects from the failure queues.
func (m Messages) Redrive(ctx context.Context, filter Filter, options ...RepairOptions) (RepairResult, error) {
	merged := variadic.Merge(options)
	restart := merged.Restart
	merged.Restart = false
	return m.repairMatches(ctx, filter, merged, search.Operation{
		Name: "redrive", DefaultQueues: []Queue{QueueFailure}, AllowedQueues: []Queue{QueueFailure, QueueWork, QueueDeferred, QueueCancelled},
		Apply: func(ctx context.Context, entry *storage.Entry) error {
			return m.rt.tenant.outcomes.RedriveEntry(ctx, entry, restart)
		},
	})
}

// Cancel applies Runtime.Cancel to each match. Without a state or a queue, it selects from the unfinished messages.
func (m Messages) Cancel(ctx context.Context, filter Filter, options ...RepairOptions) (RepairResult, error) {
	return m.repairMatches(ctx, filter, variadic.Merge(options), search.Operation{
		Name: "cancel", DefaultQueues: []Queue{QueueWork, QueueDeferred}, AllowedQueues: []Queue{QueueWork, QueueDeferred, QueueFailure},
		Apply: func(ctx context.Context, entry *storage.Entry) error {
			return m.rt.tenant.completer.CancelUnlessSucceeded(ctx, entry)
		},
	})
}

// Purge applies Outcomes.Delete to each finished match. It keeps a succeeded record file that has
// rejected records, unless the filter's State is empty or its Queue is QueueFailure.
func (m Messages) Purge(ctx context.Context, filter Filter, options ...RepairOptions) (RepairResult, error) {
	if filter.State == Succeeded && filter.Queue == "" {
		filter.Queue = QueueSuccess
	}
	finished := []Queue{QueueSuccess, QueueFailure, QueueFallout, QueueCancelled}
	return m.repairMatches(ctx, filter, variadic.Merge(options), search.Operation{
		Name: "purge", DefaultQueues: finished, AllowedQueues: finished,
		Apply: func(ctx context.Context, entry *storage.Entry) error {
			return m.rt.tenant.outcomes.DeleteEntry(ctx, entry)
		},
	})
}

func (m Messages) repairMatches(ctx context.Context, filter Filter, options RepairOptions, operation search.Operation) (RepairResult, error) {
	if options.Restart {
		return RepairResult{}, ErrInvalid.Errorf("restart applies only to a redrive: leave it out")
	}
	return m.rt.runOperation(func() (RepairResult, error) { return m.newSearcher().Repair(ctx, operation, filter, options) })
}
