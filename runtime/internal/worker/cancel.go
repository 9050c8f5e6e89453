package worker

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// cancelTopicPrefix, followed by a message ID, is the topic that makes the node running that message interrupt it.
	cancelTopicPrefix    = "cancel/"
	requestExpiredReason = "the request was withdrawn, since it had not started within its ttl"
)

// Cancel ends the message with this id, unless it has succeeded. A run in progress is interrupted, and commits nothing.
func (c *Completer) Cancel(ctx context.Context, id string) error {
	return c.Outcomes.UpdateMessage(ctx, id, c.CancelUnlessSucceeded)
}

// CancelUnlessSucceeded is one attempt of Cancel. It fails with *storage.ConflictError if entry is outdated.
func (c *Completer) CancelUnlessSucceeded(ctx context.Context, entry *storage.Entry) error {
	if entry.Outcome.Edges.Took(abi.EdgeCancelled) {
		return nil
	}
	if entry.IsFinished() && entry.Kind != storage.QueueFailure {
		return model.ErrConflict.Errorf("the message %s has %s already, so there is nothing to cancel", entry.ID, c.Outcomes.DescribeEntry(entry).State)
	}
	return c.cancelEntry(ctx, entry, "the message was cancelled")
}

func (c *Completer) cancelEntry(ctx context.Context, entry *storage.Entry, reason string) error {
	m := claimedMessage{entry: entry, channel: c.Catalog.GetChannel(entry.Channel)}
	if m.channel == nil || entry.Kind == storage.QueueFailure {
		// An empty channel has no routes. Those of a failed message have been applied already.
		m.channel = new(catalog.Channel)
		entry.Progress.Attempts = max(entry.Progress.Attempts, entry.Attempts)
		entry.Progress.ExecutionHistory = cmp.Or(entry.ExecutionHistory, entry.Progress.ExecutionHistory)
	}
	if err := c.failMessage(ctx, &m, abi.EdgeCancelled, reason); err != nil {
		return err
	}
	m.batch.PublishTopic(cancelTopicPrefix + entry.ID.String())
	return c.Store.Commit(ctx, &m.batch)
}

// CancelRequest is the MaintenanceTask that cancels a synchronous request whose sender has stopped waiting for it.
// The same commit adds such a task for each request that this one waits for.
func (c *Completer) CancelRequest(ctx context.Context, task *storage.Entry) error {
	for {
		entry, err := c.Store.FindEntry(ctx, task.GetCancelTarget())
		if errors.Is(err, model.ErrNotFound) || (err == nil && entry.IsFinished()) {
			return nil
		}
		if err == nil {
			entry.Envelope.AwaitingChannel = ""
			err = c.cancelEntry(ctx, entry, "the request was cancelled, since its sender no longer waits for it")
		}
		if !storage.IsConflict(err) {
			return err
		}
	}
}

// ExpireRequest is the MaintenanceTask that cancels a request which has not started within its TTL.
// It skips a leased request, whose TTL is checked by the node that has claimed it.
func (c *Completer) ExpireRequest(ctx context.Context, timer *storage.Entry) error {
	entry, err := c.Store.FindEntry(ctx, timer.ID.CompanionID())
	if err == nil && !entry.IsStarted() && !entry.Leased {
		err = c.cancelEntry(ctx, entry, requestExpiredReason)
	}
	if errors.Is(err, model.ErrNotFound) {
		return nil
	}
	return err
}
