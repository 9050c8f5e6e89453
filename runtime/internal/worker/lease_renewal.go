package worker

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// readyJobTimeout is how long a claimed message may wait for a worker before it is released to other nodes.
const readyJobTimeout = time.Second

// runLeaseRenewalLoop calls renewLeases periodically until ctx ends. It sets no timer while there is no job.
func (d *Dispatcher) runLeaseRenewalLoop(ctx context.Context) {
	interval := min(d.LeaseDuration/8, readyJobTimeout/2)
	retrier := backoff.Retrier{Logger: d.Logger, Operation: "renewing leases"}
	for d.waitForJob(ctx) && backoff.Sleep(ctx, interval) {
		retrier.HandleResult(ctx, d.renewLeases(ctx))
	}
}

// waitForJob returns true once there is a job, or false if ctx ends first.
func (d *Dispatcher) waitForJob(ctx context.Context) bool {
	d.mu.Lock()
	jobCount := len(d.jobs)
	d.mu.Unlock()
	if jobCount == 0 {
		select {
		case <-d.firstJobAdded:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}

// renewLeases renews the leases of slow jobs, and interrupts the jobs that have lost theirs.
func (d *Dispatcher) renewLeases(ctx context.Context) error {
	now := time.Now()
	jobs := d.collectJobsToRenew(now)
	if len(jobs) == 0 {
		return nil
	}
	var renewals storage.Batch
	for _, j := range jobs {
		renewals.RenewLease(j.entry, d.LeaseDuration)
	}
	if err := d.Store.Commit(ctx, &renewals); err != nil {
		return err
	}
	for _, j := range jobs {
		j.renewalTime = now
	}
	d.interruptLostJobs(ctx, jobs)
	return nil
}

// collectJobsToRenew returns the jobs that have used a quarter of their lease.
// It also releases the ready jobs of each consumer whose oldest has exceeded readyJobTimeout.
func (d *Dispatcher) collectJobsToRenew(now time.Time) (jobs []*job) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, j := range d.jobs {
		consumer := j.consumer
		if len(consumer.readyJobs) > 0 && now.Sub(consumer.readyJobs[0].claimTime) > readyJobTimeout {
			// A high average keeps the consumer from prefetching the same messages again.
			consumer.averageRunTime = max(consumer.averageRunTime, readyJobTimeout)
			d.releaseReadyJobsLocked(consumer)
		}
		if now.Sub(j.renewalTime) > d.LeaseDuration/4 && !j.isInterrupted.Load() {
			jobs = append(jobs, j)
		}
	}
	return jobs
}

// interruptLostJobs interrupts those of jobs that have lost their lease. It ignores an outage, which the next renewal reports.
func (d *Dispatcher) interruptLostJobs(ctx context.Context, jobs []*job) {
	var guards storage.Batch
	for _, j := range jobs {
		guards.ExpectOwnership(j.entry)
	}
	guards.MarkDraining()
	switch err := d.Store.Commit(ctx, &guards); {
	case !storage.IsLeaseLost(err):
	case len(jobs) == 1:
		jobs[0].interrupt()
	default:
		bisectJobs(jobs, func(half []*job) { d.interruptLostJobs(ctx, half) })
	}
}
