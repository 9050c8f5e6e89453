package catalog

import (
	"runtime"
	"sync/atomic"
)

// MaxInFlightRuns bounds the runs on one node of a channel that has no concurrency setting.
const MaxInFlightRuns = 256

// Flight counts the blocked runs of a channel that has no concurrency setting. They hold none of Channel.Slots.
type Flight struct {
	// BlockedCount is the number of runs that are blocked on I/O, or wait to get their slot back.
	BlockedCount atomic.Int64
	// Admission is a semaphore of capacity 1 that orders the runs which wait for BlockedCount to fall.
	Admission chan struct{}
	// Unblocked is signalled when BlockedCount falls.
	Unblocked chan struct{}
}

// getDefaultSlotCount returns the capacity of Channel.Slots for a channel that has no concurrency setting.
func getDefaultSlotCount() int { return 4 * runtime.GOMAXPROCS(0) }

// initSlots sets the channel's semaphores. It reuses those of previous, which may be nil, unless the concurrency setting differs.
func (c *Channel) initSlots(previous *Channel) {
	slotCount := c.Settings.Concurrency
	if previous != nil && previous.Settings.Concurrency == slotCount {
		c.Slots, c.ValidationSlots, c.Flight = previous.Slots, previous.ValidationSlots, previous.Flight
		return
	}
	if slotCount == 0 {
		slotCount = getDefaultSlotCount()
		c.Flight = &Flight{Admission: make(chan struct{}, 1), Unblocked: make(chan struct{}, 1)}
	}
	c.Slots, c.ValidationSlots = make(chan struct{}, slotCount), make(chan struct{}, slotCount)
}

// keepFormat1Concurrency makes the default concurrency of format 1 explicit in a record of that format,
// because a service that the channel calls may depend on that limit.
func (r *channelRecord) keepFormat1Concurrency() {
	if r.Revision == "" && r.Settings.Concurrency == 0 {
		r.Settings.Concurrency = getDefaultSlotCount()
	}
}
