package worker

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	// maxQueuesPerClaim and maxClaimBytes keep one claim from stalling the store.
	maxQueuesPerClaim = 64
	maxClaimBytes     = 4 << 20
	// prefetchBudgetDivisor limits claimed messages to this fraction of the memory budget, so that memory remains to run them.
	prefetchBudgetDivisor = 4
)

// runClaimLoop calls claim after each receive from wakeups, and when pollDelay has passed without one. claim
// returns the next pollDelay, which may be storage.NeverPoll. The loop returns when isDone is true or ctx ends.
func runClaimLoop[T any](ctx context.Context, wakeups <-chan T, pollDelay time.Duration, claim func() (nextPollDelay time.Duration, isDone bool)) {
	for isDone := false; !isDone; pollDelay, isDone = claim() {
		var pollTimer <-chan time.Time
		if pollDelay != storage.NeverPoll {
			pollTimer = time.After(pollDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-wakeups:
		case <-pollTimer:
		}
	}
}

func (d *Dispatcher) claimUntilShutdown() {
	retrier := backoff.Retrier{Logger: d.Logger, Operation: "claiming messages"}
	// The loop itself never polls, because each consumer has its own pollTimer.
	runClaimLoop(d.ClaimCtx, d.claimTrigger, storage.NeverPoll, func() (time.Duration, bool) {
		retrier.HandleResult(d.ClaimCtx, d.claimDueQueues())
		return storage.NeverPoll, false
	})
}

// claimDueQueues makes one claim for the consumers that are due and have capacity.
func (d *Dispatcher) claimDueQueues() error {
	consumers, requests := d.buildClaimRequests()
	if len(requests) == 0 {
		return nil
	}
	var results []storage.ClaimResult
	maxBytes := min(maxClaimBytes, d.getPrefetchBudget()/4)
	err := d.budget.Acquire(d.ClaimCtx, maxBytes)
	if err == nil {
		defer d.budget.Release(maxBytes)
		// Not ClaimCtx: a cancelled claim could leave its messages leased to no worker until the lease expires.
		results, err = d.Store.ClaimEntries(d.StoreCtx, requests, d.LeaseDuration, int(maxBytes))
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for i, consumer := range consumers {
		consumer.isClaiming = false
		if err != nil {
			d.markDueLocked(consumer)
		} else {
			d.handleClaimResultLocked(consumer, results[i])
		}
	}
	return err
}

// buildClaimRequests returns the consumers to claim for, and the request of each.
// Map iteration visits them in random order, so that none is always served last.
func (d *Dispatcher) buildClaimRequests() (consumers []*queueConsumer, requests []storage.ClaimRequest) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.chargedBytes > d.getPrefetchBudget() {
		return nil, nil
	}
	for consumer := range d.dueConsumers {
		if len(requests) == maxQueuesPerClaim {
			trySignal(d.claimTrigger)
			break
		}
		if capacity := consumer.getClaimCapacity(); capacity > 0 && !d.postponeIfThrottledLocked(consumer) {
			delete(d.dueConsumers, consumer)
			consumer.isClaiming = true
			consumers = append(consumers, consumer)
			requests = append(requests, storage.ClaimRequest{QueueRef: consumer.queue, MaxEntries: capacity, ExpiredOnly: consumer.claimsExpiredOnly})
		}
	}
	return consumers, requests
}

// getPrefetchBudget returns the number of bytes that jobs may hold before claims stop.
func (d *Dispatcher) getPrefetchBudget() int64 { return d.budget.Limit() / prefetchBudgetDivisor }

// handleClaimResultLocked starts the claimed entries, and schedules consumer's next claim.
func (d *Dispatcher) handleClaimResultLocked(consumer *queueConsumer, result storage.ClaimResult) {
	now := time.Now()
	for i := range result.Entries {
		consumer.readyJobs = append(consumer.readyJobs, d.addJobLocked(consumer, &result.Entries[i], now))
	}
	d.startWorkersLocked(consumer)
	if result.NextPollDelay <= 0 {
		d.markDueLocked(consumer)
	} else if result.NextPollDelay != storage.NeverPoll {
		consumer.pollTimer.Reset(result.NextPollDelay)
	}
}
