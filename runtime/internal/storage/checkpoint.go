package storage

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// journalPrefix follows a message's attachment prefix in the keys of its journal.
const journalPrefix = "journal/"

// Checkpoint describes a message's journal, and the configuration that a replay of it must use.
type Checkpoint struct {
	// Count is the number of segments in the journal.
	Count         int        `json:"count"`
	ModuleVersion string     `json:"version"`
	EntryPoint    string     `json:"entry,omitzero"`
	Memory        model.Size `json:"memory"`
	// Digest is a running checksum of the segments, which tells whether a journal continues an earlier state of itself.
	Digest uint32 `json:"digest,omitzero"`
	// Snapshot is how the module was initialised, which determines the journal's events. Format 1 did not store it.
	Snapshot model.SnapshotMode `json:"snapshot,omitzero"`
	// HasStateReads is true if any segment has saved state reads.
	HasStateReads bool `json:"hasStateReads,omitzero"`
	// OperationCount is the number of pending operations. HasOperations is true if any segment has started one.
	OperationCount int  `json:"operationCount,omitzero"`
	HasOperations  bool `json:"hasOperations,omitzero"`
	// IsEffectFree is true if no segment had an effect or started an operation.
	IsEffectFree bool `json:"effectFree,omitzero"`
	// RestartsOnRedrive is true if a replay cannot succeed, and a restart is harmless.
	RestartsOnRedrive bool `json:"restartsOnRedrive,omitzero"`
	// UnansweredRequests lists the HTTP requests that got no response. Their retries reuse their idempotency keys.
	UnansweredRequests []RequestIdentity `json:"unansweredRequests,omitzero"`
}

// RequestIdentity is the digest of an outbound HTTP request, and the Idempotency-Key generated for it.
type RequestIdentity struct {
	Fingerprint    string `json:"fingerprint"`
	IdempotencyKey string `json:"key"`
}

// Wait describes what a message that was parked under format 1 waits for.
type Wait struct {
	model.Wait
	// Waiter is the id of the message's entry in QueueWaiters, if it waits for a notification.
	Waiter []byte `json:"waiter,omitzero"`
}

// WaiterID returns Waiter as an ID, which is zero if Waiter is nil.
func (w *Wait) WaiterID() (id ID) {
	copy(id[:], w.Waiter)
	return id
}

// JournalSegment holds the events that a run recorded up to a checkpoint.
type JournalSegment struct {
	Events []byte
	// WaitResult is the result of the checkpoint's Wait. It is nil for an Await, whose result is in the next segment.
	WaitResult *Outcome
}

// ErrJournalDamaged means that a record of a message's journal is missing or malformed.
var ErrJournalDamaged = errors.New("the message's journal is damaged: redrive it with restart")

// formatSegmentKey returns the record key of a journal segment. Segments are numbered from 1.
func formatSegmentKey(id ID, segmentNumber int) string {
	return fmt.Sprintf("%s%s%09d", id.AttachmentPrefix(), journalPrefix, segmentNumber)
}

// CheckpointCount returns the number of segments in the message's journal.
func (e *Entry) CheckpointCount() int {
	if e.Progress.Checkpoint == nil {
		return 0
	}
	return e.Progress.Checkpoint.Count
}

// WaitResultKey returns the key of the result record for Progress.Wait. That record is part of the journal.
func (e *Entry) WaitResultKey() string {
	return formatSegmentKey(e.ID, e.CheckpointCount()) + "/answer"
}

// SaveCheckpoint stores events as the last segment, and stores entry.Progress, whose Checkpoint must count that segment already.
// pin, unless nil, is the new value of the message's pin. The first checkpoint requires one.
func (b *Batch) SaveCheckpoint(entry *Entry, events, pin []byte) {
	b.ExpectOwnership(entry)
	b.SetRecord(formatSegmentKey(entry.ID, entry.CheckpointCount()), events, time.Time{})
	if pin != nil {
		b.SetRecord(PinKey(entry, entry.Progress.Checkpoint.ModuleVersion), pin, time.Time{})
	}
	b.SaveProgress(entry)
}

// UpdateJournalDigest returns the Checkpoint.Digest of a journal after a segment with these stored events is added.
func UpdateJournalDigest(digest uint32, events []byte) uint32 {
	return crc32.Update(digest, crc32.IEEETable, events)
}

// JournalReplacement is a journal in stored form, with the checkpoint that describes it and its pin.
type JournalReplacement struct {
	Checkpoint Checkpoint
	Segments   [][]byte
	Pin        []byte
}

// ReplaceJournal gives entry, which is not leased, a journal with as many segments for another module version. A worker that has
// claimed the message since it was read loses its lease.
func (b *Batch) ReplaceJournal(entry *Entry, replacement JournalReplacement) {
	b.ExpectOwnership(entry)
	b.DeleteRecord(PinKey(entry, entry.Progress.Checkpoint.ModuleVersion))
	b.SetRecord(PinKey(entry, replacement.Checkpoint.ModuleVersion), replacement.Pin, time.Time{})
	for index, events := range replacement.Segments {
		b.SetRecord(formatSegmentKey(entry.ID, index+1), events, time.Time{})
		replacement.Checkpoint.Digest = UpdateJournalDigest(replacement.Checkpoint.Digest, events)
	}
	entry.Progress.Checkpoint = &replacement.Checkpoint
	if entry.Kind == QueueWork {
		b.SaveProgress(entry)
		b.ReleaseLease(entry, time.Time{})
	} else {
		b.moveEntry(entry)
	}
}

// HasSameJournal reports whether other, an earlier read of the same message, is in the same queue with the same journal.
func (e *Entry) HasSameJournal(other *Entry) bool {
	checkpoint := e.Progress.Checkpoint
	return e.QueueRef == other.QueueRef && checkpoint != nil && checkpoint.Digest == other.Progress.Checkpoint.Digest && checkpoint.Count == other.CheckpointCount()
}

// ExpectJournalUnchanged guards a commit against a restart or an upgrade of entry after this call.
func (s *TenantStore) ExpectJournalUnchanged(ctx context.Context, batch *Batch, entry *Entry) error {
	key := formatSegmentKey(entry.ID, 1)
	first, err := s.GetRecord(ctx, key)
	batch.ExpectVersion(key, first.Version)
	return err
}

// LoadJournal returns the segments of a message after the first skipCount. Its Progress.Wait must be nil.
func (s *TenantStore) LoadJournal(ctx context.Context, entry *Entry, skipCount int) (segments []JournalSegment, err error) {
	if skipCount == entry.CheckpointCount() {
		return nil, nil
	}
	// In key order, each segment is followed by its result record, if it has one.
	for record, err := range s.scanRecordsAfter(ctx, entry.ID.AttachmentPrefix()+journalPrefix, formatSegmentKey(entry.ID, skipCount), scanPageSize) {
		switch {
		case err != nil:
			return nil, err
		case record.Key == formatSegmentKey(entry.ID, skipCount+len(segments)+1):
			segments = append(segments, JournalSegment{Events: record.Value})
		case len(segments) == 0:
			return nil, ErrJournalDamaged
		default:
			result, err := decodeResult(record.Value)
			if err != nil {
				return nil, ErrJournalDamaged
			}
			segments[len(segments)-1].WaitResult = result
		}
	}
	if skipCount+len(segments) != entry.CheckpointCount() {
		return nil, ErrJournalDamaged
	}
	return segments, nil
}

// deleteJournal deletes the message's journal, operation records, saved state reads and pin.
func (b *Batch) deleteJournal(entry *Entry) {
	checkpoint := entry.Progress.Checkpoint
	// A request that was sent before a restart may have stored its result after it.
	if entry.Envelope.RestartCount > 0 || (checkpoint != nil && checkpoint.HasOperations) {
		b.DeletePrefix(entry.ID.AttachmentPrefix() + pendingPrefix)
	}
	if checkpoint != nil {
		b.DeletePrefix(entry.ID.AttachmentPrefix() + journalPrefix)
		if checkpoint.HasStateReads {
			b.DeletePrefix(entry.ID.AttachmentPrefix() + stateReadsPrefix)
		}
		b.DeleteRecord(PinKey(entry, checkpoint.ModuleVersion))
	}
}

// stateReadsPrefix holds, under a message's attachments, the digest of each state value that its earlier segments observed.
const stateReadsPrefix = "reads/"

func formatStateReadKey(id ID, recordKey string) string {
	return id.AttachmentPrefix() + stateReadsPrefix + recordKey
}

// SaveStateReads stores digests, by state record, with the entry's checkpoint.
func (b *Batch) SaveStateReads(entry *Entry, digests map[string]StateDigest) {
	for recordKey, digest := range digests {
		b.SetRecord(formatStateReadKey(entry.ID, recordKey), digest[:], time.Time{})
		entry.Progress.Checkpoint.HasStateReads = true
	}
}

// LoadStateRead returns the digest that SaveStateReads last stored for the record.
func (s *TenantStore) LoadStateRead(ctx context.Context, entry *Entry, recordKey string) (digest StateDigest, exists bool, err error) {
	if checkpoint := entry.Progress.Checkpoint; checkpoint == nil || !checkpoint.HasStateReads {
		return digest, false, nil
	}
	stored, err := s.GetRecord(ctx, formatStateReadKey(entry.ID, recordKey))
	copy(digest[:], stored.Value)
	return digest, stored.Version != 0, err
}
