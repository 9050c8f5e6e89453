package worker

import "time"

// Short jobs leave one CPU to the producers and the store's writer. These would otherwise wait behind the workers, and then leave them idle.
const (
	// maxShortRunTime is the typical run time up to which running a message costs no more than storing it.
	maxShortRunTime = 60 * time.Microsecond
	// maxRunTimeSample bounds the effect on typicalRunTime of one job that the operating system has preempted.
	maxRunTimeSample = 500 * time.Microsecond
	// maxWorkerDelay is how long a ready job may wait for a worker that the consumer's concurrency allows.
	maxWorkerDelay = 5 * time.Millisecond
)

// recordRunTime adds a job's run time to c's moving averages.
func (c *queueConsumer) recordRunTime(runTime time.Duration) {
	c.averageRunTime += (runTime - c.averageRunTime) / 4
	c.typicalRunTime += (min(runTime, maxRunTimeSample) - c.typicalRunTime) / 32
}

// getWorkerLimit returns how many jobs may run now: the consumer's concurrency, and one for each blocked job up to flightLimit.
func (c *queueConsumer) getWorkerLimit() int {
	return max(c.concurrency, min(c.concurrency+c.blockedCount, c.flightLimit))
}

// getWorkerDelay returns how much longer c's ready jobs may wait for more workers. It is not positive if they may not wait.
func (c *queueConsumer) getWorkerDelay() time.Duration {
	if len(c.readyJobs) == 0 || c.typicalRunTime > maxShortRunTime {
		return 0
	}
	return maxWorkerDelay - time.Since(c.readyJobs[0].claimTime)
}

// startWorkersLocked starts a worker for each of consumer's ready jobs that may run. For short jobs it delays the workers that would take the last CPU.
func (d *Dispatcher) startWorkersLocked(consumer *queueConsumer) {
	expectedCount := min(consumer.getWorkerLimit(), consumer.runningCount+len(consumer.readyJobs))
	if reducedCount := consumer.blockedCount + max(cpuCount-1, 1); reducedCount < expectedCount {
		if delay := consumer.getWorkerDelay(); delay > 0 {
			expectedCount = reducedCount
			consumer.workerTimer.Reset(delay)
		}
	}
	for ; consumer.workerCount < expectedCount; consumer.workerCount++ {
		go d.runWorker(consumer)
	}
}

func (d *Dispatcher) startDelayedWorkers(consumer *queueConsumer) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.startWorkersLocked(consumer)
}
