package executor

import (
	"context"
	"maps"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor/journal"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/records"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// warmInstance is a guest that runs on a goroutine of its own, so that it can stay blocked in the host call at which its message was
// parked. The next run on this node continues that call, after a replay of only the segments that other nodes have added.
//
// A message gets one when it first resumes. Most messages wait only once, and the replay of one segment costs no more than its run.
type warmInstance struct {
	journal journal.Journal
	task    processor.Task
	// continuations tells the blocked guest to continue, or with false to unwind. results has an element each time that it stops.
	continuations chan bool
	results       chan processor.Result
	isSuspended   bool
	replayedState

	// checkpoint, restartCount and secretValues are what the instance's state depends on, besides its journal.
	checkpoint   storage.Checkpoint
	restartCount int
	secretValues map[string]string
	// suspendedAt and stopWatching are set while the instance is in warmInstances.
	suspendedAt  time.Time
	stopWatching func()
}

// replayedState is the state of a Run that a replay from the start would rebuild.
type replayedState struct {
	lastHandle abi.Handle
	// pending has the concurrent operations, with those whose answers are in the journal first, in order of completion.
	pending         []operation
	deferTimeout    time.Duration
	rejectedRecords *records.Results
	earlierReads    map[string]storage.StateDigest
	secrets         secretTracker
}

func newWarmInstance() *warmInstance {
	return &warmInstance{continuations: make(chan bool), results: make(chan processor.Result)}
}

// run starts the guest, or continues it, and returns when it has finished or is suspended.
func (w *warmInstance) run(module processor.Processor) processor.Result {
	if w.isSuspended {
		w.continuations <- true
	} else {
		w.journal.Suspend = w.suspend
		go func() { w.results <- module.Run(abi.StepProcess, &w.task) }()
	}
	return <-w.results
}

// suspend blocks the guest's goroutine, and reports whether a later run has taken over the journal.
func (w *warmInstance) suspend() (isContinued bool) {
	w.isSuspended = true
	w.results <- processor.NewFailedResult(processor.ErrParked)
	isContinued = <-w.continuations
	w.isSuspended = false
	if !isContinued {
		w.journal.Suspend = nil
	}
	return isContinued
}

// discard ends a suspended guest, which frees its instance.
func (w *warmInstance) discard() {
	if w != nil && w.isSuspended {
		w.continuations <- false
		<-w.results
	}
}

// matches reports whether the instance can continue entry on r's channel, provided that their journals agree.
func (w *warmInstance) matches(r *Run, entry *storage.Entry) bool {
	checkpoint := entry.Progress.Checkpoint
	// A replay would give the guest a secret's new value.
	hasCurrentSecrets := !w.secrets.hasRead || maps.Equal(w.secretValues, r.channel.Settings.Secrets)
	return hasCurrentSecrets && entry.Envelope.RestartCount == w.restartCount &&
		checkpoint.ModuleVersion == w.checkpoint.ModuleVersion && checkpoint.Count >= w.checkpoint.Count
}

// saveReplayedState copies to w what the next run needs from r, which has just been parked.
func (w *warmInstance) saveReplayedState(r *Run) {
	d, set := r.durable, r.getOperations()
	w.checkpoint, w.restartCount, w.secretValues = *d.entry.Progress.Checkpoint, d.entry.Envelope.RestartCount, r.channel.Settings.Secrets
	w.replayedState = replayedState{
		lastHandle: set.lastHandle, deferTimeout: r.deferTimeout, rejectedRecords: r.rejectedRecords, earlierReads: r.earlierReads,
		secrets: secretTracker{history: d.secrets.history, hasRead: d.secrets.hasRead, isDirty: d.secrets.isDirty},
	}
	for _, op := range set.completed {
		if op.isJournalled {
			w.pending = append(w.pending, operation{handle: op.handle, request: op.request, isJournalled: true, answer: op.answer})
		}
	}
	for _, op := range set.pending {
		if !op.isJournalled {
			w.pending = append(w.pending, operation{handle: op.handle, request: op.request})
		}
	}
}

// restoreReplayedState is the inverse of saveReplayedState.
func (w *warmInstance) restoreReplayedState(r *Run) {
	r.deferTimeout, r.rejectedRecords, r.earlierReads = w.deferTimeout, w.rejectedRecords, w.earlierReads
	if len(w.secrets.history.Reads) > 0 {
		r.redactHistory()
	}
	set := r.getOperations()
	set.lastHandle, set.pending = w.lastHandle, make(map[abi.Handle]*operation, len(w.pending))
	for i := range w.pending {
		op := &w.pending[i]
		set.pending[op.handle] = op
		if op.isJournalled {
			r.completeOperation(op, op.answer, time.Time{})
		}
	}
}

// takeWarmInstance sets d.warm to the message's suspended instance, or to a new one if it has none that matches.
func (r *Run) takeWarmInstance(d *durableRun) {
	w := r.warmInstances.take(d.entry.ID)
	if w == nil || !w.matches(r, d.entry) {
		d.replaceWarmInstance(w)
		return
	}
	d.warm, d.journal, d.isContinued, d.skippedCount, d.secrets = w, &w.journal, true, w.checkpoint.Count, w.secrets
}

// replaceWarmInstance discards previous, which may be nil, so that the run replays the whole journal.
func (d *durableRun) replaceWarmInstance(previous *warmInstance) {
	previous.discard()
	d.warm = newWarmInstance()
	d.journal, d.isContinued, d.skippedCount, d.secrets = &d.warm.journal, false, 0, secretTracker{}
}

// keepWarmInstance stores the instance for the message's next run, if it is suspended.
func (r *Run) keepWarmInstance(d *durableRun) {
	if d.warm.isSuspended {
		d.segments, d.records = nil, nil
		r.warmInstances.keep(r.ShutdownCtx, d.entry.ID, d.warm, r.Budget)
	}
}

// loadSegments returns the segments that d.warm has not run, after replacing it if the journal does not continue its own.
func (d *durableRun) loadSegments(ctx context.Context, store *storage.TenantStore) ([]storage.JournalSegment, error) {
	segments, err := store.LoadJournal(ctx, d.entry, d.skippedCount)
	if err != nil || !d.isContinued {
		return segments, err
	}
	digest := d.warm.checkpoint.Digest
	for _, segment := range segments {
		digest = storage.UpdateJournalDigest(digest, segment.Events)
	}
	if digest == d.entry.Progress.Checkpoint.Digest {
		return segments, nil
	}
	d.replaceWarmInstance(d.warm)
	return store.LoadJournal(ctx, d.entry, 0)
}

// runWarmInstance is Processor.Run for a durable run that has a warmInstance.
func (r *Run) runWarmInstance() (result processor.Result) {
	w := r.durable.warm
	if w.isSuspended {
		r.task, w.task.BatchLimiter, w.task.Redactor = &w.task, r, r
		w.journal.Continue(r, r.durable.segments, int64(r.Limits.Journal))
		w.restoreReplayedState(r)
	} else {
		w.task, r.task = *r.task, &w.task
	}
	r.runUnlocked(func() { result = w.run(r.channel.Processor) })
	if w.isSuspended {
		w.saveReplayedState(r)
	}
	return result
}

// errWarmInstanceDiverged releases the message without using an attempt. Its next run replays the whole journal.
var errWarmInstanceDiverged = &InterruptError{abi.StatusCancelled, "the kept instance does not match the journal"}
