package executor

import (
	"time"

	"github.com/sluice/sluice/runtime/internal/budget"
)

// slotPollInterval is how often a run that waits for a slot checks whether it must abort.
const slotPollInterval = 10 * time.Millisecond

// acquireSlot waits for one of the channel's concurrency slots, and one of the tenant's. If holdsMemory is true, it fails
// with budget.ErrExhausted when other runs wait for memory, since they may hold the slots and would deadlock.
func (r *Run) acquireSlot(holdsMemory bool) error {
	if err := r.CheckInterrupt(); err != nil {
		return err
	}
	if err := r.acquireSemaphore(r.slots[0], holdsMemory); err != nil {
		return err
	}
	if r.slots[1] != nil {
		if err := r.acquireSemaphore(r.slots[1], holdsMemory); err != nil {
			<-r.slots[0]
			return err
		}
	}
	r.holdsSlot = true
	return nil
}

func (r *Run) acquireSemaphore(slots chan struct{}, holdsMemory bool) error {
	select {
	case slots <- struct{}{}:
		return nil
	default:
	}
	// Poll on another goroutine: leaving the select would lose this run's position in the semaphore's queue.
	aborted, acquired := make(chan error, 1), make(chan struct{})
	watcher := time.AfterFunc(slotPollInterval, func() { aborted <- r.pollForAbort(acquired, holdsMemory) })
	select {
	case slots <- struct{}{}:
		close(acquired)
		if !watcher.Stop() {
			<-aborted //nolint:errcheck // the slot is acquired, so the watcher's result is irrelevant
		}
		return nil
	case err := <-aborted:
		return err
	}
}

// pollForAbort returns the reason to stop waiting for a slot, or nil once acquired is closed.
func (r *Run) pollForAbort(acquired <-chan struct{}, holdsMemory bool) error {
	ticker := time.NewTicker(slotPollInterval)
	defer ticker.Stop()
	for {
		if err := r.CheckInterrupt(); err != nil {
			return err
		}
		if holdsMemory && r.Budget.IsContended() {
			return budget.ErrExhausted
		}
		select {
		case <-acquired:
			return nil
		case <-ticker.C:
		}
	}
}

func (r *Run) releaseSlot() {
	if r.holdsSlot {
		r.holdsSlot = false
		<-r.slots[0]
		if r.slots[1] != nil {
			<-r.slots[1]
		}
	}
}
