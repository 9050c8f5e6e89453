// Package worker consumes stored messages. It claims each under a lease, has it processed,
// and commits its effects together with its outcome or its retry.
//
// A [Dispatcher] processes messages on this node, and an [ExternalService] hands them to workers
// outside the process. Both pass each attempt to the [Completer], so that retries,
// handle_results and routes cannot differ between them.
package worker

import (
	"context"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/groupcommit"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// DispatcherConfig holds the dependencies of a Dispatcher.
type DispatcherConfig struct {
	*Completer
	// MaintenanceTasks has the handler for each of the runtime's internal queues.
	MaintenanceTasks  map[storage.QueueRef]MaintenanceTask
	CrashRetryLimiter *CrashRetryLimiter
	LeaseDuration     time.Duration
	// ClaimCtx ends when the node must stop claiming messages, and StoreCtx when it must stop using the store.
	ClaimCtx, StoreCtx context.Context
}

// MaintenanceTask handles one entry of an internal queue. If it returns an error, the entry is retried.
type MaintenanceTask func(context.Context, *storage.Entry) error

// Dispatcher processes one tenant's messages on this node.
type Dispatcher struct {
	DispatcherConfig
	// budget is the tenant's share of the node's memory.
	budget *budget.Budget
	// claimTrigger wakes the claim loop.
	claimTrigger chan struct{}
	// firstJobAdded wakes the lease renewal loop when jobs becomes non-empty.
	firstJobAdded chan struct{}
	// inFlightJobs counts jobs from their claim until their last commit returns.
	inFlightJobs sync.WaitGroup
	// sharedCommits holds the finished jobs whose batches may share a commit.
	sharedCommits groupcommit.Queue[*job]

	mu        sync.Mutex
	consumers map[storage.QueueRef]*queueConsumer
	// dueConsumers are those whose queues may have a claimable entry.
	dueConsumers map[*queueConsumer]struct{}
	jobs         map[storage.ID]*job
	// chargedBytes is the sum of chargedBytes over all jobs.
	chargedBytes int64
}

// NewDispatcher returns a dispatcher that claims nothing until Run is called.
func NewDispatcher(config DispatcherConfig) *Dispatcher {
	d := &Dispatcher{
		DispatcherConfig: config,
		budget:           config.Executor.Budget,
		claimTrigger:     make(chan struct{}, 1),
		firstJobAdded:    make(chan struct{}, 1),
		sharedCommits:    groupcommit.Queue[*job]{Limits: groupcommit.Limits{Count: maxPrefetchCount, Size: maxSharedCommitBytes}},
		consumers:        map[storage.QueueRef]*queueConsumer{},
		dueConsumers:     map[*queueConsumer]struct{}{},
		jobs:             map[storage.ID]*job{},
	}
	config.Store.AddListener(d.handleWakeup)
	config.Executor.ObserveBlocking = d.observeBlocking
	return d
}

// Run processes messages until ClaimCtx ends. It then releases the jobs that have not started, and waits for the others.
func (d *Dispatcher) Run() {
	renewalCtx, stopRenewal := context.WithCancel(d.StoreCtx)
	var renewalLoop sync.WaitGroup
	renewalLoop.Go(func() { d.runLeaseRenewalLoop(renewalCtx) })
	d.addMaintenanceConsumers()
	d.Catalog.WatchChannels(d.updateChannelConsumers)
	d.claimUntilShutdown()
	d.mu.Lock()
	for _, consumer := range d.consumers {
		d.removeConsumerLocked(consumer)
	}
	d.mu.Unlock()
	d.inFlightJobs.Wait()
	stopRenewal()
	renewalLoop.Wait()
}

// Poll triggers a claim from each queue in usage that has a non-delayed entry. It recovers from
// lost wake-ups, and finds the expired leases of external workers, for which there is no wake-up.
func (d *Dispatcher) Poll(usage storage.Usage) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for queue, entryCount := range usage.Queues() {
		if consumer := d.consumers[queue]; consumer != nil && entryCount > 0 {
			d.markDueLocked(consumer)
			if consumer.claimsExpiredOnly {
				d.Store.MarkActive()
			}
		}
	}
}

// handleWakeup receives the store's wake-ups, each for a queue or a topic.
// If both are zero, wake-ups may have been lost, so every queue is due.
func (d *Dispatcher) handleWakeup(queue storage.QueueRef, topic string) {
	if channel, end, ok := flow.ParseThrottleTopic(topic); ok && end.IsZero() {
		queue, topic = storage.QueueWork.Of(channel), ""
	}
	cancelledID, isCancellation := strings.CutPrefix(topic, cancelTopicPrefix)
	if topic != "" && !isCancellation {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case isCancellation:
		if id, _ := storage.ParseID(cancelledID); d.jobs[id] != nil {
			d.jobs[id].interrupt()
		}
	case queue == storage.QueueRef{}:
		for _, consumer := range d.consumers {
			d.markDueLocked(consumer)
		}
	case d.consumers[queue] != nil:
		d.markDueLocked(d.consumers[queue])
	}
}

// markDueLocked records that consumer's queue may have a claimable entry.
func (d *Dispatcher) markDueLocked(consumer *queueConsumer) {
	d.dueConsumers[consumer] = struct{}{}
	if consumer.getClaimCapacity() > 0 {
		trySignal(d.claimTrigger)
	}
}

func (d *Dispatcher) isDueLocked(consumer *queueConsumer) bool {
	_, isDue := d.dueConsumers[consumer]
	return isDue
}

// trySignal sends on signal, unless a signal is pending already.
func trySignal(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
