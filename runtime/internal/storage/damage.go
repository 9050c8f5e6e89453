package storage

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/queues"
)

// verifyEntry returns the body and the metadata without their checksums, and an error for each that is damaged.
func verifyEntry(stored *queues.Entry) (body, metadata []byte, bodyErr, metadataErr error) {
	body, bodyErr = verifyChecksum(stored.ID[:], stored.Body)
	metadata, metadataErr = verifyChecksum(stored.ID[:], stored.Metadata)
	return body, metadata, bodyErr, metadataErr
}

// markDamaged records cause in the entry. Envelope.Damage is stored when
// the entry is moved, so that a redrive never runs the damaged bytes.
func (e *Entry) markDamaged(cause error) {
	e.DecodeError = cause
	e.Envelope.Damage = cause.Error()
	if e.IsFinished() {
		e.Outcome = *NewUnreadableOutcome(cause)
	}
}

// NewUnreadableOutcome returns the failure outcome of a message whose stored data is damaged.
func NewUnreadableOutcome(cause error) *Outcome {
	return &Outcome{Edges: abi.Edges{abi.EdgeFail}, Error: fmt.Sprintf("the message cannot be read: %v", cause)}
}

// MoveToFallout moves a damaged entry that is not a message, such as a notification, to the tenant's fallout queue.
func (s *TenantStore) MoveToFallout(ctx context.Context, entry *Entry) error {
	s.Logger.Error("a stored entry is damaged, and is moved to the tenant's fallout",
		"tenant", s.tenant, "queue", entry.toQueue().Name, "id", entry.ID.String(), "error", entry.DecodeError)
	moved := Entry{ID: entry.ID, QueueRef: QueueFallout.Of(""), body: entry.body}
	moved.Outcome = *NewUnreadableOutcome(entry.DecodeError)
	var batch Batch
	batch.ExpectOwnership(entry)
	batch.moveEntry(&moved)
	batch.MarkDraining()
	if err := s.Commit(ctx, &batch); !IsConflict(err) {
		return err
	}
	return nil
}

// RepairPayload rewrites each chunk of payload that is damaged or missing, using data, the whole content of payload.
func (s *TenantStore) RepairPayload(ctx context.Context, payload Payload, data []byte) error {
	chunks := (&Payload{Prefix: payload.Prefix}).appendChunks(nil, data)
	for index, chunk := range chunks {
		_, err := s.readChunks(ctx, payload, int64(index), 1)
		if IsDamaged(err) || errors.Is(err, ErrPayloadDeleted) {
			var batch Batch
			batch.SetRecord(chunk.Key, chunk.Value, time.Time{})
			err = s.Commit(ctx, &batch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
