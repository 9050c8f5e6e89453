package messaging

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// pollInterval is how often a watcher reads the store in case a wakeup was lost, on a node with few watchers.
const pollInterval = 2 * time.Second

// ErrShuttingDown is the error of a wait that was ended by the node's shutdown.
var ErrShuttingDown = model.ErrClosed.Errorf("the node is shutting down: retry on another node, or after this one restarts")

// entryWatcher observes the changes to one message. It must be closed.
type entryWatcher struct {
	*storage.Subscription
	outcomes *Outcomes
	id       storage.ID
	// skipFirstRead is true if the subscription predates the message, so that it cannot have missed a change.
	skipFirstRead bool
}

func (o *Outcomes) watchEntry(id storage.ID) *entryWatcher {
	return &entryWatcher{Subscription: o.Store.SubscribeToEntry(id), outcomes: o, id: id}
}

// waitUntil calls condition with the entry whenever it may have changed, until condition
// returns true or an error, or ctx ends. It keeps polling while the store is unavailable.
func (w *entryWatcher) waitUntil(ctx context.Context, condition func(*storage.Entry) (bool, error)) error {
	poller := w.outcomes.Store.NewPoller(pollInterval)
	defer poller.Close()
	var entry *storage.Entry
	for skipRead := w.skipFirstRead; ; skipRead = false {
		if !skipRead {
			isDone, err := w.evaluateCondition(ctx, entry, condition)
			if (isDone && err == nil) || (err != nil && !errors.Is(err, model.ErrUnavailable)) {
				return err
			}
		}
		select {
		case entry = <-w.C:
		case <-poller.Next():
			entry = nil
		case <-ctx.Done():
			return ctx.Err()
		case <-w.outcomes.ShutdownCtx.Done():
			return ErrShuttingDown
		}
	}
}

// evaluateCondition calls condition with entry, which it reads from the store if it is nil.
func (w *entryWatcher) evaluateCondition(ctx context.Context, entry *storage.Entry, condition func(*storage.Entry) (bool, error)) (isDone bool, err error) {
	if entry == nil {
		entry, err = w.outcomes.FindEntry(ctx, w.id)
	}
	if err != nil {
		return false, err
	}
	return condition(entry)
}

// Await blocks until a message has an outcome, and returns its status.
func (o *Outcomes) Await(ctx context.Context, idText string) (status model.Status, err error) {
	id, err := storage.ParseID(idText)
	if err != nil {
		return status, err
	}
	watcher := o.watchEntry(id)
	defer watcher.Close()
	err = watcher.waitUntil(ctx, func(entry *storage.Entry) (isDone bool, err error) {
		status, err = o.DeliverStatus(ctx, entry)
		return entry.IsFinished(), err
	})
	return status, err
}
