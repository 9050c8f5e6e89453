package worker

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	// maxCrashCount is the number of node crashes during a message's runs after which the message fails.
	maxCrashCount    = 3
	crashLimitReason = "the node died or stalled 3 times while it ran this message: find out why, then redrive it"
	// crashRetryStartInterval is how long a crash retry runs before the next may start beside it.
	// If they ran in sequence, two crashes in a row would serialize all slow messages.
	crashRetryStartInterval = 250 * time.Millisecond
	// exclusiveWeight is the whole capacity of CrashRetryLimiter.running.
	exclusiveWeight = math.MaxInt32
)

// CrashRetryLimiter staggers a node's runs of messages whose CrashCount is positive,
// so that the next crash is attributed to the message that causes it.
type CrashRetryLimiter struct {
	// starting is held by the latest retry, for up to crashRetryStartInterval.
	starting *semaphore.Weighted
	// running is held by every running retry, and exclusively by a final attempt.
	running *semaphore.Weighted
}

// NewCrashRetryLimiter returns a limiter for all of a node's dispatchers to share.
func NewCrashRetryLimiter() *CrashRetryLimiter {
	return &CrashRetryLimiter{starting: semaphore.NewWeighted(1), running: semaphore.NewWeighted(exclusiveWeight)}
}

// acquire waits until a crash retry may start. If isFinalAttempt is true, no other crash retry runs concurrently.
func (l *CrashRetryLimiter) acquire(ctx context.Context, isFinalAttempt bool) (release func(), err error) {
	if err := l.starting.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	releaseStarting := sync.OnceFunc(func() { l.starting.Release(1) })
	weight := int64(1)
	if isFinalAttempt {
		weight = exclusiveWeight
	}
	if err := l.running.Acquire(ctx, weight); err != nil {
		releaseStarting()
		return nil, err
	}
	timer := time.AfterFunc(crashRetryStartInterval, releaseStarting)
	return func() {
		timer.Stop()
		l.running.Release(weight)
		releaseStarting()
	}, nil
}

// isCrashRetry reports whether an earlier run of j's message may have crashed a node.
// Maintenance tasks and external jobs cannot, since they run no user code on a node.
func (j *job) isCrashRetry() bool {
	entry := j.entry
	return (entry.Reclaimed || entry.Progress.CrashCount > 0) && entry.Kind != storage.QueueMaintenance && entry.Progress.ExternalClaimTime.IsZero()
}

// processCrashRetry calls processJob after it has committed an incremented CrashCount, so that a crash during the run is counted.
func (d *Dispatcher) processCrashRetry(j *job) {
	progress := &j.entry.Progress
	if progress.CrashCount >= maxCrashCount {
		d.processJob(j)
		return
	}
	if progress.CrashCount > 0 {
		release, err := d.CrashRetryLimiter.acquire(d.ClaimCtx, progress.CrashCount == maxCrashCount-1)
		if err != nil {
			j.releaseNow()
			return
		}
		defer release()
		// Commit before release, so that a crash caused by the next retry is not counted against j.
		defer d.commitSynchronously(j)
	}
	progress.CrashCount++
	var increment storage.Batch
	increment.ExpectOwnership(j.entry)
	increment.SaveProgress(j.entry)
	if d.commitWithRetry(&increment) != nil {
		j.releaseNow()
		return
	}
	// The reset is stored only if the run returns, with any result, and so has not crashed the node.
	progress.CrashCount = 0
	d.processJob(j)
	if j.batch.HasLeaseRelease() {
		j.batch.SaveProgress(j.entry)
	}
}
