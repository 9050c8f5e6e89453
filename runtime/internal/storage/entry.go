package storage

import (
	"cmp"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// Progress is the mutable part of an unfinished message. It is stored as the entry's metadata.
type Progress struct {
	// Attempts is the number of runs that have ended in a retry.
	Attempts  int    `json:"attempts,omitzero"`
	LastError string `json:"lastError,omitzero"`
	// CrashCount is the number of runs that started after a lost lease and never finished.
	CrashCount int `json:"marks,omitzero"`
	// OutOfMemoryRetryCount is the number of runs for which the node lacked memory. They do not count as attempts.
	OutOfMemoryRetryCount int `json:"starved,omitzero"`
	// ConflictCount is the number of state conflicts that have restarted the current segment. They do not count as attempts.
	ConflictCount int `json:"conflicts,omitzero"`
	// ExternalClaimTime is when an external worker claimed the message, if one is processing it.
	ExternalClaimTime time.Time `json:"handedOut,omitzero"`
	// Checkpoint is nil until the first checkpoint.
	Checkpoint *Checkpoint `json:"checkpoint,omitzero"`
	// Await is the host call in progress at the last checkpoint, or nil if that was abi.OpCheckpoint.
	Await *Await `json:"await,omitzero"`
	// Wait replaces Await in a checkpoint of format 1, until a run has received its result.
	Wait *Wait `json:"wait,omitzero"`
	// NeedsWaiters is true if the message's waiters were removed when it failed, so that its next checkpoint must add them.
	NeedsWaiters bool `json:"needsWaiters,omitzero"`
	// RetryTime is the end of a retry's back-off, if the result of a pending operation could wake the message before it.
	RetryTime time.Time `json:"retryTime,omitzero"`
	// NeedsStart is true if the next run is a retry or a redrive, and so counts toward the rate limit even if it resumes.
	NeedsStart bool `json:"needsStart,omitzero"`
	// Limit is set while the message waits for a rate or concurrency limit, and Throttle once one of its runs was throttled.
	Limit    *LimitWait       `json:"limit,omitzero"`
	Throttle *ThrottleHistory `json:"throttle,omitzero"`
	// RestartCount is the number of restarts that Envelope.RestartCount does not store, since they left the entry in its queue.
	RestartCount int `json:"restarts,omitzero"`
	// HasInput is set for a cancelled message that keeps its whole input, as those of format 1 do not.
	HasInput bool `json:"hasInput,omitzero"`
	// File is nil until a batch of a record file has been committed.
	File *FileProgress `json:"file,omitzero"`
	// Accepted is nil unless a record file was redriven to run its rejected records.
	Accepted         *AcceptedRecords  `json:"accepted,omitzero"`
	ExecutionHistory *ExecutionHistory `json:"trail,omitzero"`
}

// getResumeState returns the fields that a failed message keeps, so that a redrive can resume it.
func (p *Progress) getResumeState() Progress {
	return Progress{Checkpoint: p.Checkpoint, Await: p.Await, Wait: p.Wait, NeedsWaiters: p.CountOperations() > 0, File: p.File, Accepted: p.Accepted, NeedsStart: p.IsResumable()}
}

// IsResumable reports whether the next run continues from a checkpoint or from a position in a record file.
func (p *Progress) IsResumable() bool { return p.Checkpoint != nil || p.File != nil }

func (p *Progress) encode() []byte {
	if *p == (Progress{}) {
		return nil
	}
	// The fields cannot fail to encode. Passing p itself would make every Entry escape to the heap.
	encoded, _ := jsoncodec.Marshal(*p)
	return encoded
}

// Entry is a decoded queue entry. Envelope, Outcome and Progress describe a message. For the entries of
// other queues, use ToNotification, ToWaiter, ToOffer, ToMatchTask or TaskTarget.
type Entry struct {
	ID ID
	QueueRef
	body
	Progress Progress
	// Added is when the entry was put in its current queue.
	Added time.Time
	// NotBefore, Leased, Reclaimed and BlockedBy are copied from queues.Entry.
	NotBefore time.Time
	Leased    bool
	Reclaimed bool
	BlockedBy ID
	// LeaseToken is set if this node has claimed the entry.
	LeaseToken LeaseToken
	// IsUnstored is true for a message that runs before it is stored, and so is stored only with its outcome.
	IsUnstored bool
	// IsProgressStale is true if the stored Progress may be newer than this one, and so must not be overwritten.
	IsProgressStale bool
	// Receipts has what the current run has received, since its last checkpoint, for each stored operation.
	Receipts map[ID]Receipt
	// DecodeError is set for a damaged entry. If the body is damaged, Envelope.Document holds its raw bytes.
	DecodeError error
	// Size is the length of the stored body, which approximates the entry's memory use.
	Size int64

	// attachedBytes is the size of the chunked payloads that count toward the size of the entry's queue.
	attachedBytes int64
	// edit is set by RedriveEditedMessage, for the history that RedriveMessage writes.
	edit *model.EditRecord
}

// NewUnstoredEntry returns the entry of a new message for the work queue of channel.
func NewUnstoredEntry(id ID, channel string, envelope *Envelope, now time.Time) *Entry {
	return &Entry{ID: id, QueueRef: QueueWork.Of(channel), Created: now, Envelope: *envelope, IsUnstored: true}
}

// IsFinished reports whether the message has an outcome.
func (e *Entry) IsFinished() bool { return !e.Kind.IsClaimable() }

// IsStarted reports whether a run of the message may have started.
func (e *Entry) IsStarted() bool {
	return e.Kind != QueueWork || e.Reclaimed || e.Progress != (Progress{Limit: e.Progress.Limit})
}

// load replaces e with the decoded form of stored. It reports damage in e.DecodeError.
func (e *Entry) load(stored *queues.Entry) {
	*e = Entry{
		ID: stored.ID, QueueRef: parseQueueName(stored.Queue.Name), NotBefore: stored.NotBefore,
		Leased: stored.Leased, Reclaimed: stored.Reclaimed, BlockedBy: stored.BlockedBy,
		Size: int64(len(stored.Body)), attachedBytes: stored.AttachedBytes,
	}
	content, metadata, bodyErr, metadataErr := verifyEntry(stored)
	if bodyErr == nil {
		bodyErr = e.decode(content)
	}
	if bodyErr == nil && e.Envelope.Priority > model.MaxPriority {
		bodyErr = errMalformed
	}
	if metadataErr == nil && len(metadata) > 0 {
		metadataErr = jsoncodec.Unmarshal(metadata, &e.Progress)
		e.Envelope.RestartCount += e.Progress.RestartCount
	}
	if file := e.Progress.File; metadataErr == nil && file != nil && min(file.Output.ChunkedBytes, file.ResultsFile.ChunkedBytes) < 0 {
		metadataErr = errMalformed
	}
	if bodyErr != nil {
		e.body = body{Created: stored.Added, Envelope: Envelope{Document: Payload{Inline: stored.Body}}}
	}
	if metadataErr != nil {
		e.Progress = Progress{}
	}
	e.Added = cmp.Or(e.originalAdded, stored.Added)
	if err := cmp.Or(bodyErr, metadataErr); err != nil {
		e.markDamaged(err)
	} else if e.Envelope.Damage != "" {
		e.DecodeError = errors.New(e.Envelope.Damage)
	}
}

func decodeEntries(stored []queues.Entry) []Entry {
	entries := make([]Entry, len(stored))
	for i := range stored {
		entries[i].load(&stored[i])
	}
	return entries
}

// toItem encodes the entry for a commit.
func (e *Entry) toItem() queues.Item {
	item := queues.Item{
		ID: e.ID, Queue: e.toQueue(), NotBefore: ceilMillisecond(e.NotBefore), AttachedBytes: e.attachedBytes,
		Body:     fillChecksum(e.ID[:], e.encode(checksumHeaderSize)),
		Metadata: addMetadataChecksum(e.ID, e.Progress.encode()),
	}
	switch e.Kind {
	case QueueWork:
		item.Key = e.Envelope.OrderKey
		item.Priority = uint8(e.Envelope.Priority)
	case QueuePending, QueueReturned, QueueWaiters, QueueTaken:
		item.Key = encodeNotifyKey(e.Envelope.NotifyKey)
	case QueueMaintenance:
		item.Key = e.Envelope.OrderKey
	}
	return item
}

// ceilMillisecond rounds t up, so that the store's truncation to milliseconds cannot make an entry due early.
func ceilMillisecond(t time.Time) time.Time {
	if t.IsZero() {
		return t
	}
	return t.Add(time.Millisecond - 1).Truncate(time.Millisecond)
}
