package notify

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Parker stores and resolves the waits of one tenant's queued messages.
//
// This file resolves the single wait of a format 1 checkpoint, whose result is written once to a record of the journal.
type Parker struct {
	Store    *storage.TenantStore
	Notifier *Notifier
	Outcomes *messaging.Outcomes
}

// takeOrEnqueue returns the result for a stored notification, or stores a waiter and returns nil. It commits extraWrites with either.
func (p *Parker) takeOrEnqueue(ctx context.Context, entry *storage.Entry, extraWrites *storage.Batch) (result *storage.Outcome, err error) {
	wait := entry.Progress.Wait
	waiter := &storage.Waiter{
		ID: wait.WaiterID(), Config: wait.Config, Key: wait.Key, Created: wait.Since, Deadline: wait.Deadline,
		MessageID: entry.ID, ResultKey: entry.WaitResultKey(),
	}
	taken, err := p.Notifier.takeOrEnqueue(ctx, waiter, func(batch *storage.Batch, notification *storage.Notification) error {
		batch.Append(extraWrites)
		if notification != nil {
			result = NewDeliveryOutcome(notification.Data)
			batch.SetResult(waiter.ResultKey, result, p.Store.Now())
		}
		return p.Store.Commit(ctx, batch)
	})
	if taken == nil || err != nil {
		return nil, err
	}
	entry.Progress.Wait = nil
	return result, nil
}

// newReleaseGuards returns guards that fail if the result arrived while entry was leased, when a wakeup has no effect.
// For a wait on a request, they require the request to be in requestQueue.
func newReleaseGuards(entry *storage.Entry, requestQueue storage.QueueRef) *storage.Batch {
	guards := new(storage.Batch)
	guards.ExpectVersion(entry.WaitResultKey(), 0)
	if id, err := storage.ParseID(entry.Progress.Wait.RequestID); err == nil {
		guards.ExpectInQueue(id, requestQueue)
	}
	return guards
}

// PollWait takes a leased entry whose Progress.Wait is set, and ends that wait if its deadline has passed. It either returns the result
// and clears Progress.Wait, or returns the guards under which the entry can be released until its deadline without missing the result.
func (p *Parker) PollWait(ctx context.Context, entry *storage.Entry) (result *storage.Outcome, guards *storage.Batch, err error) {
	for {
		result, err = p.Store.GetResult(ctx, entry.WaitResultKey())
		if result == nil && err == nil {
			result, guards, err = p.resolveWait(ctx, entry)
		}
		if result != nil && err == nil {
			entry.Progress.Wait = nil
		}
		if !storage.IsConflict(err) {
			return result, guards, err
		}
	}
}

// resolveWait stores the result of a wait that has no result record, if the wait has ended.
func (p *Parker) resolveWait(ctx context.Context, entry *storage.Entry) (result *storage.Outcome, guards *storage.Batch, err error) {
	wait := entry.Progress.Wait
	isPastDeadline := !p.Store.Now().Before(wait.Deadline)
	var batch storage.Batch
	batch.ExpectOwnership(entry)
	var requestQueue storage.QueueRef
	switch {
	case wait.Kind == model.WaitRequest:
		result, requestQueue, err = p.readRequestOutcome(ctx, &batch, &wait.Wait, isPastDeadline)
	case wait.Kind == model.WaitSleep && isPastDeadline:
		result = &storage.Outcome{Edges: abi.Edges{abi.EdgeSuccess}}
	case isPastDeadline:
		// If this stores a result, the commit below conflicts, and PollWait reads that result.
		p.Notifier.matchBeforeTimeout(ctx, wait.Config, wait.Key, wait.WaiterID())
		result = NewTimeoutOutcome(wait.Config, wait.Key)
		batch.RemoveEntry(wait.WaiterID())
	case wait.Kind == model.WaitNotification:
		// A message that failed during its wait and was redriven has no waiter any more.
		_, err = p.Store.FindEntry(ctx, wait.WaiterID())
		if errors.Is(err, model.ErrNotFound) {
			batch.ExpectVersion(entry.WaitResultKey(), 0)
			result, err = p.takeOrEnqueue(ctx, entry, &batch)
			if result != nil {
				return result, nil, nil
			}
		}
	}
	if err != nil {
		return nil, nil, err
	}
	if result == nil {
		return nil, newReleaseGuards(entry, requestQueue), nil
	}
	batch.SetResult(entry.WaitResultKey(), result, p.Store.Now())
	batch.MarkDraining()
	return result, nil, p.Store.Commit(ctx, &batch)
}

// readRequestOutcome returns the result of wait, which is for a request, and adds the removal of its unread copy to batch.
// If the wait continues, it returns the queue that holds the request instead.
func (p *Parker) readRequestOutcome(ctx context.Context, batch *storage.Batch, wait *model.Wait, isPastDeadline bool) (result *storage.Outcome, queue storage.QueueRef, err error) {
	id := wait.RequestID
	request, err := p.Outcomes.LookupEntry(ctx, id)
	switch {
	case errors.Is(err, model.ErrNotFound):
		return &storage.Outcome{Edges: abi.Edges{abi.EdgeNotFound}, Error: err.Error()}, queue, nil
	case err != nil:
		return nil, queue, err
	case request.IsFinished():
		result = &request.Outcome
		document, err := p.Outcomes.LoadDocument(ctx, result.Document)
		if errors.Is(err, storage.ErrPayloadDeleted) {
			err = &storage.ConflictError{}
		}
		if int64(len(document)) != result.Document.Size() && err == nil {
			result = &storage.Outcome{Edges: abi.Edges{abi.EdgeFail}, Error: fmt.Sprintf("the result of the request %s is past the document limit", id)}
		}
		result.Document = storage.Payload{Inline: document}
		batch.RemoveEntry(request.ID.CompanionID())
		return result, queue, err
	case isPastDeadline:
		return NewOperationTimeout(wait), queue, nil
	default:
		return nil, request.QueueRef, nil
	}
}
