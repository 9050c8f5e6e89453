package messaging

import (
	"context"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// describeLimit sets status.Limited if flow control keeps entry, a queued message, from starting.
func (o *Outcomes) describeLimit(entry *storage.Entry, status *model.Status) {
	var limited model.Limited
	progress, now := &entry.Progress, o.Store.Now()
	if o.GetThrottleEnd != nil {
		limited.Until = o.GetThrottleEnd(entry.Channel).UTC()
	}
	if history := progress.Throttle; history != nil {
		limited.Since, limited.Throttles = history.Since, history.Count
		if history.Until.After(limited.Until) && history.Until.After(now) && entry.NotBefore.After(now) {
			limited.Until = history.Until
		}
	}
	switch wait := progress.Limit; {
	case wait != nil && entry.NotBefore.After(now):
		// The entry's NotBefore is only a fallback, and says nothing about when it will start.
		limited.Reason, limited.Since = wait.Reason, wait.Since
		status.State, status.Attempts, status.WaitingFor, status.NotBefore = model.Queued, progress.Attempts, nil, limited.Until
	case status.State == model.Queued && !limited.Until.IsZero():
		limited.Reason = model.LimitedByThrottle
	default:
		return
	}
	status.Limited = new(limited)
}

// isBackingOff reports whether entry is a message that is delayed until its next attempt.
func (o *Outcomes) isBackingOff(entry *storage.Entry) bool {
	progress, now := &entry.Progress, o.Store.Now()
	isDelayed := entry.Kind == storage.QueueWork && !entry.Leased && entry.NotBefore.After(now) && progress.Limit == nil
	return isDelayed && progress.LastError != "" && (progress.NeedsStart || !progress.IsResumable() || progress.RetryTime.After(now))
}

// endBackoff makes entry, which is backing off, due now. It returns a *storage.ConflictError if entry has moved.
func (o *Outcomes) endBackoff(ctx context.Context, entry *storage.Entry) error {
	var batch storage.Batch
	batch.ExpectOwnership(entry)
	batch.ExpediteEntry(entry.ID)
	batch.MarkDraining()
	if !entry.Progress.RetryTime.IsZero() {
		entry.Progress.RetryTime = time.Time{}
		batch.SaveProgress(entry)
	}
	return o.Store.Commit(ctx, &batch)
}
