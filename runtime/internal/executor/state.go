package executor

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// keyLockTimeout is how long a run waits for a key lock before it reads the key without one.
	keyLockTimeout = time.Second
	// additionalKeyLockTimeout applies to a run that holds another key lock, since the two holders may deadlock.
	additionalKeyLockTimeout = 5 * time.Millisecond
)

// getState returns the value of key in the channel's state, including this run's uncommitted changes.
func (r *Run) getState(key string) (processor.Answer, error) {
	if err := model.CheckKey("key", key); err != nil {
		return r.rejectOperation(err)
	}
	record := storage.StateKey(r.channel.Name, key)
	transaction := r.getTransaction()
	if change, ok := r.getPendingChange(record); ok {
		transaction.MarkObserved(record)
		delete(r.staleWrites, record)
		return newLookupAnswer(change.Value, !change.Deleted), nil
	}
	if !transaction.IsRead(record) {
		if err := r.chargeEffect(len(record)); err != nil {
			return processor.Answer{}, err
		}
	}
	stored, _, err := r.readState(record)
	if err != nil {
		return processor.Answer{}, r.stopOnStateError(err)
	}
	transaction.MarkObserved(record)
	delete(r.staleWrites, record)
	return newLookupAnswer(stored.Value, stored.Version != 0), nil
}

// readState reads record from the store, and adds it to the segment's read set.
func (r *Run) readState(record string) (storage.Record, storage.StateDigest, error) {
	transaction := r.getTransaction()
	var err error
	if !transaction.IsRead(record) {
		err = r.lockKey(record)
	}
	if err == nil {
		err = r.addStateKey(record)
	}
	if err != nil {
		return storage.Record{}, storage.StateDigest{}, err
	}
	return transaction.Read(r.getLazyContext(), record)
}

// getPendingChange returns the uncommitted write to record by this run, its callers, or the attempt that handle_results examines.
func (r *Run) getPendingChange(record string) (storage.StateChange, bool) {
	for run := r; run != nil; run = run.parent {
		if change, ok := run.effects.GetStateChange(record); ok {
			return change, true
		}
	}
	return r.root.metadata.AttemptEffects.GetStateChange(record)
}

// lockKey tries to acquire this node's lock on record, which the segment's Isolation releases.
func (r *Run) lockKey(record string) (err error) {
	isolation, timeout := r.getIsolation(), keyLockTimeout
	// The lock's holder may be waiting for this run's leases.
	if r.isValidating || isolation.HasLeases() {
		return nil
	}
	if len(isolation.unlockFuncs) > 0 {
		timeout = additionalKeyLockTimeout
	}
	runBlocking := func(wait func()) { err = r.blockWithoutSlot(wait) }
	if unlock := r.keyLocks.acquire(r.getLazyContext(), record, r.getMessageID(), min(timeout, r.timeout/4), runBlocking); unlock != nil {
		isolation.unlockFuncs = append(isolation.unlockFuncs, unlock)
	}
	return err
}

// changeState stages a write or a deletion of the state key request.Name, to be committed with the other effects of the run.
func (r *Run) changeState(request processor.Request) (processor.Answer, error) {
	change := storage.StateChange{Value: request.Data, Deleted: request.Op == abi.OpStateDelete}
	record := storage.StateKey(r.channel.Name, request.Name)
	ttl, err := parseDurationOption(request, abi.OptionTTL)
	err = cmp.Or(model.CheckKey("key", request.Name), err)
	if len(change.Value) > int(model.MaxStateBytes) {
		err = model.ErrTooLarge.Errorf("a value of state may have %s, and this has %d bytes: spread it over several keys", model.MaxStateBytes, len(change.Value))
	}
	if err == nil && !change.Deleted {
		err = r.Store.ReserveQuota(r.getLazyContext(), 1, len(change.Value))
	}
	if err != nil {
		return r.rejectOperation(err)
	}
	if err := r.chargeEffect(len(record) + len(change.Value)); err != nil {
		return processor.Answer{}, err
	}
	isStale, err := r.isStaleWrite(record, change.Deleted)
	if isStale {
		return r.rejectOperation(r.rejectStaleWrite(record))
	}
	if err == nil {
		err = r.addStateKey(record)
	}
	if err != nil {
		return processor.Answer{}, r.stopOnStateError(err)
	}
	if r.getTransaction().IsRead(record) {
		r.keyLocks.markUpdated(record)
	}
	if ttl > 0 {
		change.Expires = r.Store.Now().Add(ttl)
	}
	r.getEffects().SetStateChange(record, change)
	return processor.Answer{}, nil
}
