// Package messaging is the sender's side of a tenant's queues. Producer validates, deduplicates and routes
// messages and enforces maxDepth, Outcomes reads their statuses, and Requester implements request and reply.
package messaging

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/processor/records"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Producer enqueues one tenant's messages.
type Producer struct {
	Store   *storage.TenantStore
	Catalog *catalog.Catalog
	Limits  model.Limits
	// ShutdownCtx ends every waitForRoom when it is cancelled.
	ShutdownCtx context.Context

	depths depthCache
}

// Origin identifies where a message comes from.
type Origin struct {
	Principal string
	// ParentID is the message whose run sends this one, and HopCount is the length of that chain of messages.
	ParentID storage.ID
	HopCount int
	// TraceContext is the sender's encoded trace context, or empty.
	TraceContext string
}

// Validator checks a message against a channel's schema and validate step. It returns ErrInvalidDocument for an invalid message.
type Validator interface {
	Validate(ctx context.Context, origin Origin, channel *catalog.Channel, message model.Message) error
}

// Speculator may complete a request before it is stored.
type Speculator interface {
	// RunSpeculatively returns the batch that stores entry with its outcome, or nil if the request must be enqueued.
	RunSpeculatively(ctx context.Context, entry *storage.Entry, options model.RequestOptions) *storage.Batch
}

// Sender is the origin of submitted messages, and the components that run code on its behalf.
type Sender struct {
	Origin
	Validator Validator
	// Speculator, unless nil, is offered each synchronous request before it is enqueued.
	Speculator Speculator
}

// Submit stores all of submissions or none, and sets their IDs. If idempotencyKey was used before, it sets the original IDs.
func (p *Producer) Submit(ctx context.Context, sender Sender, idempotencyKey string, submissions []Submission) error {
	if err := p.checkBatchLimits(idempotencyKey, submissions); err != nil {
		return err
	}
	idempotency := newSubmitIdempotencyRecord(idempotencyKey, submissions)
	var batch storage.Batch
	for i := range submissions {
		s := &submissions[i]
		if err := p.validateSubmission(ctx, sender, s); err != nil {
			// A duplicate still succeeds if the channel's settings have changed since the original was accepted.
			if originalIDs, err := idempotency.LoadResult(ctx, p.Store); originalIDs != "" {
				return assignIDs(submissions, originalIDs)
			} else if storage.IsOutage(err) {
				return err
			}
			return addIndexToError(i, submissions, p.recordRejection(ctx, sender.Origin, s, err))
		}
		if completed := p.offerToSpeculator(ctx, sender, s); completed != nil {
			batch.Append(completed)
		} else {
			p.stageEnqueue(&batch, sender.Origin, s)
		}
	}
	batch.EnforceQuota()
	waitTimeout, err := addDepthGuards(&batch, submissions)
	if err != nil {
		return err
	}
	if idempotencyKey != "" {
		idempotency.StageResult(&batch, encodeIDs(submissions), p.Store.Now())
	}
	return p.retryWhileFull(ctx, waitTimeout, func() error {
		originalIDs, err := idempotency.Commit(ctx, p.Store, &batch)
		if full, ok := errors.AsType[*storage.QueueFullError](err); ok {
			return newQueueFullError(full.Channel)
		}
		if originalIDs != "" {
			return assignIDs(submissions, originalIDs)
		}
		return err
	})
}

// checkBatchLimits checks the number and total size of submissions, and the syntax of idempotencyKey.
func (p *Producer) checkBatchLimits(idempotencyKey string, submissions []Submission) error {
	if len(submissions) > p.Limits.Effects {
		return model.ErrTooLarge.Errorf("a batch of %d messages exceeds the effects limit of %d: send fewer, or raise the limit", len(submissions), p.Limits.Effects)
	}
	if len(submissions) > 1 {
		var totalBytes int64
		for i := range submissions {
			totalBytes += int64(len(submissions[i].Message.Document) + submissions[i].Message.Registers.Size())
		}
		if err := model.CheckSize("effect bytes", totalBytes, p.Limits.EffectBytes); err != nil {
			return err
		}
	}
	return model.CheckKey("idempotency key", idempotencyKey)
}

// addIndexToError prefixes err with the index of the rejected submission, if there are several.
func addIndexToError(index int, submissions []Submission, err error) error {
	coded, ok := errors.AsType[*model.Error](err)
	if len(submissions) == 1 || !ok {
		return err
	}
	return &model.Error{Code: coded.Code, FalloutID: coded.FalloutID, Cause: fmt.Errorf("messages[%d]: %w; none was emitted", index, coded.Cause)}
}

// encodeIDs concatenates the binary IDs of submissions.
func encodeIDs(submissions []Submission) string {
	ids := make([]byte, 0, len(submissions)*len(storage.ID{}))
	for i := range submissions {
		ids = append(ids, submissions[i].ID[:]...)
	}
	return string(ids)
}

// assignIDs sets the IDs of submissions from a result of encodeIDs.
func assignIDs(submissions []Submission, encoded string) error {
	if len(encoded) != len(submissions)*len(storage.ID{}) {
		return errors.New("the stored idempotency record is malformed")
	}
	for i := range submissions {
		encoded = encoded[copy(submissions[i].ID[:], encoded):]
	}
	return nil
}

// StageMessage validates s and adds it to effects, the uncommitted writes of a processor's run.
// maxDepth is checked now and not at the commit, so that a cycle of full channels cannot deadlock.
func (p *Producer) StageMessage(ctx context.Context, effects *storage.Batch, sender Sender, s *Submission) error {
	if err := p.validateSubmission(ctx, sender, s); err != nil {
		return p.recordRejection(ctx, sender.Origin, s, err)
	}
	if s.Options.Delay > 0 {
		sender.HopCount = 0
	}
	if err := CheckHops(sender.HopCount); err != nil {
		return err
	}
	err := p.retryWhileFull(ctx, s.Options.WaitForRoom, func() error {
		return cmp.Or(p.Store.ReserveQuota(ctx, 1, len(s.Message.Document)), p.reserveCapacity(ctx, s.Channel, s.target.Settings.MaxDepth))
	})
	if err != nil {
		return err
	}
	if completed := p.offerToSpeculator(ctx, sender, s); completed != nil {
		effects.AddCompletedChild(completed)
	} else {
		p.stageEnqueue(effects, sender.Origin, s)
	}
	return nil
}

// maxHops limits the length of a chain of messages, which ends an infinite cycle.
const maxHops = 64

// CheckHops returns an error if hopCount exceeds the limit on a chain of messages.
func CheckHops(hopCount int) error {
	if hopCount > maxHops {
		return model.ErrInvalid.Errorf("the next message would be more than %d hops from its start, which looks like a cycle: break it, or emit with a delay", maxHops)
	}
	return nil
}

// validateSubmission sets s.target, and checks s against the limits and the target's validation rules.
func (p *Producer) validateSubmission(ctx context.Context, sender Sender, s *Submission) (err error) {
	s.target, err = p.Catalog.Lookup(ctx, s.Channel)
	if err != nil {
		return err
	}
	message := s.Message
	if model.ReadsRecords(s.target.Settings.Processor) {
		if err := model.CheckSize("record file", int64(len(message.Document)), p.Limits.RecordFile); err != nil {
			return err
		}
		if err := records.CheckContentType(message.ContentType); err != nil {
			return model.ErrInvalid.Errorf("%w", err)
		}
		message.Document = nil // The document limit does not apply to a record file.
	}
	if err := cmp.Or(s.Options.Check(), message.Check(p.Limits)); err != nil || s.target.ValidationHash == 0 {
		return err
	}
	return sender.Validator.Validate(ctx, sender.Origin, s.target, s.Message)
}

// offerToSpeculator returns the batch that stores s with its outcome, or nil if s must be enqueued.
func (p *Producer) offerToSpeculator(ctx context.Context, sender Sender, s *Submission) *storage.Batch {
	if (!s.HasSyncCaller && !s.CanRunEarly) || sender.Speculator == nil {
		return nil
	}
	now := p.Store.Now()
	envelope := s.newAcceptedEnvelope(sender.Origin, now)
	return sender.Speculator.RunSpeculatively(ctx, storage.NewUnstoredEntry(s.ID, s.Channel, &envelope, now), s.Options)
}

// stageEnqueue adds the validated s to batch, and generates its ID if it has none.
func (p *Producer) stageEnqueue(batch *storage.Batch, origin Origin, s *Submission) {
	if s.ID.IsZero() {
		s.ID = storage.NewID()
	}
	now := p.Store.Now()
	envelope := s.newAcceptedEnvelope(origin, now)
	batch.EnqueueMessage(s.ID, s.Channel, &envelope, now, s.Options.Delay)
}
