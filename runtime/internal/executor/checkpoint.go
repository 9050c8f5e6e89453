package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor/journal"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// durableRun is the state that lets a run be suspended in the store and replayed later.
type durableRun struct {
	entry *storage.Entry
	// journal points to ownJournal, or to the journal of warm.
	journal    *journal.Journal
	ownJournal journal.Journal
	// warm is nil in a message's first run. isContinued is true if an earlier run suspended it.
	warm        *warmInstance
	isContinued bool
	// segments is the journal as it was stored when the run began, after the skippedCount segments that warm has run.
	segments     []storage.JournalSegment
	skippedCount int
	// records are the operations that were pending at the last of segments. wasParked is true if that checkpoint could park.
	records   []storage.Operation
	wasParked bool
	secrets   secretTracker
	// resultSignals signals that a result may have been stored. It is nil until the message has a stored operation.
	resultSignals *storage.Subscription
	// isLastPollStale is true if a signal has come since the last read of any result, and isLastScanStale since that of all results.
	isLastPollStale, isLastScanStale bool
	// orphanResults lists the results that were stored after their operations had ended.
	orphanResults []storage.ID
	hasBacklog    BacklogCheck
	// lastWaitStart is when the message's previous wait began.
	lastWaitStart time.Time
	// parkGuards is non-nil once the message must be parked. See StepResult.ParkGuards.
	parkGuards *storage.Batch
	// hasStaleWrite is true if a write was rejected because of a read in an earlier segment.
	hasStaleWrite bool
}

// BacklogCheck reports whether other messages are waiting for a run's worker. If canAddWorkers is true,
// it excludes those that can start beside the run while it is blocked.
type BacklogCheck func(canAddWorkers bool) bool

// ProcessStored runs a stored message that this node has leased, from its last checkpoint if it has one.
func (r *Run) ProcessStored(ctx context.Context, entry *storage.Entry, input Input, hasBacklog BacklogCheck) StepResult {
	if !r.channel.IsSandboxed() {
		return r.RunStep(abi.StepProcess, input)
	}
	d := &durableRun{entry: entry, hasBacklog: hasBacklog}
	d.journal = &d.ownJournal
	defer d.unsubscribe()
	if entry.Progress.Checkpoint != nil {
		r.takeWarmInstance(d)
		defer r.keepWarmInstance(d)
		r.requests.unanswered = slices.Clone(entry.Progress.Checkpoint.UnansweredRequests)
		var err error
		d.segments, err = d.resume(ctx, r.Executor)
		if err != nil {
			return NewFailedResult(convertStoreError(err))
		}
	}
	if d.parkGuards != nil {
		return StepResult{ParkGuards: d.parkGuards}
	}
	if err := r.decryptSegments(d); err != nil {
		return NewFailedResult(err)
	}
	if !d.isContinued {
		d.journal.Open(r, d.segments, int64(r.Limits.Journal), r.Budget)
	}
	defer d.journal.Close()
	r.durable = d
	result := r.RunStep(abi.StepProcess, input)
	if d.parkGuards != nil {
		return StepResult{ParkGuards: d.parkGuards}
	}
	// A replay would make the same stale write, so a redrive restarts the message if that repeats no effect.
	if checkpoint := entry.Progress.Checkpoint; d.hasStaleWrite && checkpoint.IsEffectFree {
		checkpoint.RestartsOnRedrive = true
	}
	if err := d.journal.CheckDivergence(result.Status == abi.StatusOK); err != nil && d.isContinued {
		return NewFailedResult(errWarmInstanceDiverged)
	} else if err != nil {
		return NewFailedResult(err)
	}
	return result
}

// getSnapshotMode returns the mode that the message's journal was recorded in, or "" if it has none.
func (d *durableRun) getSnapshotMode() model.SnapshotMode {
	if checkpoint := d.entry.Progress.Checkpoint; checkpoint != nil {
		return cmp.Or(checkpoint.Snapshot, model.SnapshotFormat1)
	}
	return ""
}

// resume loads the journal. If the message must keep waiting, it sets d.parkGuards instead.
func (d *durableRun) resume(ctx context.Context, e *Executor) (segments []storage.JournalSegment, err error) {
	if wait := d.entry.Progress.Wait; wait != nil {
		d.lastWaitStart = wait.Since
		_, d.parkGuards, err = e.Parker.PollWait(ctx, d.entry)
		if err != nil || d.parkGuards != nil {
			return nil, err
		}
	}
	progress := &d.entry.Progress
	if await := progress.Await; await != nil && await.CanPark && !progress.NeedsWaiters {
		d.lastWaitStart, d.wasParked = cmp.Or(await.First, await.Timer, new(model.Wait)).Since, true
		if e.Store.Now().Before(progress.GetWaitDeadline()) {
			results, err := e.Store.LoadResults(ctx, d.entry.ID, await)
			if err != nil {
				return nil, err
			}
			if len(results.Results) == 0 {
				d.parkGuards = results.NewParkGuards()
				return nil, nil
			}
		}
	}
	if progress.Await != nil {
		progress.Await.CanPark = false
	}
	if progress.CountOperations() > 0 {
		d.subscribe(e.Store)
		d.markResultsStale()
		if d.records, err = e.Store.LoadOperations(ctx, d.entry.ID); err != nil {
			return nil, err
		}
	}
	return d.loadSegments(ctx, e.Store)
}

func (d *durableRun) subscribe(store *storage.TenantStore) {
	if d.resultSignals == nil {
		d.resultSignals = store.SubscribeToEntry(d.entry.ID)
	}
}

func (d *durableRun) unsubscribe() {
	if d.resultSignals != nil {
		d.resultSignals.Close()
		d.resultSignals = nil
	}
}

// convertStoreError makes an outage or a lost lease an interruption, which does not use an attempt.
func convertStoreError(err error) error {
	if storage.IsOutage(err) || storage.IsLeaseLost(err) {
		return &InterruptError{abi.StatusCancelled, err.Error()}
	}
	return err
}

// makeCheckpoint implements the guest's checkpoint operation.
func (r *Run) makeCheckpoint() (processor.Answer, error) {
	if r.durable == nil && r.root.metadata.IsStored {
		return r.rejectOperation(errCannotCheckpoint)
	}
	set := r.getOperations()
	if err := cmp.Or(r.waitForInFlight(func() bool { return len(set.inFlight) == set.waitCount }), set.err); err != nil {
		return processor.Answer{}, err
	}
	if r.durable != nil {
		return processor.Answer{}, r.commitCheckpoint(nil, false)
	}
	err := r.commitEffects()
	if err == nil {
		r.launchStaged()
	}
	return processor.Answer{}, err
}

var errCannotCheckpoint = errors.New("in a queued message, only the process step of its own module can make a checkpoint, " +
	"since nothing else has a journal to resume from: make it there, or emit the next step as a message")

// commitCheckpoint commits the effects and the journal so far, starts the staged operations, and deletes the ended ones.
// await is the host call in progress, or nil for abi.OpCheckpoint. No operation in flight may have used state.
// isParking is true if the message is parked next, unless its result is already there.
func (r *Run) commitCheckpoint(await *storage.Await, isParking bool) error {
	if err := r.checkStaleWrites(); err != nil {
		return err
	}
	d, set, started := r.durable, r.getOperations(), time.Now()
	events, err := d.journal.EndSegment(set.takeUnjournalledAnswers())
	var pin []byte
	if err == nil {
		events, pin, err = r.encryptSegment(events)
	}
	if err != nil {
		return r.abort(err)
	}
	progress, previous := &d.entry.Progress, d.entry.Progress
	progress.Await, progress.NeedsWaiters, progress.Checkpoint = await, false, &storage.Checkpoint{
		Count: d.entry.CheckpointCount() + 1, ModuleVersion: r.channel.Release.Hash, EntryPoint: r.channel.Release.Entry, Memory: r.channel.Settings.Memory,
		Snapshot: r.task.Snapshot, Digest: storage.UpdateJournalDigest(cmp.Or(previous.Checkpoint, new(storage.Checkpoint)).Digest, events),
	}
	batch := r.getEffects()
	waiters := r.addOperationChanges(batch, previous.Checkpoint)
	progress.ExecutionHistory, r.logs = progress.ExecutionHistory.Concat(storage.ExecutionHistory{Logs: r.logs, ChildIDs: batch.ListChildIDs()}), nil
	r.addSegmentState(batch, previous.Checkpoint)
	batch.SaveCheckpoint(d.entry, events, pin)

	r.releaseSlot()
	r.runCommit(isParking, func() { err = r.Parker.CommitWaiters(context.WithoutCancel(r.callerCtx), batch, waiters) })
	r.effects, d.entry.Receipts = nil, nil
	r.Budget.Release(r.usage.effectBytes)
	r.usage = resourceUsage{}
	if errors.Is(err, storage.ErrStateConflict) {
		*progress = previous
		return r.stopOnStateError(err)
	}
	isolation := r.getIsolation()
	isolation.Close()
	isolation.hasExternalEffect, r.metadata.ConflictCount = false, 0
	for op := range set.inFlight {
		isolation.hasExternalEffect = isolation.hasExternalEffect || op.hasExternalEffect
	}
	if r.shared != nil {
		clear(r.shared.siblingLocks)
	}
	if err != nil {
		// It is unknown whether the checkpoint was stored. The next claim reads the actual state.
		d.entry.IsProgressStale = true
		cause := &InterruptError{abi.StatusCancelled, err.Error()}
		r.Stop(cause)
		return cause
	}
	r.extendDeadline(time.Since(started))
	return r.reacquireSlot()
}

// takeUnjournalledAnswers returns the answers that only this node has, and that the guest has not received.
func (s *operationSet) takeUnjournalledAnswers() (answers []processor.Answer) {
	if !s.hasNewCompletion {
		return nil
	}
	for _, op := range s.completed {
		if op.record == nil && !op.isJournalled {
			op.isJournalled, answers = true, append(answers, op.answer)
		}
	}
	s.hasNewCompletion = false
	return answers
}

// addOperationChanges adds the staged and the ended operations to batch and to the new checkpoint, and returns the new waiters.
// previous is nil at the first checkpoint.
func (r *Run) addOperationChanges(batch *storage.Batch, previous *storage.Checkpoint) (waiters []*storage.Waiter) {
	d, set := r.durable, r.operations
	for _, op := range set.staged {
		d.subscribe(r.Store)
		batch.Append(op.effects)
		op.effects = nil
		batch.AddOperation(d.entry.ID, op.record)
		if op.record.Kind == model.WaitNotification {
			waiters = append(waiters, op.record.NewWaiter(d.entry.ID))
		}
		set.addStored(op)
	}
	batch.EndOperations(d.entry, set.ended)
	for _, record := range set.ended {
		delete(set.stored, record.ID)
	}
	for _, id := range d.orphanResults {
		batch.DeleteResult(d.entry.ID, id)
	}
	set.staged, set.ended, set.hasCancellation, d.orphanResults = nil, nil, false, nil
	checkpoint := d.entry.Progress.Checkpoint
	checkpoint.OperationCount, checkpoint.HasOperations = len(set.stored), len(set.stored) > 0 || (previous != nil && previous.HasOperations)
	return waiters
}

// addSegmentState guards batch, and adds to it and to the new checkpoint what later segments need to know about this one.
// previous is nil at the first checkpoint.
func (r *Run) addSegmentState(batch *storage.Batch, previous *storage.Checkpoint) {
	isolation, entry := r.getIsolation(), r.durable.entry
	checkpoint := entry.Progress.Checkpoint
	checkpoint.IsEffectFree = (previous == nil || previous.IsEffectFree) && batch.IsEmpty() && !isolation.hasExternalEffect
	checkpoint.HasStateReads = previous != nil && previous.HasStateReads
	checkpoint.UnansweredRequests = r.requests.endSegment()
	// An operation in flight starts again after a crash, and must then repeat its idempotency keys.
	for op := range r.operations.inFlight {
		checkpoint.UnansweredRequests = append(checkpoint.UnansweredRequests, op.identities...)
	}
	entry.Progress.ConflictCount = 0
	batch.SaveStateReads(entry, isolation.getObservedDigests(batch))
	isolation.AddGuards(batch)
}
