package storage

import (
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// CanRestart reports whether RestartMessage accepts the entry: it is cancelled and has its input, or it waits.
func (e *Entry) CanRestart() bool {
	switch e.Kind {
	case QueueCancelled:
		return e.Progress.HasInput
	case QueueWork:
		return e.Progress.Checkpoint != nil && !e.Leased
	default:
		return e.Kind == QueueDeferred
	}
}

// RestartMessage makes a message run from its start, and withdraws all that it waits for.
// A message in the work queue keeps its position among those with its ordering key.
func (b *Batch) RestartMessage(entry *Entry, now time.Time) {
	if entry.Kind == QueueCancelled {
		b.RedriveMessage(entry, true)
		return
	}
	const reason = "the message was restarted while it waited"
	if entry.Kind == QueueDeferred {
		b.ExpectNoReply(entry.ID)
		interrupted := *entry
		interrupted.Added, interrupted.Outcome.Error, interrupted.ExecutionHistory = now, reason, entry.Progress.ExecutionHistory
		b.RedriveMessage(&interrupted, true)
		return
	}
	b.withdrawOperations(entry, false)
	b.deleteJournal(entry)
	b.removeLimitWaiter(entry)
	restarted := *entry
	restarted.Progress = Progress{
		RestartCount:     entry.Progress.RestartCount + 1,
		ExecutionHistory: entry.Progress.ExecutionHistory.Concat(ExecutionHistory{Attempts: []model.Attempt{{Ended: now.UTC(), Error: reason}}}),
	}
	b.SaveProgress(&restarted)
	b.ReleaseLease(entry, time.Time{})
}
