package notify

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// offerTimeout is how long a caller has to accept an offer before it is presumed dead.
	offerTimeout = 5 * time.Second
	// pollInterval is how often a caller reads the store in case a wakeup was lost, on a node with few waiters.
	pollInterval = 3 * time.Second
)

// errRestartWait makes Wait enqueue a new waiter.
var errRestartWait = errors.New("the waiter was removed from the waiter list")

// waitCall is the state of one call of Wait. A notification is first offered to it, and is delivered only once it has committed its acceptance.
type waitCall struct {
	*Notifier
	callerCtx context.Context
	// storeCtx is callerCtx without cancellation, so that the result of every commit is known.
	storeCtx context.Context
	// waiter gets a new ID and Created time in each attempt.
	waiter        storage.Waiter
	idempotency   messaging.IdempotencyRecord
	timedOut      <-chan time.Time
	configDeleted <-chan struct{}
}

// Wait blocks until it takes the oldest notification for key. It returns nil after timeout.
func (n *Notifier) Wait(ctx context.Context, config, key string, timeout time.Duration, options model.WaitOptions) (*model.Notification, error) {
	taken, err := n.Take(ctx, config, key, timeout, options, func() {})
	if taken == nil {
		return nil, err
	}
	return new(DescribeNotification(taken)), nil
}

// ReturnTaken puts a notification that Take returned, and that its caller did not use, back at the head of its key.
func (n *Notifier) ReturnTaken(ctx context.Context, taken *storage.Entry) error {
	return n.requeueOffer(ctx, taken, "")
}

// Take is Wait for a caller that needs the notification's entry in storage.QueueTaken.
// It calls onEnqueued whenever it has stored a waiter, instead of taking a stored notification.
func (n *Notifier) Take(ctx context.Context, config, key string, timeout time.Duration, options model.WaitOptions, onEnqueued func()) (*storage.Entry, error) {
	notifyConfig, err := n.Catalog.LookupConfig(ctx, config)
	if err := cmp.Or(err, model.CheckWait(key, timeout, options)); err != nil {
		return nil, err
	}
	timer := time.NewTimer(timeout)
	defer timer.Stop()
	call := waitCall{
		Notifier: n, callerCtx: ctx, storeCtx: context.WithoutCancel(ctx), timedOut: timer.C, configDeleted: notifyConfig.Deleted,
		waiter:      storage.Waiter{Config: config, Key: key, Node: n.Node, Deadline: n.Store.Now().Add(timeout)},
		idempotency: messaging.NewIdempotencyRecord("wait/"+config, options.IdempotencyKey, []byte(key)),
	}
	for {
		taken, err := call.runAttempt(onEnqueued)
		if errors.Is(err, errRestartWait) {
			continue
		}
		if taken == nil || err != nil {
			return nil, err
		}
		if damage := taken.Envelope.Damage; damage != "" {
			return nil, model.ErrDamaged.Errorf("the notification cannot be read: %s", damage)
		}
		return taken, nil
	}
}

// runAttempt takes a stored notification, or else enqueues one waiter and waits for an offer. It returns nil on timeout.
func (c *waitCall) runAttempt(onEnqueued func()) (*storage.Entry, error) {
	c.waiter.ID = storage.NewID()
	c.waiter.Created = c.Store.Now()
	offers := c.Store.SubscribeToEntry(c.waiter.ID)
	defer offers.Close()
	// A concurrent call with the same idempotency key may take the notification for both.
	var takenByDuplicate <-chan *storage.Entry
	if topic := c.idempotency.Topic(); topic != "" {
		subscription := c.Store.SubscribeToTopic(topic)
		defer subscription.Close()
		takenByDuplicate = subscription.C
	}
	if taken, err := c.loadOriginalResult(); taken != nil || err != nil {
		return taken, err
	}
	var taken *storage.Entry
	notification, err := c.takeOrEnqueue(c.storeCtx, &c.waiter, func(batch *storage.Batch, notification *storage.Notification) error {
		if notification != nil {
			c.stageIdempotencyRecord(batch)
			taken = batch.TakeNotification(c.waiter.ID, notification)
		}
		return c.Store.Commit(c.storeCtx, batch)
	})
	switch {
	case storage.IsConflict(err):
		return nil, errRestartWait
	case err != nil:
		return nil, err
	case notification != nil:
		return c.finishTake(taken)
	}
	onEnqueued()
	return c.waitForOffer(offers.C, takenByDuplicate)
}

// loadOriginalResult returns the notification that an earlier call with the same idempotency key took, or nil.
func (c *waitCall) loadOriginalResult() (*storage.Entry, error) {
	takenID, err := c.idempotency.LoadResult(c.callerCtx, c.Store)
	if err != nil || len(takenID) != len(storage.ID{}) {
		return nil, cmp.Or(err, c.callerCtx.Err())
	}
	return c.Store.FindEntry(c.callerCtx, storage.ID([]byte(takenID)))
}

// stageIdempotencyRecord makes batch record that c.waiter took a notification, if the call has an idempotency key.
func (c *waitCall) stageIdempotencyRecord(batch *storage.Batch) {
	if topic := c.idempotency.Topic(); topic != "" {
		c.idempotency.StageResult(batch, string(c.waiter.ID[:]), c.Store.Now())
		batch.PublishTopic(topic)
	}
}

// finishTake returns taken. If the call was cancelled during the commit and has no idempotency key to retry with, it requeues taken instead.
func (c *waitCall) finishTake(taken *storage.Entry) (*storage.Entry, error) {
	if c.callerCtx.Err() == nil || c.idempotency.Topic() != "" {
		return taken, nil
	}
	return nil, errors.Join(c.callerCtx.Err(), c.requeueOffer(c.storeCtx, taken, ""))
}

// waitForOffer blocks until the stored waiter is offered a notification, and accepts it.
func (c *waitCall) waitForOffer(offers, takenByDuplicate <-chan *storage.Entry) (*storage.Entry, error) {
	poller := c.Store.NewPoller(pollInterval)
	defer poller.Close()
	for {
		var current *storage.Entry
		select {
		case current = <-offers:
		case <-poller.Next():
		case <-c.configDeleted:
			return nil, errors.Join(catalog.NewConfigNotFoundError(c.waiter.Config), c.cancelWaiter())
		case <-takenByDuplicate:
			if taken, err := c.loadOriginalResult(); taken != nil && err == nil {
				return taken, c.cancelWaiter()
			}
		case <-c.timedOut:
			return c.handleTimeout()
		case <-c.callerCtx.Done():
			return nil, errors.Join(c.callerCtx.Err(), c.cancelWaiter())
		case <-c.ShutdownCtx.Done():
			return nil, errors.Join(messaging.ErrShuttingDown, c.cancelWaiter())
		}
		var err error
		if current == nil {
			current, err = c.Store.FindEntry(c.storeCtx, c.waiter.ID)
		}
		if errors.Is(err, model.ErrNotFound) {
			return nil, errRestartWait
		}
		if err == nil && current.Kind == storage.QueueTaken {
			return c.finishTake(current)
		}
		if err == nil && current.Kind == storage.QueueOffered && c.callerCtx.Err() == nil {
			if taken, err := c.acceptOffer(current); !storage.IsOutage(err) {
				return taken, err
			}
		}
	}
}

func (c *waitCall) acceptOffer(offer *storage.Entry) (*storage.Entry, error) {
	var batch storage.Batch
	c.stageIdempotencyRecord(&batch)
	taken := batch.AcceptOffer(offer)
	switch err := c.Store.Commit(c.storeCtx, &batch); {
	case storage.IsConflict(err):
		return nil, cmp.Or(c.requeueOffer(c.storeCtx, offer, ""), errRestartWait)
	case err != nil:
		return nil, err
	default:
		return c.finishTake(taken)
	}
}

// withdrawWaiter deletes c.waiter and returns nil. If it has become an offer or a taken notification, it returns that entry instead.
func (c *waitCall) withdrawWaiter() (*storage.Entry, error) {
	if err := c.removeWaiter(c.storeCtx, &c.waiter); !storage.IsConflict(err) {
		return nil, err
	}
	current, err := c.Store.FindEntry(c.storeCtx, c.waiter.ID)
	if errors.Is(err, model.ErrNotFound) {
		return nil, nil
	}
	return current, err
}

// handleTimeout withdraws c.waiter, but still accepts a notification that was sent before the timeout.
func (c *waitCall) handleTimeout() (*storage.Entry, error) {
	c.matchBeforeTimeout(c.storeCtx, c.waiter.Config, c.waiter.Key, c.waiter.ID)
	current, err := c.withdrawWaiter()
	if current == nil || current.Kind != storage.QueueOffered {
		return current, err
	}
	taken, err := c.acceptOffer(current)
	if errors.Is(err, errRestartWait) {
		return c.loadOriginalResult()
	}
	return taken, err
}

// cancelWaiter withdraws c.waiter, and requeues a notification that has been offered to it.
func (c *waitCall) cancelWaiter() error {
	current, err := c.withdrawWaiter()
	if current == nil || current.Kind != storage.QueueOffered {
		return err
	}
	return c.requeueOffer(c.storeCtx, current, "")
}
