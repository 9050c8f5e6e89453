package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/executor/journal"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// TranslateJournal runs the channel's current version against the journal of entry, with no effect, and returns the journal that
// this version would have recorded. It returns a model.ErrConflict if the version asks for other operations.
func (r *Run) TranslateJournal(ctx context.Context, entry *storage.Entry, input Input) (translated storage.JournalReplacement, err error) {
	transcript, err := r.loadTranscript(ctx, entry)
	if err != nil {
		return translated, err
	}
	host := &upgradeHost{Run: r, transcript: transcript}
	if await := entry.Progress.Await; await != nil && await.Timer != nil {
		host.timer = await.Timer.Deadline.Sub(await.Timer.Since)
	}
	// The copy counts the new segments, on which their encryption and the record of secrets depend.
	blank := *entry
	blank.Progress = storage.Progress{}
	r.durable = &durableRun{entry: &blank, journal: new(journal.Journal)}
	r.durable.journal.Open(host, nil, int64(r.Limits.Journal), r.Budget)
	defer r.durable.journal.Close()
	r.timeout, r.callerCtx = time.Duration(r.channel.Settings.Timeout), ctx
	if module := r.channel.GetUnpreparedModule(); module != nil {
		r.prepareModule(module)
	}
	r.startClock()
	result := r.runProcessor(abi.StepProcess, input)
	switch next := transcript.Calls[0].Description; {
	case host.isComplete:
		checkpoint := *entry.Progress.Checkpoint
		checkpoint.ModuleVersion, checkpoint.EntryPoint = r.channel.Release.Hash, r.channel.Release.Entry
		checkpoint.Memory, checkpoint.Snapshot, checkpoint.RestartsOnRedrive = r.channel.Settings.Memory, r.task.Snapshot, false
		return storage.JournalReplacement{Checkpoint: checkpoint, Segments: host.segments, Pin: host.pin}, nil
	case host.difference != nil:
		err = host.difference
	case result.Status == abi.StatusCancelled, errors.Is(result.Err, budget.ErrExhausted):
		return translated, model.ErrBusy.Errorf("the new version could not be tried: %w", result.Err)
	case result.Err != nil:
		err = fmt.Errorf("the new version failed before operation %d, %s: %s", host.operationCount+1, next, result.ErrorDetail())
	default:
		err = fmt.Errorf("the new version finished without operation %d, %s", host.operationCount+1, next)
	}
	return translated, newIncompatibleError(entry, err)
}

func newIncompatibleError(entry *storage.Entry, cause error) error {
	return model.ErrConflict.Errorf("the message %s stays on version %.12s: %w", entry.ID, entry.Progress.Checkpoint.ModuleVersion, cause)
}

func (r *Run) loadTranscript(ctx context.Context, entry *storage.Entry) (*journal.Transcript, error) {
	if entry.Progress.Wait != nil {
		return nil, newIncompatibleError(entry, journal.ErrUndescribed)
	}
	segments, err := r.Store.LoadJournal(ctx, entry, 0)
	if err == nil {
		err = r.decryptSegments(&durableRun{entry: entry, segments: segments})
	}
	if err != nil {
		return nil, err
	}
	transcript, err := journal.ReadTranscript(segments)
	if err != nil {
		return nil, newIncompatibleError(entry, err)
	}
	return transcript, nil
}
