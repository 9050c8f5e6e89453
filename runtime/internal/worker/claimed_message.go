package worker

import (
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// claimedMessage is a stored message with the writes that will end its current attempt.
type claimedMessage struct {
	entry   *storage.Entry
	channel *catalog.Channel
	// batch ends the lease on entry when it is committed.
	batch storage.Batch
	// isolation guards batch. It must be closed once batch has been committed or discarded.
	isolation executor.Isolation

	// effects and attemptOutcome come from a successful attempt. handleEarlyReply needs them to rebuild batch.
	effects        *storage.Batch
	attemptOutcome storage.Outcome
	// resultRows is what the attempt appends to the results file: its rejected records.
	resultRows []byte
	// traceContext identifies the attempt's span, if it has one.
	traceContext string
	// discardsResultsFile is true if handle_results has marked the message as succeeded, regardless of record errors.
	discardsResultsFile bool
}

// buildRunMetadata returns the metadata for the message's next run.
func (m *claimedMessage) buildRunMetadata() executor.RunMetadata {
	envelope := &m.entry.Envelope
	var notificationKey *string
	if envelope.NotifyConfig != "" {
		notificationKey = &envelope.NotifyKey
	}
	return executor.RunMetadata{
		ID: m.entry.ID, Created: m.entry.Created, NotificationKey: notificationKey, IsStored: true, CapturesLogs: true,
		Principal: envelope.Principal, ParentID: envelope.ParentID, HopCount: envelope.HopCount, TraceContext: envelope.TraceContext,
		Attempt: m.entry.Progress.Attempts + 1, ConflictCount: m.entry.Progress.ConflictCount, RestartCount: envelope.RestartCount,
		Isolation: &m.isolation,
	}
}

// resetBatch discards the writes in m.batch, and guards it on the ownership of m.entry.
func (m *claimedMessage) resetBatch() {
	m.batch = storage.Batch{}
	m.batch.ExpectOwnership(m.entry)
}

// releaseAt makes m.batch return the message to its queue unchanged, to be claimable at dueTime.
func (m *claimedMessage) releaseAt(dueTime time.Time) {
	m.resetBatch()
	m.batch.ReleaseLease(m.entry, dueTime)
}

func (m *claimedMessage) releaseNow() { m.releaseAt(time.Time{}) }

// releaseAfterConflict releases the message after a state conflict. It runs again from its last checkpoint, without using an attempt.
func (m *claimedMessage) releaseAfterConflict() {
	m.isolation.Close()
	// The failed commit stored nothing, so the stored Progress is not ahead of this one.
	m.entry.IsProgressStale = false
	m.entry.Progress.ConflictCount++
	m.releaseNow()
	m.batch.SaveProgress(m.entry)
}

// deferUntil makes m.batch commit the attempt's effects and move the message to the deferred queue, until a reply or deadline.
func (m *claimedMessage) deferUntil(deadline time.Time) {
	m.resetBatch()
	m.batch.Append(m.effects)
	m.isolation.AddGuards(&m.batch)
	m.batch.DeferMessage(m.entry, &m.attemptOutcome, deadline)
}

// acceptsReply reports whether a reply to the message may have been stored.
func (m *claimedMessage) acceptsReply() bool {
	return m.entry.Envelope.IsRequest || m.entry.Kind == storage.QueueDeferred
}

// appendLogs adds lines to the message's execution history.
func (m *claimedMessage) appendLogs(lines []model.LogLine) {
	m.entry.Progress.ExecutionHistory = m.entry.Progress.ExecutionHistory.Concat(storage.ExecutionHistory{Logs: lines})
}
