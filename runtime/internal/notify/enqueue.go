package notify

import (
	"context"
	"errors"

	"github.com/sluice/sluice/runtime/internal/storage"
)

// maxTakeAttempts is how often a wait races other waits for a stored notification before it joins the waiter list.
const maxTakeAttempts = 4

// takeOrEnqueue removes and returns the oldest notification for the waiter's key. If there is none, it stores waiter and returns nil.
// commit must add the caller's own writes to batch and commit it. Its notification is nil if batch stores waiter.
func (n *Notifier) takeOrEnqueue(ctx context.Context, waiter *storage.Waiter, commit func(batch *storage.Batch, notification *storage.Notification) error) (*storage.Notification, error) {
	config, key := waiter.Config, waiter.Key
	for range maxTakeAttempts {
		var enqueueBatch storage.Batch
		expectNoNotification(&enqueueBatch, config, key)
		enqueueBatch.AddWaiter(waiter)
		err := commit(&enqueueBatch, nil)
		// A conflict on a record key comes from the caller's own guards.
		conflict, isConflict := errors.AsType[*storage.ConflictError](err)
		if !isConflict || conflict.Key != "" {
			return nil, err
		}
		notification, err := n.findOldestInQueue(ctx, conflict.Queue, key)
		if err != nil {
			return nil, err
		}
		if notification == nil {
			continue
		}
		var takeBatch storage.Batch
		takeBatch.ExpectNoEntryWithKey(storage.QueueWaiters.Of(config), key)
		takeBatch.RemoveNotification(notification)
		err = commit(&takeBatch, notification)
		conflict, isConflict = errors.AsType[*storage.ConflictError](err)
		if !isConflict || conflict.Key != "" {
			return notification, err
		}
		if conflict.Queue.Kind == storage.QueueWaiters {
			break // Older waiters have precedence.
		}
	}
	var batch storage.Batch
	batch.AddWaiter(waiter)
	batch.AddMatchTask(storage.MatchTask{Config: config, Key: key}, n.Store.Now())
	if err := commit(&batch, nil); err != nil {
		return nil, err
	}
	_, _ = n.matchOldest(ctx, config, key, "") // After a failure, the match task does this.
	return nil, nil
}
