package executor

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// maxOptimisticConflicts is the number of conflicts after which a segment leases each key as it accesses it.
// That lets a slow run finish on a key that quick runs keep modifying.
const maxOptimisticConflicts = 2

// Isolation makes one segment of a message serializable: its run, the nested calls, and handle_results. The zero
// value is ready, and allocates nothing until state is used. It must be closed after the segment's commit.
type Isolation struct {
	// transaction is nil until the segment accesses state.
	transaction *storage.StateTransaction
	// unlockFuncs release the key locks that the segment holds.
	unlockFuncs []func()
	// conflict is set when the segment was stopped so that it can restart.
	conflict error
	// hasOutsideEffect is true once a restart would repeat an effect that cannot be rolled back.
	hasExternalEffect bool
}

// MustRestart reports whether a state conflict stopped the segment.
func (i *Isolation) MustRestart() bool { return i.conflict != nil }

// HasLeases reports whether other messages may be waiting for this segment's commit.
func (i *Isolation) HasLeases() bool { return i.transaction != nil && i.transaction.HasLeases() }

// AddGuards adds the segment's guards to batch, which must have all its state changes already.
func (i *Isolation) AddGuards(batch *storage.Batch) {
	if i.transaction != nil {
		i.transaction.AddGuards(batch)
	}
}

// ValidateReads replaces the commit of a segment that writes no state.
func (i *Isolation) ValidateReads(ctx context.Context) error {
	if i.transaction == nil {
		return nil
	}
	return i.transaction.ValidateReads(ctx)
}

// Close releases the segment's leases and key locks. It may be called more than once.
func (i *Isolation) Close() {
	if i.transaction == nil {
		return
	}
	i.transaction.Close()
	for _, unlock := range i.unlockFuncs {
		unlock()
	}
	i.transaction, i.unlockFuncs = nil, nil
}

// getIsolation returns the stored message's Isolation, or else the root run's own.
func (r *Run) getIsolation() *Isolation {
	if shared := r.root.metadata.Isolation; shared != nil {
		return shared
	}
	return &r.root.isolation
}

func (r *Run) getTransaction() *storage.StateTransaction {
	isolation := r.getIsolation()
	if isolation.transaction == nil {
		isolation.transaction = r.Store.BeginStateTransaction(r.StateLeaseDuration)
	}
	return isolation.transaction
}

// addStateKey adds record to the transaction, and leases it if a conflict on it must be prevented.
func (r *Run) addStateKey(record string) error {
	r.getTransaction().AddKey(record)
	if r.getIsolation().hasExternalEffect || r.root.metadata.ConflictCount >= maxOptimisticConflicts {
		return r.acquireLeases()
	}
	return nil
}

// beginExternalEffect validates and leases the keys accessed so far. It must precede an effect that a restart would repeat.
func (r *Run) beginExternalEffect() error {
	if r.root.shared != nil {
		if err := r.lockForExternalEffect(); err != nil {
			return err
		}
	}
	if r.getIsolation().transaction != nil {
		if err := cmp.Or(r.checkStaleWrites(), r.getCallerStaleWrite()); err != nil {
			return err
		}
		if err := r.useTransaction(r.acquireLeases); err != nil {
			return r.stopOnStateError(err)
		}
	}
	r.markExternalEffect()
	return nil
}

// getCallerStaleWrite is checkStaleWrites for the run that started the concurrent operation of r, if r has one.
func (r *Run) getCallerStaleWrite() error {
	if r.operation == nil {
		return nil
	}
	return r.parent.checkStaleWrites()
}

// acquireLeases releases the run's slot if it has to wait, since the lease holder may need one. That wait does not
// count toward a stored message's timeout, which could otherwise expire just after its external effect.
func (r *Run) acquireLeases() (err error) {
	isolation := r.getIsolation()
	transaction := isolation.transaction
	wait := storage.LeaseWait{
		KeepsLeases: isolation.hasExternalEffect,
		Check: func(waited time.Duration) error {
			r.releaseSlot()
			for run := r; run != nil && r.root.metadata.IsStored; run = run.parent {
				run.extendDeadline(waited)
			}
			return r.CheckInterrupt()
		},
	}
	r.runUnlocked(func() { err = transaction.AcquireLeases(r.callerCtx, wait) })
	if err != nil || r.holdsSlot {
		return err
	}
	return r.reacquireSlot()
}

// stopOnStateError ends the run for an error of its transaction. After a conflict the segment restarts, unless it has
// had an external effect. Then the conflict is a retriable failure, as a deadlock or a store outage is.
func (r *Run) stopOnStateError(err error) error {
	if _, isInterruption := errors.AsType[*InterruptError](err); isInterruption || errors.Is(err, budget.ErrExhausted) {
		return err
	}
	if interruption := r.CheckInterrupt(); interruption != nil {
		return interruption
	}
	status := classifyError(err)
	if isolation := r.getIsolation(); errors.Is(err, storage.ErrStateConflict) && !isolation.hasExternalEffect {
		isolation.conflict, status = err, abi.StatusCancelled
	}
	r.root.Stop(&InterruptError{status, err.Error()})
	return r.CheckInterrupt()
}
