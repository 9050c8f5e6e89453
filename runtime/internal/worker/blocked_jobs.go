package worker

import (
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// observeBlocking implements executor.BlockingObserver. While a job is blocked on I/O, its consumer may run another.
func (d *Dispatcher) observeBlocking(id storage.ID, isBlocked bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	j := d.jobs[id]
	if j == nil || !j.isRunning {
		return
	}
	if !isBlocked {
		j.setBlockedDepth(max(j.blockedDepth-1, 0))
		return
	}
	j.setBlockedDepth(j.blockedDepth + 1)
	d.updateFlightLimitLocked(j.consumer)
	d.startWorkersLocked(j.consumer)
	if d.isDueLocked(j.consumer) && j.consumer.getClaimCapacity() > 0 {
		trySignal(d.claimTrigger)
	}
}

// setBlockedDepth sets j.blockedDepth, and updates the consumer's blockedCount. It requires Dispatcher.mu.
func (j *job) setBlockedDepth(depth int) {
	j.consumer.blockedCount += min(depth, 1) - min(j.blockedDepth, 1)
	j.blockedDepth = depth
}

// updateFlightLimitLocked sets consumer.flightLimit from the channel's settings, the tenant's cap and the free memory.
func (d *Dispatcher) updateFlightLimitLocked(consumer *queueConsumer) {
	consumer.flightLimit = 0
	if consumer.channel == nil || consumer.channel.Flight == nil || !d.Executor.HasMemoryForBlockedRuns() {
		return
	}
	consumer.flightLimit = catalog.MaxInFlightRuns
	if caps := d.Catalog.Caps().Caps; caps != nil {
		consumer.flightLimit = min(consumer.flightLimit, caps.Concurrency)
	}
}
