package executor

import (
	"iter"
	"sync"
)

// sharedState coordinates the goroutines of a root run, once it or a call nested in it has started a concurrent operation.
//
// From then on the executor's code for all these runs holds mu, and releases it only while guest code runs or something blocks.
// Each entry point from guest code calls Run.lock. A run that starts no concurrent operation never locks.
type sharedState struct {
	mu sync.Mutex
	// transactionLock is a semaphore for the state transaction, whose user releases mu while it waits for a lease.
	transactionLock chan struct{}
	// siblingLocks is indexed by state record.
	siblingLocks map[string]*siblingLock
}

// enableConcurrency creates the root's sharedState, locked, unless it has one.
func (r *Run) enableConcurrency() {
	if r.root.shared == nil {
		r.getMessageID() // It is read without the lock from now on.
		r.root.shared = &sharedState{transactionLock: make(chan struct{}, 1)}
		r.lock()
	}
}

func (r *Run) lock() {
	if shared := r.root.shared; shared != nil {
		shared.mu.Lock()
	}
}

func (r *Run) unlock() {
	if shared := r.root.shared; shared != nil {
		shared.mu.Unlock()
	}
}

// runUnlocked lets the root's other goroutines continue while work runs. work may use only the run's own fields.
func (r *Run) runUnlocked(work func()) {
	r.unlock()
	defer r.lock()
	work()
}

// blockOnIO calls wait, which blocks on I/O, with runUnlocked.
func (r *Run) blockOnIO(wait func()) (err error) {
	r.runUnlocked(func() {
		if r.operation != nil {
			wait() // The run that started the operation reports when it blocks.
			return
		}
		blocked := r.beginBlocking()
		wait()
		err = blocked.end()
	})
	return err
}

// blockWithoutSlot is runWithoutSlot for a wait that is called with runUnlocked.
func (r *Run) blockWithoutSlot(wait func()) error {
	return r.runWithoutSlot(func() { r.runUnlocked(wait) })
}

// runWithoutSlot releases the run's slot while work runs, so that a channel can call itself without deadlock.
func (r *Run) runWithoutSlot(work func()) error {
	r.releaseSlot()
	work()
	return r.reacquireSlot()
}

// reacquireSlot waits for a slot after releaseSlot. The run of a concurrent operation needs none.
func (r *Run) reacquireSlot() (err error) {
	if r.operation != nil {
		return r.CheckInterrupt()
	}
	r.runUnlocked(func() { err = r.acquireSlot(true) })
	return err
}

// listCallers yields r and its callers, innermost first. The run of a concurrent operation
// stands for the run that started it, whose guest may be changing its fields.
func (r *Run) listCallers() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		for run := r; run != nil && yield(run); run = run.parent {
			if run.operation != nil {
				run = run.parent
			}
		}
	}
}
