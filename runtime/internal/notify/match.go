package notify

import (
	"context"
	"hash/crc32"

	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	// pageSize is the number of entries in one read, and the number of waiters in one commit of a broadcast.
	pageSize = 256
	// maxBroadcastBytes limits the total size of the copies in one commit of a broadcast.
	maxBroadcastBytes = 4 << 20
)

// notificationQueueKinds lists the queues that hold undelivered notifications, in delivery order.
var notificationQueueKinds = []storage.QueueKind{storage.QueueReturned, storage.QueuePending}

// matchResult is what a batch does with a notification.
type matchResult int

const (
	// matchNone means that there is no waiter or receiver.
	matchNone matchResult = iota
	// matchDelivered means that the batch consumes the notification.
	matchDelivered
	// matchPartial means that the batch handles some waiters, and the notification stays stored for the others.
	matchPartial
)

// RunMatchTask delivers the stored notifications of the task's key, or of every key, until none has a waiter or receiver.
func (n *Notifier) RunMatchTask(ctx context.Context, entry *storage.Entry) error {
	task := entry.ToMatchTask()
	if !task.IsForAllKeys {
		return n.matchKey(ctx, task.Config, task.Key, task.DeadNode)
	}
	for _, kind := range notificationQueueKinds {
		for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
			notifications, nextCursor, err := n.browseReadable(ctx, kind.Of(task.Config), nil, cursor, pageSize)
			for i := 0; i < len(notifications) && err == nil; i++ {
				err = n.matchKey(ctx, task.Config, notifications[i].ToNotification().Key, "")
			}
			if err != nil {
				return err
			}
			cursor = nextCursor
		}
	}
	return nil
}

// matchKey calls matchOldest until nothing is left to match.
func (n *Notifier) matchKey(ctx context.Context, config, key, deadNode string) error {
	for {
		if hasMore, err := n.matchOldest(ctx, config, key, deadNode); !hasMore || err != nil {
			return err
		}
	}
}

// matchOldest tries to deliver the oldest notification for key. It removes in-memory waiters of deadNode instead of delivering to them.
func (n *Notifier) matchOldest(ctx context.Context, config, key, deadNode string) (hasMore bool, err error) {
	notification, err := n.findOldest(ctx, config, key)
	if notification == nil || err != nil {
		return false, err
	}
	var batch storage.Batch
	result, err := n.stageDelivery(ctx, &batch, notification, deadNode)
	if err != nil {
		return false, err
	}
	if result == matchDelivered {
		batch.RemoveNotification(notification)
	} else {
		batch.ExpectInQueue(notification.ID, notification.Queue())
	}
	// On matchNone this commits only guards. A conflict may mean that this node's catalog lacks a new receiver.
	err = n.Store.Commit(ctx, &batch)
	if storage.IsConflict(err) {
		return true, n.Catalog.Refresh(ctx)
	}
	return result != matchNone, err
}

// matchBeforeTimeout runs the pending matches for key until waiterID has left the waiter list, so that
// a wait does not time out while a notification for it is stored. After an error the notification stays stored.
func (n *Notifier) matchBeforeTimeout(ctx context.Context, config, key string, waiterID storage.ID) {
	if notification, _ := n.findOldest(ctx, config, key); notification == nil {
		return
	}
	// Without the lock, all of the key's waiters would race for each notification.
	lock := &n.keyLocks[crc32.ChecksumIEEE([]byte(key))%uint32(len(n.keyLocks))]
	lock.Lock()
	defer lock.Unlock()
	for {
		if waiter, err := n.Store.FindEntry(ctx, waiterID); err != nil || waiter.Kind != storage.QueueWaiters {
			return
		}
		if hasMore, err := n.matchOldest(ctx, config, key, ""); !hasMore || err != nil {
			return
		}
	}
}

// findOldest returns the first unexpired notification for key, or nil.
func (n *Notifier) findOldest(ctx context.Context, config, key string) (*storage.Notification, error) {
	for _, kind := range notificationQueueKinds {
		if notification, err := n.findOldestInQueue(ctx, kind.Of(config), key); notification != nil || err != nil {
			return notification, err
		}
	}
	return nil, nil
}

func (n *Notifier) findOldestInQueue(ctx context.Context, queue storage.QueueRef, key string) (*storage.Notification, error) {
	// Expired notifications stay in the queue while their onExpire channel is full, so there may be many to skip.
	for cursor, limit := "", 1; ; limit = pageSize {
		entries, nextCursor, err := n.browseReadable(ctx, queue, &key, cursor, limit)
		for i := range entries {
			if notification := entries[i].ToNotification(); notification.Expires.IsZero() || notification.Expires.After(n.Store.Now()) {
				return &notification, nil
			}
		}
		if nextCursor == "" || err != nil {
			return nil, err
		}
		cursor = nextCursor
	}
}

// stageDelivery adds to batch the delivery of notification: to the first waiter, to a page of waiters
// if it is a broadcast, or to the receiver channel if there is no waiter. It removes the stale waiters that it reads.
func (n *Notifier) stageDelivery(ctx context.Context, batch *storage.Batch, notification *storage.Notification, deadNode string) (matchResult, error) {
	config, key := notification.Config, notification.Key
	waiterQueue, limit := storage.QueueWaiters.Of(config), 1
	if notification.IsBroadcast {
		limit = min(pageSize, maxBroadcastBytes/(len(notification.Data)+1))
	}
	waiters, nextCursor, err := n.Store.BrowseQueueByKey(ctx, waiterQueue, key, "", limit)
	if err != nil {
		return matchNone, err
	}
	if len(waiters) == 0 {
		batch.ExpectNoEntryWithKey(waiterQueue, key)
		if receiver := n.Catalog.GetGuardedReceiver(batch, config, key); receiver != nil {
			return matchDelivered, n.Producer.EnqueueNotification(ctx, batch, receiver, notification)
		}
		return matchNone, nil
	}
	result, hasMoreWaiters := matchPartial, notification.IsBroadcast && nextCursor != ""
	for i := range waiters {
		waiter := waiters[i].ToWaiter()
		// A waiter that is newer than a broadcast receives it only as its sole recipient.
		isNewer := waiter.Added.After(notification.Added)
		if isNewer && result == matchDelivered {
			return matchDelivered, nil
		}
		if n.isWaiterStale(&waiter, notification, deadNode) {
			batch.RemoveWaiter(&waiter)
			continue
		}
		// Only the first copy in a broadcast's last commit is requeued if its waiter has died.
		n.deliverToWaiter(batch, &waiter, notification, result == matchDelivered || hasMoreWaiters)
		if isNewer {
			return matchDelivered, nil
		}
		result = matchDelivered
	}
	if !hasMoreWaiters {
		return result, nil
	}
	// A broadcast stays stored while another waiter predates it.
	remaining, _, err := n.Store.BrowseQueueByKey(ctx, waiterQueue, key, nextCursor, 1)
	if len(remaining) > 0 && !remaining[0].Added.After(notification.Added) {
		return matchPartial, nil
	}
	return result, err
}

// isWaiterStale reports whether a parked waiter's deadline precedes notification, or an in-memory waiter's caller is presumed dead.
// A damaged waiter is stale too, since its Deadline is zero. notification may be nil for an in-memory waiter.
func (n *Notifier) isWaiterStale(waiter *storage.Waiter, notification *storage.Notification, deadNode string) bool {
	if waiter.IsParked() {
		return waiter.Deadline.Before(notification.Created)
	}
	return waiter.Node == deadNode || waiter.Deadline.Add(offerTimeout).Before(n.Store.Now())
}

// deliverToWaiter writes the result of a parked waiter, or makes an offer to an in-memory one.
// If isExtraCopy is true, a copy that is not received is dropped instead of requeued.
func (n *Notifier) deliverToWaiter(batch *storage.Batch, waiter *storage.Waiter, notification *storage.Notification, isExtraCopy bool) {
	if waiter.IsParked() {
		batch.RemoveWaiter(waiter)
		batch.DeliverNotification(waiter, notification, NewDeliveryOutcome(notification.Data), isExtraCopy)
	} else {
		batch.OfferNotification(waiter, notification, isExtraCopy)
	}
}
