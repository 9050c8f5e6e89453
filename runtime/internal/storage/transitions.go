package storage

import (
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// clockSkewMargin delays an expiry timer until every node's clock agrees that it is due.
	clockSkewMargin = 100 * time.Millisecond
	// maxFalloutBytes is the length to which a rejected document is truncated.
	maxFalloutBytes = 64 << 10
	// maxLogAttachedBytes caps what one entry's payloads count toward a log's size, so that a very large entry is not trimmed immediately.
	maxLogAttachedBytes = 64 << 20
)

// EnqueueMessage adds a new message to the work queue of channel. It becomes claimable at now plus delay.
func (b *Batch) EnqueueMessage(id ID, channel string, envelope *Envelope, now time.Time, delay time.Duration) {
	entry := *NewUnstoredEntry(id, channel, envelope, now)
	b.chunkInputIfLarge(&entry)
	entry.attachedBytes = entry.Envelope.Document.ChunkedBytes
	if uploadPrefix := envelope.Document.Prefix; uploadPrefix != "" {
		b.commit.Persists = append(b.commit.Persists, uploadPrefix)
	}
	if delay > 0 {
		entry.NotBefore = now.Add(delay)
	}
	b.putEntry(&entry)
	if !envelope.Expires.IsZero() {
		b.putEntry(&Entry{ID: id.CompanionID(), QueueRef: RequestExpiryTimers, Created: now, NotBefore: envelope.Expires.Add(clockSkewMargin)})
	}
}

// RejectMessage adds a message that failed validation to the fallout queue of channel, with its document truncated.
func (b *Batch) RejectMessage(id ID, channel string, envelope Envelope, reason string, now time.Time) {
	if document := envelope.Document.Inline; len(document) > maxFalloutBytes {
		envelope.Document.Inline, envelope.InputSize = document[:maxFalloutBytes], int64(len(document))
	}
	outcome := Outcome{Edges: abi.Edges{abi.EdgeFail}, Error: reason}
	entry := Entry{ID: id, QueueRef: QueueFallout.Of(channel), Created: now, Envelope: envelope, Outcome: outcome}
	b.putEntry(&entry)
}

// FinishMessage moves entry to the queue for outcome. A success keeps only the start of the message's input.
func (b *Batch) FinishMessage(entry *Entry, outcome *Outcome, attemptCount int, now time.Time) {
	input := &entry.Envelope
	finished := &Entry{
		ID: entry.ID, Created: entry.Created, Attempts: attemptCount, Outcome: *outcome,
		ExecutionHistory: b.recordChildren(entry),
		Envelope: Envelope{
			ParentID: input.ParentID, IsRouted: input.IsRouted, NotifyConfig: input.NotifyConfig, NotifyKey: input.NotifyKey,
			IsRequest: input.IsRequest, ListenDeadline: input.ListenDeadline,
		},
	}
	// A parent that gets the whole outcome needs no unread copy.
	if isPassed := b.addRequestResult(entry, outcome, now); isPassed && !input.Expires.IsZero() {
		b.RemoveEntry(entry.ID.CompanionID())
	} else if !isPassed && input.IsRequest {
		b.addUnreadOutcome(entry, *finished)
	}
	if input.IsRequest || entry.Kind == QueueDeferred {
		// A reply takes precedence over any other outcome.
		if outcome.ReplyDigest == "" {
			b.ExpectNoReply(entry.ID)
		} else {
			b.DeleteRecord(ReplyKey(entry.ID))
		}
	}
	finished.Envelope.retainSearchFields(input)
	finished.Outcome.Document = b.chunkIfLarge(entry.ID, outputPrefix, outcome.Document)
	switch {
	case outcome.Edges[0] == abi.EdgeCancelled:
		finished.QueueRef = QueueCancelled.Of(entry.Channel)
		finished.Envelope, finished.Progress.HasInput = *input, true
		// entry was read without a lease, so the message may have attachments that it does not list.
		// If it keeps any attachment, those are instead deleted with the entry.
		if finished.ExecutionHistory.getAttachedBytes() == 0 && input.Document.Prefix == "" {
			b.DeletePrefix(entry.ID.AttachmentPrefix())
		}
	case !outcome.IsSuccess():
		finished.QueueRef = QueueFailure.Of(entry.Channel)
		finished.Envelope = *input
		finished.Progress = entry.Progress.getResumeState()
	case outcome.ResultsFile.ChunkedBytes > 0:
		// The other records have been processed, so the input of a redrive is only the rejected ones.
		finished.QueueRef = QueueFailure.Of(entry.Channel)
		finished.Envelope = *input
		finished.Envelope.Document, finished.Envelope.InputPrefix = outcome.ResultsFile, input.GetInputPrefix()
		finished.Envelope.ContentType = ResultsFileContentType
	default:
		finished.QueueRef = QueueSuccess.Of(entry.Channel)
	}
	finished.Envelope.AwaitingChannel = "" // The parent's result is final, even if the request is redriven.
	b.transferAttachments(entry, finished)
	b.removeLimitWaiter(entry)
	items := &b.commit.Puts
	if entry.IsUnstored {
		b.putTaggedEntry(finished, input)
	} else {
		items = &b.commit.Moves
		b.moveEntry(finished)
		b.MarkDraining()
	}
	b.finished = append(b.finished, finishedMessage{&(*items)[len(*items)-1], now})
}

// addUnreadOutcome stores unread, a copy of the outcome of request, in QueueUnread, which retains it longer than QueueSuccess.
func (b *Batch) addUnreadOutcome(request *Entry, unread Entry) {
	unread.ID = request.ID.CompanionID()
	unread.QueueRef = QueueUnread.Of(request.Channel)
	// The companion id may be in use by the request's expiry timer or by its previous outcome.
	if !request.Envelope.Expires.IsZero() || request.Kind == QueueFailure {
		b.RemoveEntry(unread.ID)
	}
	unread.Outcome.Document = b.chunkIfLarge(unread.ID, outputPrefix, unread.Outcome.Document)
	unread.attachedBytes = min(unread.Outcome.Document.ChunkedBytes, maxLogAttachedBytes)
	b.putEntry(&unread)
}

// HasSuccessOutcome reports whether the first message that the batch finishes goes to QueueSuccess.
func (b *Batch) HasSuccessOutcome() bool {
	return len(b.finished) > 0 && parseQueueName(b.finished[0].Queue.Name).Kind == QueueSuccess
}

// DeferMessage moves entry to QueueDeferred, which frees its ordering key, until it gets a reply or replyDeadline passes.
// The entry keeps the registers of runOutcome, the outcome of the run that deferred it.
func (b *Batch) DeferMessage(entry *Entry, runOutcome *Outcome, replyDeadline time.Time) {
	deferred := *entry
	deferred.QueueRef = QueueDeferred.Of(entry.Channel)
	deferred.NotBefore = replyDeadline
	deferred.Envelope.Expires = replyDeadline
	deferred.Outcome = Outcome{ReturnedRegisters: runOutcome.ReturnedRegisters, ModuleVersion: runOutcome.ModuleVersion, LeaseToken: runOutcome.LeaseToken}
	deferred.Progress.ExecutionHistory = b.recordChildren(entry)
	deferred.attachedBytes += deferred.GetHistory().getAttachedBytes() - entry.GetHistory().getAttachedBytes()
	b.withdrawOperations(entry, true)
	b.moveEntry(&deferred)
	b.MarkDraining()
}

// RedriveMessage moves a failed message to the tail of its work queue, and resets its attempt count.
// The message resumes from its checkpoint, unless restart is true.
func (b *Batch) RedriveMessage(entry *Entry, restart bool) {
	redriven := Entry{ID: entry.ID, QueueRef: QueueWork.Of(entry.Channel), Created: entry.Created, Envelope: entry.Envelope}
	redriven.Envelope.HopCount = 0
	redriven.Envelope.Expires = time.Time{}
	if restart {
		redriven.Envelope.RestartCount++
	} else if checkpoint := entry.Progress.Checkpoint; checkpoint == nil || !checkpoint.RestartsOnRedrive {
		redriven.Progress = entry.Progress.getResumeState()
	}
	redriven.Progress.Accepted = b.retainAcceptedRecords(entry)
	failedAttempt := model.Attempt{Ended: entry.Added.UTC(), Error: truncate.Text(entry.Outcome.Error, MaxAttemptErrorBytes), Edit: entry.edit}
	redriven.Progress.ExecutionHistory = entry.ExecutionHistory.Concat(ExecutionHistory{Attempts: []model.Attempt{failedAttempt}})
	b.transferAttachments(entry, &redriven)
	if entry.Envelope.IsRequest {
		b.RemoveEntry(entry.ID.CompanionID())
	}
	b.moveEntry(&redriven)
	b.MarkDraining()
}

// DiscardEntry deletes entry with its attachments, waiter, pin and expiry timer, and wakes whatever waits for it.
func (b *Batch) DiscardEntry(entry *Entry) {
	b.RemoveEntry(entry.ID)
	if slices.Contains(depthQueueKinds, entry.Kind) {
		b.DeletePrefix(entry.ID.AttachmentPrefix())
		b.withdrawOperations(entry, false)
		b.deleteJournal(entry)
		b.removeLimitWaiter(entry)
	}
	if envelope := &entry.Envelope; envelope.IsAwaited || envelope.AwaitingChannel != "" {
		b.addRequestResult(entry, &Outcome{Edges: abi.Edges{abi.EdgeNotFound}, Error: "the request " + entry.ID.String() + " was deleted"}, entry.Created)
	}
	if (entry.Kind == QueuePending || entry.Kind == QueueReturned) && !entry.Envelope.Expires.IsZero() {
		b.RemoveEntry(entry.ID.CompanionID())
	}
	if !entry.IsFinished() {
		b.SignalSubscribers(entry.ID)
	}
}

// transferAttachments handles a move that replaces before with after. It withdraws what before waits for,
// deletes the payloads and the journal that after does not refer to, and sets after.attachedBytes.
func (b *Batch) transferAttachments(before, after *Entry) {
	retained := after.listChunkedPayloads()
	for _, payload := range before.listChunkedPayloads() {
		if !slices.ContainsFunc(retained, payload.hasSamePrefix) {
			b.DeletePrefix(payload.Prefix)
		}
	}
	for _, payload := range retained {
		after.attachedBytes += payload.ChunkedBytes
	}
	after.attachedBytes += after.GetHistory().getAttachedBytes()
	if after.Kind == QueueSuccess || after.Kind == QueueCancelled {
		after.attachedBytes = min(after.attachedBytes, maxLogAttachedBytes)
	}
	b.withdrawOperations(before, after.Progress.Checkpoint != nil)
	if after.Progress.Checkpoint == nil {
		b.deleteJournal(before)
	}
}

// listChunkedPayloads returns the chunked payloads that the entry refers to, without duplicates.
func (e *Entry) listChunkedPayloads() (payloads []Payload) {
	add := func(payload *Payload) {
		if payload.Prefix != "" && !slices.ContainsFunc(payloads, payload.hasSamePrefix) {
			payloads = append(payloads, *payload)
		}
	}
	add(&e.Envelope.Document)
	add(&e.Outcome.Document)
	add(&e.Outcome.ResultsFile)
	if file := e.Progress.File; file != nil {
		add(&file.Output)
		add(&file.ResultsFile)
	}
	if accepted := e.Progress.Accepted; accepted != nil {
		add(&accepted.Output)
	}
	return payloads
}
