package executor

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// hasSiblingUsingState reports whether a concurrent operation in flight has used the state transaction.
func (r *Run) hasSiblingUsingState() bool {
	return r.shared != nil && len(r.shared.getSiblingLock(commitLockKey).holders) > 0
}

// canRestart reports whether a deadlock would only restart the concurrent call that r is part of, for the first time.
// Such a call shares the keys that it reads. Any other run locks them exclusively, so that it never has to upgrade a lock.
func (r *Run) canRestart() (canRestart bool) {
	for run := r; run != nil; run = run.parent {
		if operation := run.operation; operation != nil {
			if operation.hasExternalEffect || operation.hasRestarted {
				return false
			}
			canRestart = true
		}
	}
	return canRestart
}

// accessState calls access, a state operation for request, under the locks that concurrent calls need.
func (r *Run) accessState(request processor.Request, access func() (processor.Answer, error)) (answer processor.Answer, err error) {
	shared := r.root.shared
	if shared == nil || model.CheckKey("key", request.Name) != nil {
		return access()
	}
	if len(shared.siblingLocks) > r.Limits.Effects {
		return answer, fmt.Errorf("the run uses more state keys than the effects limit of %d: split the work, or raise the limit", r.Limits.Effects)
	}
	if err := r.acquireSiblingLock(shared.getSiblingLock(commitLockKey), false); err != nil {
		return answer, err
	}
	record := storage.StateKey(r.channel.Name, request.Name)
	// A read of a hot key is likely to precede a write, and all but one of the calls that share its lock would then restart.
	isExclusive := request.Op != abi.OpStateGet || !r.canRestart() || r.keyLocks.isHot(record)
	if err := r.acquireSiblingLock(shared.getSiblingLock(record), isExclusive); err != nil {
		return answer, err
	}
	err = r.useTransaction(func() (err error) {
		answer, err = access()
		return err
	})
	return answer, err
}

// lockForExternalEffect makes exclusive the locks of r and its callers, since they cannot restart after the effect.
func (r *Run) lockForExternalEffect() error {
	commitLock := r.root.shared.getSiblingLock(commitLockKey)
	if r.getIsolation().transaction != nil {
		if err := r.acquireSiblingLock(commitLock, false); err != nil {
			return err
		}
	}
	for run := r; run != nil; run = run.parent {
		for _, lock := range slices.Clone(run.siblingLocks.held) {
			if lock == commitLock {
				continue
			}
			if err := r.acquireSiblingLock(lock, true); err != nil {
				return err
			}
		}
	}
	return nil
}

// useTransaction calls use while no other goroutine of the root run uses the state transaction.
func (r *Run) useTransaction(use func() error) error {
	shared := r.root.shared
	if shared == nil {
		return use()
	}
	isAcquired := false
	defer func() {
		if isAcquired {
			<-shared.transactionLock
		}
	}()
	select {
	case shared.transactionLock <- struct{}{}:
		isAcquired = true
	default:
		if err := r.waitForSibling(func(done <-chan struct{}) bool {
			select {
			case shared.transactionLock <- struct{}{}:
				isAcquired = true
			case <-done:
			}
			return isAcquired
		}); err != nil {
			return err
		}
	}
	return use()
}

// markExternalEffect records that neither the segment nor the concurrent calls that r is part of can restart.
func (r *Run) markExternalEffect() {
	r.getIsolation().hasExternalEffect = true
	for run := r; run != nil; run = run.parent {
		if run.operation != nil {
			run.operation.hasExternalEffect = true
		}
	}
}
