package worker

import (
	"runtime"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	// prefetchDuration is about how much run time a consumer claims in advance: enough to hide
	// a store round trip, but too little to delay an urgent message or starve another node.
	prefetchDuration = 5 * time.Millisecond
	maxPrefetchCount = 512
	// maxInFlightCount bounds a consumer's jobs beyond its concurrency, including those that wait for their commit.
	maxInFlightCount = 2 * maxPrefetchCount
	// maintenanceConcurrency is high because maintenance tasks mostly wait for the store.
	maintenanceConcurrency = 32
)

var cpuCount = runtime.GOMAXPROCS(0)

// queueConsumer is this node's state for one queue. Dispatcher.mu guards it.
type queueConsumer struct {
	queue storage.QueueRef
	consumerConfig
	// readyJobs are claimed but not started, oldest first.
	readyJobs []*job
	// workerCount is the number of worker goroutines, of which runningCount have a job.
	workerCount, runningCount int
	// blockedCount is the number of running jobs that are blocked on I/O. While it is positive, up to flightLimit jobs may run.
	blockedCount, flightLimit int
	// inFlightCount is the number of jobs between their claim and their commit.
	inFlightCount int
	isClaiming    bool
	// speculationSkipCount is the number of further requests that must not run speculatively.
	speculationSkipCount int
	// averageRunTime is a moving average. It starts at prefetchDuration, so that nothing is prefetched for an unmeasured processor.
	averageRunTime time.Duration
	// typicalRunTime is a slower moving average, of run times clamped to maxRunTimeSample. It starts at maxRunTimeSample.
	typicalRunTime time.Duration
	// pollTimer marks the consumer as due after a claim's NextPollDelay.
	pollTimer *time.Timer
	// workerTimer starts the workers that startWorkersLocked has delayed.
	workerTimer *time.Timer
}

// consumerConfig says how this node consumes a queue. The zero value means that it does not.
type consumerConfig struct {
	concurrency int
	// channel is nil for a maintenance queue.
	channel *catalog.Channel
	// claimsExpiredOnly restricts claims to the messages whose external worker's lease has expired.
	claimsExpiredOnly bool
}

// getClaimCapacity returns the number of messages to claim now, which is none unless it is positive.
func (c *queueConsumer) getClaimCapacity() int {
	if c.concurrency == 0 {
		return 0
	}
	prefetchCount := min(int(prefetchDuration/(c.averageRunTime+1))*min(cpuCount, c.concurrency), maxPrefetchCount)
	// Jobs that block free their slots immediately, so claiming ahead lets their number grow geometrically.
	workerLimit := c.getWorkerLimit()
	prefetchCount = max(prefetchCount, min(c.blockedCount/2, c.flightLimit-workerLimit))
	// Waiting until half of the prefetched jobs have started keeps claims large.
	if len(c.readyJobs) > prefetchCount/2 {
		return 0
	}
	return min(
		workerLimit+prefetchCount-c.runningCount-len(c.readyJobs),
		workerLimit+maxInFlightCount-c.inFlightCount,
		maxPrefetchCount,
	)
}

func (d *Dispatcher) addMaintenanceConsumers() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for queue := range d.MaintenanceTasks {
		d.configureConsumerLocked(queue, consumerConfig{concurrency: maintenanceConcurrency})
	}
	if d.Executor.Limiter != nil {
		d.configureConsumerLocked(storage.LimitTasks, consumerConfig{concurrency: maintenanceConcurrency})
	}
}

// updateChannelConsumers adds, reconfigures or removes the consumers of a channel's work and deferred queues to match the catalog.
func (d *Dispatcher) updateChannelConsumers(channelName string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var work, deferred consumerConfig
	channel := d.Catalog.GetChannel(channelName)
	d.wakeLimitTasksLocked(channelName, channel)
	if channel != nil && d.ClaimCtx.Err() == nil && (channel.IsExternal() || channel.HasStep(abi.StepProcess)) {
		deferred = consumerConfig{concurrency: cap(channel.Slots), channel: channel}
		if channel.IsExternal() || !channel.Paused {
			work = deferred
			work.claimsExpiredOnly = channel.IsExternal()
		}
	}
	d.configureConsumerLocked(storage.QueueWork.Of(channelName), work)
	d.configureConsumerLocked(storage.QueueDeferred.Of(channelName), deferred)
}

// configureConsumerLocked applies config to the consumer of queue, which it creates if necessary. A zero config removes the consumer.
func (d *Dispatcher) configureConsumerLocked(queue storage.QueueRef, config consumerConfig) {
	consumer := d.consumers[queue]
	if config.concurrency == 0 {
		if consumer != nil {
			d.removeConsumerLocked(consumer)
		}
		return
	}
	if consumer == nil {
		consumer = &queueConsumer{queue: queue, pollTimer: time.AfterFunc(0, func() { d.handleWakeup(queue, "") })}
		consumer.workerTimer = time.AfterFunc(maxWorkerDelay, func() { d.startDelayedWorkers(consumer) })
		consumer.workerTimer.Stop()
		d.consumers[queue] = consumer
	}
	if consumer.consumerConfig != config {
		consumer.consumerConfig = config
		consumer.averageRunTime, consumer.typicalRunTime = prefetchDuration, maxRunTimeSample
		d.markDueLocked(consumer)
	}
}

// removeConsumerLocked stops consumer's claims and releases its ready jobs. Its running jobs continue.
func (d *Dispatcher) removeConsumerLocked(consumer *queueConsumer) {
	consumer.consumerConfig = consumerConfig{}
	consumer.pollTimer.Stop()
	consumer.workerTimer.Stop()
	delete(d.consumers, consumer.queue)
	delete(d.dueConsumers, consumer)
	d.releaseReadyJobsLocked(consumer)
}

// releaseReadyJobsLocked returns consumer's ready jobs to the queue, for any node to claim.
func (d *Dispatcher) releaseReadyJobsLocked(consumer *queueConsumer) {
	for _, j := range consumer.readyJobs {
		j.releaseNow()
		if d.enqueueCommitLocked(j) {
			go d.flushCommits()
		}
	}
	consumer.readyJobs = nil
}

// runWorker processes consumer's ready jobs until there are none.
func (d *Dispatcher) runWorker(consumer *queueConsumer) {
	for j := d.takeNextJob(consumer, nil); j != nil; j = d.takeNextJob(consumer, j) {
		start := time.Now()
		if j.isCrashRetry() {
			d.processCrashRetry(j)
		} else {
			d.processJob(j)
		}
		if !j.isCommitted && j.batch.Size() > maxAsyncCommitBytes {
			d.commitSynchronously(j)
		}
		j.runTime = time.Since(start)
	}
}

// takeNextJob enqueues the commit of previous, unless that is nil, and returns
// the worker's next job, under one acquisition of mu. If it returns nil, the worker must exit.
func (d *Dispatcher) takeNextJob(consumer *queueConsumer, previous *job) (next *job) {
	mustFlush := false
	d.mu.Lock()
	if previous != nil {
		previous.isRunning = false
		previous.setBlockedDepth(0)
		consumer.runningCount--
		consumer.recordRunTime(previous.runTime)
		mustFlush = !previous.isCommitted && d.enqueueCommitLocked(previous)
	}
	if len(consumer.readyJobs) > 0 && consumer.workerCount <= consumer.getWorkerLimit() {
		next = consumer.readyJobs[0]
		consumer.readyJobs[0] = nil
		consumer.readyJobs = consumer.readyJobs[1:]
		consumer.runningCount++
		next.isRunning = true
	} else {
		consumer.workerCount--
	}
	if d.isDueLocked(consumer) && consumer.getClaimCapacity() > 0 {
		trySignal(d.claimTrigger)
	}
	d.mu.Unlock()
	if mustFlush && next == nil {
		d.flushCommits()
	} else if mustFlush {
		go d.flushCommits()
	}
	return next
}

// hasBacklog reports whether a running job should free its worker: consumer has more messages than workers, or the node is shutting down.
func (d *Dispatcher) hasBacklog(consumer *queueConsumer, canAddWorkers bool) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.updateFlightLimitLocked(consumer)
	if canAddWorkers && consumer.runningCount < consumer.flightLimit {
		return d.ClaimCtx.Err() != nil
	}
	isSaturated := consumer.runningCount >= consumer.concurrency
	hasMore := d.isDueLocked(consumer) || (!canAddWorkers && consumer.runningCount > consumer.concurrency)
	return len(consumer.readyJobs) > 0 || (isSaturated && hasMore) || d.ClaimCtx.Err() != nil
}
