package executor

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/runtime/internal/notify"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// newOperationRecord returns the record of a wait or request of a durable run, which starts now.
func (r *Run) newOperationRecord(wait model.Wait, timeout time.Duration) *storage.Operation {
	wait.Since = r.Store.Now().UTC()
	wait.Deadline = wait.Since.Add(min(timeout, model.MaxDuration))
	return &storage.Operation{ID: storage.NewID(), Wait: wait}
}

// stageStoredOperation makes the next checkpoint commit record, with effects, which may be nil.
// It answers with a handle if request is concurrent, and otherwise waits for the result.
func (r *Run) stageStoredOperation(request processor.Request, record *storage.Operation, effects *storage.Batch) (processor.Answer, error) {
	set, op := r.getOperations(), &operation{request: processor.Request{Op: request.Op}, record: record, effects: effects}
	set.staged = append(set.staged, op)
	if request.IsConcurrent() {
		set.addPending(op)
		record.Handle = op.handle
		return processor.Answer{Handle: op.handle}, nil
	}
	call := blockedCall{Run: r, await: storage.Await{OperationID: record.ID[:]}}
	return call.waitForAnswer()
}

func (s *operationSet) addStored(op *operation) {
	if s.stored == nil {
		s.stored = map[storage.ID]*operation{}
	}
	op.isStored, s.stored[op.record.ID] = true, op
}

// Resume implements journal.Host. It attaches the stored records to the operations that the replay left pending, starts
// again those that were in flight at the last checkpoint, and continues that checkpoint's host call.
func (r *Run) Resume() (processor.Answer, error) {
	r.lock()
	defer r.unlock()
	d, set := r.durable, r.getOperations()
	progress := &d.entry.Progress
	for i := range d.records {
		record := &d.records[i]
		op := set.pending[record.Handle]
		if record.Handle == 0 {
			op = new(operation)
		}
		if op == nil {
			return processor.Answer{}, storage.ErrJournalDamaged
		}
		op.record = record
		set.addStored(op)
	}
	if progress.NeedsWaiters {
		if err := r.stageRemovedWaiters(); err != nil {
			return processor.Answer{}, err
		}
	}
	for _, handle := range slices.Sorted(maps.Keys(set.pending)) {
		op := set.pending[handle]
		switch {
		case op.isStored, op.isComplete:
		case op.isWait():
			return processor.Answer{}, storage.ErrJournalDamaged
		default:
			if err := r.checkPermission(op.request.Op.Spec().Permission, op.request.Name); err != nil {
				answer, _ := r.rejectOperation(err) // An interruption ends the next wait.
				r.completeOperation(op, answer, r.Store.Now())
				set.hasNewCompletion = true
			} else {
				r.launchOperation(op)
			}
		}
	}
	if progress.Await == nil {
		return processor.Answer{}, nil
	}
	call := blockedCall{Run: r, await: *progress.Await, isCommitted: d.wasParked}
	if call.await.OperationID != nil && set.stored[call.await.GetOperationID()] == nil {
		return processor.Answer{}, storage.ErrJournalDamaged
	}
	return call.waitForAnswer()
}

// stageRemovedWaiters stages again the waits that were withdrawn when the message failed.
func (r *Run) stageRemovedWaiters() error {
	call := blockedCall{Run: r, await: storage.Await{IsForAny: true}}
	if _, err := call.pollResults(); err != nil {
		return err
	}
	for _, record := range r.durable.records {
		if op := r.operations.stored[record.ID]; record.Kind == model.WaitNotification && !op.isComplete {
			r.operations.staged = append(r.operations.staged, op)
		}
	}
	return nil
}

// listAwaited yields the stored operations that the call waits for and that have no result yet.
func (c *blockedCall) listAwaited() iter.Seq[*operation] {
	return func(yield func(*operation) bool) {
		if c.await.OperationID != nil {
			if op := c.operations.stored[c.await.GetOperationID()]; op != nil && !op.isComplete {
				yield(op)
			}
		} else if c.await.IsForAny {
			for _, op := range c.operations.stored {
				if !op.isComplete && !op.isCancelled && !yield(op) {
					return
				}
			}
		}
	}
}

// findFirstWait returns the awaited operation with the earliest deadline, or nil.
func (c *blockedCall) findFirstWait() (first *model.Wait) {
	for op := range c.listAwaited() {
		if first == nil || op.record.Deadline.Before(first.Deadline) {
			first = &op.record.Wait
		}
	}
	return first
}

// markResultsStale records that a result may have been stored since the last poll.
func (d *durableRun) markResultsStale() { d.isLastPollStale, d.isLastScanStale = true, true }

// pollIfStale calls pollResults if a result may have been stored, or a deadline has passed.
func (c *blockedCall) pollIfStale() (err error) {
	d, first := c.durable, c.findFirstWait()
	if first == nil {
		return nil
	}
	select {
	case <-d.resultSignals.C:
		d.markResultsStale()
	default:
	}
	if d.isLastPollStale || (c.await.IsForAny && d.isLastScanStale) || !c.Store.Now().Before(first.Deadline) {
		_, err = c.pollResults()
	}
	return err
}

// pollResults is loadResults. Before a result or the timer ends a call that other waits
// could end too, it delivers the notifications for those that no match task has delivered yet, since they may be older.
func (c *blockedCall) pollResults() (storage.ResultSet, error) {
	loaded, err := c.loadResults()
	isTimerDue := c.await.Timer != nil && !c.isPoll && !c.Store.Now().Before(c.await.Timer.Deadline)
	if err != nil || !c.await.IsForAny || (len(c.operations.completed) == 0 && !isTimerDue) {
		return loaded, err
	}
	var waits []*storage.Operation
	for op := range c.listAwaited() {
		if op.record.Kind == model.WaitNotification {
			waits = append(waits, op.record)
		}
	}
	if len(waits) == 0 {
		return loaded, nil
	}
	c.Parker.MatchStored(context.WithoutCancel(c.callerCtx), waits)
	return c.loadResults()
}

// loadResults completes the awaited operations that have a stored result, or whose deadline has passed.
func (c *blockedCall) loadResults() (storage.ResultSet, error) {
	d, ctx, now := c.durable, context.WithoutCancel(c.callerCtx), c.Store.Now()
	var expired []*operation
	for op := range c.listAwaited() {
		if !now.Before(op.record.Deadline) {
			c.Parker.MatchBeforeTimeout(ctx, op.record)
			expired = append(expired, op)
		}
	}
	d.isLastPollStale, d.isLastScanStale = false, d.isLastScanStale && !c.await.IsForAny
	loaded, err := c.Store.LoadResults(ctx, d.entry.ID, &c.await)
	if err != nil {
		return loaded, convertStoreError(err)
	}
	slices.SortFunc(loaded.Results, func(a, b storage.OperationResult) int {
		return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Version, b.Version))
	})
	for i := range loaded.Results {
		result := &loaded.Results[i]
		op := c.operations.stored[result.OperationID]
		if op == nil && !slices.Contains(d.orphanResults, result.OperationID) {
			d.orphanResults = append(d.orphanResults, result.OperationID)
		}
		if op == nil || op.isComplete || op.isCancelled {
			continue
		}
		op.receipt, op.notificationID = storage.ReceivedResult, result.GetNotificationID()
		if result.IsPartial() {
			op.receipt = storage.ReceivedPartialResult
		}
		c.completeOperation(op, result.Outcome.ToAnswer(op.record.RequestID), result.Time)
	}
	slices.SortFunc(expired, func(a, b *operation) int {
		return cmp.Or(a.record.Deadline.Compare(b.record.Deadline), cmp.Compare(a.handle, b.handle))
	})
	for _, op := range expired {
		if !op.isComplete {
			op.receipt = storage.ReceivedTimeout
			c.completeOperation(op, notify.NewOperationTimeout(&op.record.Wait).ToAnswer(op.record.RequestID), op.record.Deadline)
		}
	}
	return loaded, c.operations.err
}

// receiveStoredResult records that the guest gets the result of op, so that the message's next commit does not withdraw it.
func (r *Run) receiveStoredResult(op *operation) error {
	if op.receipt == storage.ReceivedPartialResult {
		outcome, err := r.Parker.LoadRequestOutcome(context.WithoutCancel(r.callerCtx), &op.record.Wait)
		if err != nil {
			return convertStoreError(err)
		}
		op.answer = outcome.ToAnswer(op.record.RequestID)
		op.answer.Handle = op.handle
	}
	entry := r.durable.entry
	if entry.Receipts == nil {
		entry.Receipts = map[storage.ID]storage.Receipt{}
	}
	entry.Receipts[op.record.ID] = op.receipt
	return nil
}
