package worker

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// job is an entry under this node's lease, from its claim to the commit that ends the lease.
type job struct {
	claimedMessage
	consumer  *queueConsumer
	claimTime time.Time
	// renewalTime is when the lease last had its full duration. Only the lease renewal loop changes it.
	renewalTime time.Time
	// chargedBytes is the memory that the job has charged to the budget.
	chargedBytes int64

	// isRunning is true while a worker has the job, and blockedDepth is the number of its runs that are blocked on I/O. Dispatcher.mu guards both.
	isRunning    bool
	blockedDepth int

	// isCommitted is true once the job's worker has committed it synchronously.
	isCommitted bool
	runTime     time.Duration

	run           atomic.Pointer[executor.Run]
	isInterrupted atomic.Bool
}

var errLeaseLost = &executor.InterruptError{Status: abi.StatusCancelled, Reason: "the message was cancelled, or another node has taken it"}

// interrupt stops the current or future run of a job that has lost its lease. Any goroutine may call it.
func (j *job) interrupt() {
	j.isInterrupted.Store(true)
	if run := j.run.Load(); run != nil {
		run.Stop(errLeaseLost)
	}
}

// setRun registers run for interrupt, and stops it if interrupt has been called already.
func (j *job) setRun(run *executor.Run) {
	j.run.Store(run)
	if j.isInterrupted.Load() {
		run.Stop(errLeaseLost)
	}
}

// addJobLocked creates the job for a claimed entry. An earlier job for the same entry has lost its lease, and is interrupted.
func (d *Dispatcher) addJobLocked(consumer *queueConsumer, entry *storage.Entry, now time.Time) *job {
	j := &job{entry: entry, consumer: consumer, claimTime: now, renewalTime: now}
	if superseded := d.jobs[entry.ID]; superseded != nil {
		superseded.interrupt()
	}
	if len(d.jobs) == 0 {
		trySignal(d.firstJobAdded)
	}
	d.jobs[entry.ID] = j
	consumer.inFlightCount++
	d.inFlightJobs.Add(1)
	d.chargeMemoryLocked(j, entry.Size)
	return j
}

func (d *Dispatcher) chargeMemoryLocked(j *job, bytes int64) {
	j.chargedBytes += bytes
	d.chargedBytes += bytes
	d.budget.Charge(bytes)
}

// removeJobs frees the resources of jobs whose commit has succeeded or been abandoned.
func (d *Dispatcher) removeJobs(jobs []*job) {
	for _, j := range jobs {
		j.isolation.Close()
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, j := range jobs {
		if d.jobs[j.entry.ID] == j {
			delete(d.jobs, j.entry.ID)
		}
		j.consumer.inFlightCount--
		d.chargeMemoryLocked(j, -j.chargedBytes)
	}
	if len(d.dueConsumers) > 0 {
		trySignal(d.claimTrigger)
	}
	d.inFlightJobs.Add(-len(jobs))
}
