package notify

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// roundsPerSweep is the number of maintenance rounds between scans for stale waiters, which only waste space.
const roundsPerSweep = 10

// RunExpiryTask deletes the notification whose TTL timer has fired, and sends it to its configuration's onExpire channel, if any.
func (n *Notifier) RunExpiryTask(ctx context.Context, timer *storage.Entry) error {
	entry, err := n.Store.FindEntry(ctx, timer.ID.CompanionID())
	if errors.Is(err, model.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	if !slices.Contains(notificationQueueKinds, entry.Kind) {
		return nil // The notification has started a message, which has its id.
	}
	if entry.DecodeError != nil {
		return n.Store.MoveToFallout(ctx, entry)
	}
	notification := entry.ToNotification()
	var batch storage.Batch
	batch.ExpectOwnership(entry)
	batch.DiscardEntry(entry)
	if config := n.Catalog.GetConfig(notification.Config); config != nil && config.OnExpire != "" {
		channel, err := n.Catalog.Lookup(ctx, config.OnExpire)
		if err == nil {
			err = n.Producer.EnqueueNotification(ctx, &batch, channel, &notification)
		}
		if err != nil {
			return err
		}
	}
	return n.Store.Commit(ctx, &batch)
}

// RemoveStaleWaiters requeues the offers, and deletes the in-memory waiters, of nodes that have died. It is not safe for concurrent use.
func (n *Notifier) RemoveStaleWaiters(ctx context.Context, usage storage.Usage) (err error) {
	var offers []storage.Entry
	if usage.CountEntries(storage.Offers) > 0 {
		n.Store.MarkActive() // No wakeup signals an offer's timeout, so maintenance must run again.
		offers, _, err = n.Store.BrowseQueue(ctx, storage.Offers, "", 4*pageSize)
	}
	for i := 0; i < len(offers) && err == nil && n.Store.Now().Sub(offers[i].Added) > offerTimeout; i++ {
		err = n.requeueOffer(ctx, &offers[i], offers[i].ToOffer().Node)
	}
	n.maintenanceRounds++
	if err != nil || n.maintenanceRounds%roundsPerSweep != 0 {
		return err
	}
	cursors := map[string]string{}
	for queue := range usage.Queues() {
		if queue.Kind != storage.QueueWaiters {
			continue
		}
		cursors[queue.Channel], err = n.sweepWaiters(ctx, queue, n.sweepCursors[queue.Channel])
		if err != nil {
			return err
		}
	}
	n.sweepCursors = cursors
	return nil
}

// sweepWaiters deletes the stale in-memory waiters in one page of queue.
func (n *Notifier) sweepWaiters(ctx context.Context, queue storage.QueueRef, cursor string) (nextCursor string, err error) {
	waiters, nextCursor, err := n.Store.BrowseQueue(ctx, queue, cursor, pageSize)
	for i := 0; i < len(waiters) && err == nil; i++ {
		if waiter := waiters[i].ToWaiter(); !waiter.IsParked() && n.isWaiterStale(&waiter, nil, "") {
			err = ignoreConflict(n.removeWaiter(ctx, &waiter))
		}
	}
	return nextCursor, err
}

// removeWaiter returns a conflict if waiter has left the waiter list.
func (n *Notifier) removeWaiter(ctx context.Context, waiter *storage.Waiter) error {
	var batch storage.Batch
	batch.RemoveWaiter(waiter)
	return n.Store.Commit(ctx, &batch)
}

// requeueOffer puts a notification that did not reach its caller ahead of the pending ones for its key, unless it is an extra copy of a broadcast.
// deadNode, unless empty, is a node whose waiters must not be offered it.
func (n *Notifier) requeueOffer(ctx context.Context, entry *storage.Entry, deadNode string) error {
	if entry.DecodeError != nil {
		return n.Store.MoveToFallout(ctx, entry)
	}
	var batch storage.Batch
	batch.ExpectOwnership(entry)
	batch.RemoveEntry(entry.ID)
	if offer := entry.ToOffer(); !offer.IsExtraCopy {
		notification := &offer.Notification
		notification.IsReturned = true
		batch.AddNotification(notification)
		batch.AddMatchTask(storage.MatchTask{Config: notification.Config, Key: notification.Key, DeadNode: deadNode}, n.Store.Now())
	}
	return ignoreConflict(n.Store.Commit(ctx, &batch))
}

func ignoreConflict(err error) error {
	if storage.IsConflict(err) {
		return nil
	}
	return err
}
