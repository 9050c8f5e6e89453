package worker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	// maxAsyncCommitBytes is the batch size above which a worker waits for its commit, so that large results cannot accumulate.
	maxAsyncCommitBytes = 512 << 10
	// maxSharedCommitBytes bounds the jobs in one shared commit.
	maxSharedCommitBytes = 2 << 20
	// commitRetryTimeout is well below the lifetime of staged chunks.
	commitRetryTimeout = 10 * time.Minute
)

// enqueueCommitLocked schedules the commit of j.batch, shared with other jobs if the batch is independent.
// If mustFlush is true, the caller must call flushCommits without holding mu.
func (d *Dispatcher) enqueueCommitLocked(j *job) (mustFlush bool) {
	d.chargeMemoryLocked(j, int64(j.batch.Size()))
	if !j.batch.IsIndependent() || j.isolation.HasLeases() {
		go d.commitJobs([]*job{j})
		return false
	}
	return d.sharedCommits.Add(j, int(j.chargedBytes))
}

func (d *Dispatcher) flushCommits() { d.sharedCommits.Flush(d.commitJobs) }

func (d *Dispatcher) commitSynchronously(j *job) {
	j.isCommitted = true
	d.commitJobs([]*job{j})
}

// commitJobs commits the batches of jobs together, which ends their leases, and removes the jobs.
// If a job cannot be committed, its lease expires and its message runs again.
func (d *Dispatcher) commitJobs(jobs []*job) {
	batch := &jobs[0].batch
	if len(jobs) > 1 {
		batches := make([]*storage.Batch, len(jobs))
		for i, j := range jobs {
			batches[i] = &j.batch
		}
		batch = storage.MergeBatches(batches)
	}
	err := d.commitWithRetry(batch)
	isStateConflict := errors.Is(err, storage.ErrStateConflict)
	switch {
	case len(jobs) > 1 && (storage.IsLeaseLost(err) || storage.IsConflict(err) || isStateConflict):
		bisectJobs(jobs, d.commitJobs)
	case isStateConflict:
		jobs[0].releaseAfterConflict()
		d.commitJobs(jobs)
	case storage.IsConflict(err):
		if !d.handleEarlyReply(&jobs[0].claimedMessage, err) {
			jobs[0].releaseNow()
		}
		d.commitJobs(jobs)
	default:
		d.removeJobs(jobs)
	}
}

// bisectJobs calls retry on each half of jobs, to isolate those whose guards failed. The halves run concurrently to share
// round trips: in sequence, a claim whose lease was lost would take two for each job, while other leases expired.
func bisectJobs(jobs []*job, retry func([]*job)) {
	middle := len(jobs) / 2
	var firstHalf sync.WaitGroup
	firstHalf.Go(func() { retry(jobs[:middle]) })
	retry(jobs[middle:])
	firstHalf.Wait()
}

// commitWithRetry commits batch, and retries for up to commitRetryTimeout while the store is unavailable or full.
func (d *Dispatcher) commitWithRetry(batch *storage.Batch) error {
	// The store applies its own timeout, and waits more cheaply for a context that cannot be cancelled.
	err := d.Store.Commit(context.Background(), batch)
	if !storage.IsOutage(err) {
		return err
	}
	ctx, cancel := context.WithTimeout(d.StoreCtx, commitRetryTimeout)
	defer cancel()
	// It has no Logger, because the claim and lease renewal loops log an outage once for all jobs.
	var retrier backoff.Retrier
	for storage.IsOutage(err) && retrier.WaitAfterFailure(ctx, err) {
		err = d.Store.Commit(ctx, batch)
	}
	return err
}
