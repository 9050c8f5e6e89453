// Package source commits the items of outside sources together with their positions, and supervises those sources.
package source

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/model"
)

const (
	minRestartDelay = 100 * time.Millisecond
	maxRestartDelay = 10 * time.Second
	// recoveryPeriod is how long a restarted source must run before it is no longer failing, unless it stores an item sooner.
	recoveryPeriod = 5 * time.Second
)

// Feed connects one source to its channel on this node.
type Feed struct {
	Producer *messaging.Producer
	Sender   messaging.Sender
	Memory   *budget.Budget
	Logger   *slog.Logger
	// Tenant, Name and Channel identify the source and its destination.
	Tenant, Name, Channel string

	// versionReads counts the cursors' background reads of the store, which Supervise waits for.
	versionReads sync.WaitGroup

	mu                          sync.Mutex
	emittedCount, rejectedCount uint64
	// failure is the error of the previous run, and blockReason is the reason that an emit is waiting.
	failure, blockReason error
	// runStart is zero between runs.
	runStart  time.Time
	isStopped bool
}

// Supervise calls run until it returns nil or ctx ends. The delay between calls grows while they keep failing.
func (f *Feed) Supervise(ctx context.Context, run func(context.Context) error) {
	defer f.update(func() { f.isStopped = true })
	defer f.versionReads.Wait()
	retrier := backoff.Retrier{InitialDelay: minRestartDelay, MaxDelay: maxRestartDelay}
	for {
		f.update(func() { f.runStart = time.Now() })
		err := run(ctx)
		if err == nil || ctx.Err() != nil {
			return
		}
		f.update(func() {
			wasFailing := f.isFailing()
			if !wasFailing {
				retrier.Reset()
			}
			// Another node has advanced the position, which is normal when several run the source.
			if model.CodeOf(err) == model.ErrConflict {
				f.failure = nil
				return
			}
			if !wasFailing || f.failure.Error() != err.Error() {
				f.Logger.Warn("the source failed, and will be restarted", "error", err)
			}
			f.failure, f.runStart = err, time.Time{}
		})
		if !backoff.Sleep(ctx, retrier.NextDelay()) {
			return
		}
	}
}

// GetStatus describes the source.
func (f *Feed) GetStatus() model.SourceStatus {
	f.mu.Lock()
	defer f.mu.Unlock()
	status := model.SourceStatus{Tenant: f.Tenant, Name: f.Name, Channel: f.Channel, State: model.SourceRunning, Emitted: f.emittedCount, Rejected: f.rejectedCount}
	switch {
	case f.isStopped:
		status.State = model.SourceStopped
	case f.blockReason != nil:
		status.State, status.Detail = model.SourceBlocked, f.blockReason.Error()
	case f.isFailing():
		status.State, status.Detail = model.SourceFailing, f.failure.Error()
	}
	return status
}

// ReportRejection counts and logs count items that could not be queued, the first of them because of cause.
func (f *Feed) ReportRejection(count int, cause error) {
	f.update(func() { f.rejectedCount += uint64(count) })
	f.Logger.Warn("the source rejected items", "count", count, "error", cause)
}

// isFailing requires f.mu.
func (f *Feed) isFailing() bool {
	return f.failure != nil && (f.runStart.IsZero() || time.Since(f.runStart) < recoveryPeriod)
}

func (f *Feed) update(modify func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	modify()
}
