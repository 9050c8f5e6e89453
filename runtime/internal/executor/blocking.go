package executor

import (
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// BlockingObserver is notified when the run of a stored message, or a call nested in it, blocks on I/O and when it continues.
// It is notified only about the messages of channels that have no concurrency setting.
type BlockingObserver func(id storage.ID, isBlocked bool)

// blockedPeriod is the time between beginBlocking and end.
type blockedPeriod struct {
	run             *Run
	hasReleasedSlot bool
}

// beginBlocking records that the run blocks on I/O. If its channel has no concurrency setting, it frees the channel's slot, and
// keeps the tenant's. The caller must call end before it releases or acquires a slot.
func (r *Run) beginBlocking() blockedPeriod {
	period := blockedPeriod{run: r, hasReleasedSlot: r.holdsSlot && r.channel.Flight != nil && !r.isValidating}
	if period.hasReleasedSlot {
		r.channel.Flight.BlockedCount.Add(1)
		<-r.channel.Slots
	}
	r.reportBlocking(true)
	return period
}

// maxParkingRuns bounds the instances that a burst of messages occupies while they are being parked.
const maxParkingRuns = 24

// runCommit calls commit as a blocked period, so that another message can start, unless maxParkingRuns are being parked already.
// The run must hold no slot.
func (r *Run) runCommit(isParking bool, commit func()) {
	if isParking {
		defer r.parkingCount.Add(-1)
	}
	if !isParking || r.parkingCount.Add(1) <= maxParkingRuns {
		r.reportBlocking(true)
		defer r.reportBlocking(false)
	}
	commit()
}

// end waits for the slot that beginBlocking freed. It fails only if the run is interrupted.
func (p blockedPeriod) end() (err error) {
	r := p.run
	r.reportBlocking(false)
	if !p.hasReleasedSlot {
		return nil
	}
	select {
	case r.channel.Slots <- struct{}{}:
	default:
		err = r.reacquireChannelSlot()
	}
	r.channel.Flight.BlockedCount.Add(-1)
	select {
	case r.channel.Flight.Unblocked <- struct{}{}:
	default:
	}
	return err
}

// reacquireChannelSlot waits for the channel's slot. For a stored message the wait does not count toward the timeout,
// like the wait for its first slot. After an error the run holds no slot.
func (r *Run) reacquireChannelSlot() (err error) {
	if r.metadata.IsStored {
		// The runs that hold the slots are using the CPU, so each ends or blocks within its timeout.
		started := time.Now()
		r.channel.Slots <- struct{}{}
		r.extendDeadline(time.Since(started))
		return nil
	}
	if err = r.acquireSemaphore(r.channel.Slots, false); err != nil {
		r.holdsSlot = false
		if tenantSlots := r.slots[0]; tenantSlots != r.channel.Slots {
			<-tenantSlots
		}
	}
	return err
}

func (r *Run) reportBlocking(isBlocked bool) {
	if root := r.root; root.metadata.IsStored && root.channel.Flight != nil && r.ObserveBlocking != nil {
		r.ObserveBlocking(root.metadata.ID, isBlocked)
	}
}

// HasMemoryForBlockedRuns reports whether the tenant uses less than half of its memory, so that further runs may start beside blocked ones.
func (e *Executor) HasMemoryForBlockedRuns() bool {
	return e.Budget.Used() < e.Budget.Limit()/2 && !e.Budget.IsContended()
}

// acquireSlotWithinFlightLimit is acquireSlot for a run that has not started. It also waits while the channel
// has catalog.MaxInFlightRuns in flight, or has blocked runs and no memory for more.
func (r *Run) acquireSlotWithinFlightLimit() error {
	flight, holdsMemory := r.channel.Flight, r.parent != nil
	if flight == nil || r.isValidating {
		return r.acquireSlot(holdsMemory)
	}
	if r.slots[1] != nil {
		// A blocked run holds the tenant's slot when it waits for the channel's, so all runs must acquire them in that order.
		r.slots[0], r.slots[1] = r.slots[1], r.slots[0]
	}
	if len(flight.Admission) == 0 {
		if isAcquired, err := r.tryJoinFlight(); isAcquired || err != nil {
			return err
		}
	}
	if err := r.acquireSemaphore(flight.Admission, holdsMemory); err != nil {
		return err
	}
	defer func() { <-flight.Admission }()
	for {
		if isAcquired, err := r.tryJoinFlight(); isAcquired || err != nil {
			return err
		}
		select {
		case <-flight.Unblocked:
		case <-time.After(slotPollInterval):
		}
	}
}

// tryJoinFlight acquires a slot, and releases it again if the channel's blocked runs leave no capacity for this one.
func (r *Run) tryJoinFlight() (isAcquired bool, err error) {
	if err := r.acquireSlot(r.parent != nil); err != nil {
		return false, err
	}
	blockedCount := int(r.channel.Flight.BlockedCount.Load())
	if blockedCount == 0 || (blockedCount+len(r.channel.Slots) <= catalog.MaxInFlightRuns && r.HasMemoryForBlockedRuns()) {
		return true, nil
	}
	r.releaseSlot()
	return false, nil
}
