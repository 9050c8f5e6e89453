package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// maxInlineResultBytes is the size up to which a request's document is copied to its parent's result record.
const maxInlineResultBytes = 64 << 10

// requestResult is the outcome of a synchronous request, for the queued message that waits for it.
// It is written only while that parent is in its work queue, since nothing else would delete it.
type requestResult struct {
	parentID, requestID ID
	parentQueue         QueueRef
	content             *body
}

// addRequestResult passes outcome to the parent of request, if that waits for it. It reports whether the parent gets the whole outcome.
func (b *Batch) addRequestResult(request *Entry, outcome *Outcome, now time.Time) (isComplete bool) {
	envelope := &request.Envelope
	if envelope.IsAwaited {
		b.WakeMessage(envelope.ParentID)
	}
	if envelope.AwaitingChannel == "" || now.After(envelope.AwaitDeadline) {
		return false
	}
	content := &body{Created: now, Outcome: Outcome{
		Edges: outcome.Edges, Document: outcome.Document, ContentType: outcome.ContentType, ReturnedRegisters: outcome.ReturnedRegisters, Error: outcome.Error,
	}}
	isComplete = outcome.Document.ChunkedBytes == 0 && len(outcome.Document.Inline) <= maxInlineResultBytes
	if !isComplete {
		content.Outcome.Document = Payload{Prefix: request.ID.AttachmentPrefix() + outputPrefix, ChunkedBytes: outcome.Document.Size()}
	}
	b.requestResults = append(b.requestResults, requestResult{envelope.ParentID, request.ID, QueueWork.Of(envelope.AwaitingChannel), content})
	return isComplete
}

// stageRequestResult adds result to the batch's guards and writes.
func (b *Batch) stageRequestResult(result requestResult) {
	if !slices.Contains(b.commit.Removes, result.parentID) {
		b.ExpectInQueue(result.parentID, result.parentQueue)
		b.setOperationResult(result.parentID, formatResultKey(result.parentID, result.requestID), result.content)
	}
}

// filterAwaitedResults returns those of results whose parent is still in its work queue.
func (s *TenantStore) filterAwaitedResults(ctx context.Context, results []requestResult) (awaited []requestResult, err error) {
	for _, result := range results {
		parent, err := s.FindEntry(ctx, result.parentID)
		if err != nil && !errors.Is(err, model.ErrNotFound) {
			return nil, err
		}
		if err == nil && parent.QueueRef == result.parentQueue {
			awaited = append(awaited, result)
		}
	}
	return awaited, nil
}

// AddCancelTask makes a worker cancel the request requestID, unless it has finished by then.
func (b *Batch) AddCancelTask(requestID ID, now time.Time) {
	b.putEntry(&Entry{ID: NewID(), QueueRef: CancelTasks, Created: now, Envelope: Envelope{ParentID: requestID}})
	b.MarkDraining()
}

// GetCancelTarget returns the request that an entry in CancelTasks is for.
func (e *Entry) GetCancelTarget() ID { return e.Envelope.ParentID }
