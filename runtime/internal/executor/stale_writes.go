package executor

import (
	"maps"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor/journal"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// isStaleWrite reports whether record was last read in an earlier segment, and has been modified since.
// If it has not, the current segment's commit guards it.
func (r *Run) isStaleWrite(record string, isDeletion bool) (bool, error) {
	transaction := r.getTransaction()
	if transaction.IsObserved(record) {
		return false, nil
	}
	expected, wasRead := r.root.earlierReads[record]
	if durable := r.root.durable; durable != nil {
		saved, isSaved, err := r.Store.LoadStateRead(r.getLazyContext(), durable.entry, record)
		if err != nil {
			return false, err
		}
		if isSaved {
			expected, wasRead = saved, true
		}
	}
	if !wasRead {
		return false, nil
	}
	stored, digest, err := r.readState(record)
	if err != nil {
		return false, err
	}
	// Deleting a key that has expired or was deleted loses no update.
	if digest != expected && (!isDeletion || stored.Version != 0) {
		return true, nil
	}
	transaction.MarkObserved(record)
	return false, nil
}

var _ journal.Host = (*Run)(nil)

// ObserveReplay implements journal.Host. It also recovers the state reads of a message parked under format 1, whose checkpoints did not save them.
func (r *Run) ObserveReplay(request processor.Request, answer processor.Answer) {
	r.observeOperation(request, answer)
	if r.task.Snapshot != model.SnapshotFormat1 {
		return
	}
	if r.earlierReads == nil {
		r.earlierReads = map[string]storage.StateDigest{}
	}
	record, isOK := storage.StateKey(r.channel.Name, request.Name), answer.Status == abi.StatusOK
	_, wasRead := r.earlierReads[record]
	switch {
	case request.Op == abi.OpStateGet && (isOK || answer.Status == abi.StatusNotFound):
		r.earlierReads[record] = storage.ComputeStateDigest(answer.Data, isOK)
	case (request.Op == abi.OpStateSet || request.Op == abi.OpStateDelete) && isOK && wasRead:
		r.earlierReads[record] = storage.ComputeStateDigest(request.Data, request.Op == abi.OpStateSet)
	}
}

// rejectStaleWrite returns the write's error, which also fails the run unless it reads the key again.
func (r *Run) rejectStaleWrite(record string) error {
	remedy := "read the key again before writing it"
	if durable := r.root.durable; durable != nil {
		durable.hasStaleWrite = true
		if durable.entry.Progress.Checkpoint.IsEffectFree {
			remedy += ", or redrive the message"
		} else {
			remedy += ", or redrive the message with restart, which repeats its earlier effects"
		}
	}
	err := model.ErrConflict.Errorf("conflict on %s: it was modified after this message read it, before a wait or sleep; %s", storage.DescribeStateKey(record), remedy)
	if r.staleWrites == nil {
		r.staleWrites = map[string]error{}
	}
	r.staleWrites[record] = err
	return err
}

// checkStaleWrites returns the error of a rejected write whose key the run has not read since.
// Ignoring that error would otherwise turn a lost update into a success.
func (r *Run) checkStaleWrites() error {
	if len(r.staleWrites) == 0 {
		return nil
	}
	return r.staleWrites[slices.Min(slices.Collect(maps.Keys(r.staleWrites)))]
}

// getObservedDigests returns what the next segment must know about this one's reads, once effects is committed.
func (i *Isolation) getObservedDigests(effects *storage.Batch) map[string]storage.StateDigest {
	if i.transaction == nil {
		return nil
	}
	return i.transaction.GetObservedDigests(effects)
}
