package notify

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// CommitWaiters commits checkpoint together with waiters, the new waits of a queued message. It then
// delivers the notifications that were already stored for them, oldest first on each key.
func (p *Parker) CommitWaiters(ctx context.Context, checkpoint *storage.Batch, waiters []*storage.Waiter) error {
	if len(waiters) == 0 {
		return p.Store.Commit(ctx, checkpoint)
	}
	tasks := map[storage.MatchTask]struct{}{}
	for _, waiter := range waiters {
		checkpoint.AddWaiter(waiter)
		tasks[storage.MatchTask{Config: waiter.Config, Key: waiter.Key}] = struct{}{}
	}
	var guarded storage.Batch
	guarded.Append(checkpoint)
	for task := range tasks {
		expectNoNotification(&guarded, task.Config, task.Key)
	}
	err := p.Store.Commit(ctx, &guarded)
	if conflict, isConflict := errors.AsType[*storage.ConflictError](err); !isConflict || conflict.Key != "" {
		return err
	}
	for task := range tasks {
		checkpoint.AddMatchTask(task, p.Store.Now())
	}
	if err := p.Store.Commit(ctx, checkpoint); err != nil {
		return err
	}
	for _, waiter := range waiters {
		p.Notifier.matchBeforeTimeout(ctx, waiter.Config, waiter.Key, waiter.ID)
	}
	return nil
}

// MatchStored delivers to waits the notifications that are stored for them, ahead of their match tasks. After an error they stay stored.
func (p *Parker) MatchStored(ctx context.Context, waits []*storage.Operation) {
	var guards storage.Batch
	for _, wait := range waits {
		expectNoNotification(&guards, wait.Config, wait.Key)
	}
	if storage.IsConflict(p.Store.Commit(ctx, &guards)) {
		for _, wait := range waits {
			p.MatchBeforeTimeout(ctx, wait)
		}
	}
}

// MatchBeforeTimeout delivers to operation, whose deadline has passed, a notification that was sent in time but is not matched yet.
func (p *Parker) MatchBeforeTimeout(ctx context.Context, operation *storage.Operation) {
	if operation.Kind == model.WaitNotification {
		p.Notifier.matchBeforeTimeout(ctx, operation.Config, operation.Key, operation.ID)
	}
}

// NewOperationTimeout returns the result of an operation that has none by its deadline.
func NewOperationTimeout(wait *model.Wait) *storage.Outcome {
	if wait.Kind == model.WaitNotification {
		return NewTimeoutOutcome(wait.Config, wait.Key)
	}
	return &storage.Outcome{Edges: abi.Edges{abi.EdgeTimeout}, Error: fmt.Sprintf("the request %s has no outcome yet, and stays queued", wait.RequestID)}
}

// LoadRequestOutcome returns the outcome, with its document, of a request that has finished.
func (p *Parker) LoadRequestOutcome(ctx context.Context, wait *model.Wait) (*storage.Outcome, error) {
	for {
		result, _, err := p.readRequestOutcome(ctx, new(storage.Batch), wait, true)
		if !storage.IsConflict(err) {
			return result, err
		}
	}
}
