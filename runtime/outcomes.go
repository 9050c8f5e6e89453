package runtime

import (
	"context"

	"github.com/sluice/sluice/internal/variadic"
)

// Outcomes administers the queues of channels.
type Outcomes struct{ rt *Runtime }

// Outcomes returns the handle that administers queues.
func (rt *Runtime) Outcomes() Outcomes { return Outcomes{rt} }

// List reads one page of a queue. Outcome queues are listed oldest first. The
// fallout of the channel "" holds what was sent to unknown channels.
func (o Outcomes) List(ctx context.Context, channel string, queue Queue, options ...PageOptions) (Page[Item], error) {
	return o.rt.runOperation(func() (Page[Item], error) {
		return o.rt.tenant.outcomes.List(ctx, channel, queue, variadic.Merge(options))
	})
}

// Get reads one message, with as much of its input as is kept.
func (o Outcomes) Get(ctx context.Context, id string) (Item, error) {
	return o.rt.runOperation(func() (Item, error) { return o.rt.tenant.outcomes.Get(ctx, id) })
}

// Describe is Runtime.Status without the document. It does not count as receiving a request's outcome, which stays stored for its sender.
func (o Outcomes) Describe(ctx context.Context, id string) (Status, error) {
	return o.rt.runOperation(func() (Status, error) {
		entry, err := o.rt.tenant.outcomes.LookupEntry(ctx, id)
		if err != nil {
			return Status{}, err
		}
		status := o.rt.tenant.outcomes.DescribeEntry(entry)
		status.Document = nil
		return status, nil
	})
}

// Payload opens the file that a status names in PayloadRef or DocumentRef, or an item in InputRef. It is read under ctx.
func (o Outcomes) Payload(ctx context.Context, ref string) (Payload, error) {
	return o.rt.runOperation(func() (Payload, error) { return o.rt.tenant.outcomes.OpenPayload(ctx, ref) })
}

// Count returns the number of entries in each of a channel's queues.
func (o Outcomes) Count(ctx context.Context, channel string) (map[Queue]int64, error) {
	return o.rt.runOperation(func() (map[Queue]int64, error) { return o.rt.tenant.outcomes.Count(ctx, channel) })
}

// Purge empties an outcome queue, and returns the number of entries removed.
func (o Outcomes) Purge(ctx context.Context, channel string, queue Queue) (int, error) {
	return o.rt.runOperation(func() (int, error) { return o.rt.tenant.outcomes.Purge(ctx, channel, queue) })
}

// Redrive puts a failed message at the tail of its channel's queue, under the same id.
// It runs on the current version or, if it has waited, from its last checkpoint.
// A message that is backing off before its next attempt runs now.
func (o Outcomes) Redrive(ctx context.Context, id string, options ...RedriveOptions) error {
	return o.rt.runVoidOperation(func() error {
		t, merged := o.rt.tenant, variadic.Merge(options)
		if merged.Edit != nil {
			return t.producer.RedriveEdited(ctx, t.executor.NewSender(ctx, o.rt.principal), t.outcomes, id, merged.Edit)
		}
		return t.outcomes.Redrive(ctx, id, merged)
	})
}

// Delete removes a finished message.
func (o Outcomes) Delete(ctx context.Context, id string) error {
	return o.rt.runVoidOperation(func() error {
		return o.rt.tenant.outcomes.UpdateMessage(ctx, id, o.rt.tenant.outcomes.DeleteEntry)
	})
}

// RedriveAll redrives a channel's failures, oldest first, and returns their number.
func (o Outcomes) RedriveAll(ctx context.Context, channel string, options ...RedriveOptions) (int, error) {
	return o.rt.runOperation(func() (int, error) { return o.rt.tenant.outcomes.RedriveAll(ctx, channel, variadic.Merge(options)) })
}
