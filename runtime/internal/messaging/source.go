package messaging

import (
	"context"
	"errors"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// MeasureCapacity returns how many more messages the channel may hold. It returns ErrQueueFull if the channel is paused, or is measured to be full.
// If estimate is enough for the largest commit, it is returned with no measurement, since the commit checks the depth again.
func (p *Producer) MeasureCapacity(ctx context.Context, name string, estimate int64) (int64, error) {
	channel, err := p.Catalog.Lookup(ctx, name)
	if err != nil {
		return 0, err
	}
	if channel.Paused {
		return 0, model.ErrQueueFull.Errorf("the channel %q is paused: resume it", name)
	}
	if estimate >= int64(p.Limits.Effects) {
		return estimate, nil
	}
	depth, err := p.Store.MeasureDepth(ctx, name)
	if err == nil && depth >= channel.Settings.MaxDepth {
		err = newQueueFullError(name)
	}
	return channel.Settings.MaxDepth - depth, err
}

// SubmitFromSource commits submissions, whose IDs must be set, together with the source's position, which addPosition adds to their batch.
// rejections has an element for each submission. A source has no caller to return an invalid message to, so
// that gets its error in rejections, and every submission with such an error becomes a failure of its channel.
func (p *Producer) SubmitFromSource(ctx context.Context, sender Sender, submissions []Submission, rejections []error, addPosition func(*storage.Batch) error) error {
	batch := new(storage.Batch)
	for i := range submissions {
		s := &submissions[i]
		var err error
		if rejections[i] != nil {
			s.target, err = p.Catalog.Lookup(ctx, s.Channel)
		} else if err = p.validateSubmission(ctx, sender, s); isInvalidMessage(err) && ctx.Err() == nil {
			rejections[i], err = err, nil
		}
		switch {
		case err != nil:
			return err
		case rejections[i] != nil:
			p.stageFailure(batch, sender.Origin, s, rejections[i])
		default:
			p.stageEnqueue(batch, sender.Origin, s)
		}
	}
	batch.EnforceQuota()
	if _, err := addDepthGuards(batch, submissions); err != nil {
		return newQueueFullError(submissions[0].Channel) // maxDepth was lowered after MeasureCapacity.
	}
	if err := addPosition(batch); err != nil {
		return err
	}
	err := p.Store.Commit(ctx, batch)
	if full, ok := errors.AsType[*storage.QueueFullError](err); ok {
		return newQueueFullError(full.Channel)
	}
	return err
}

func isInvalidMessage(err error) bool {
	code := model.CodeOf(err)
	return code == model.ErrInvalid || code == model.ErrInvalidDocument || code == model.ErrTooLarge
}

// stageFailure adds s to batch as a failure. It is validated again if it is redriven.
func (p *Producer) stageFailure(batch *storage.Batch, origin Origin, s *Submission, cause error) {
	now := p.Store.Now()
	envelope := s.newAcceptedEnvelope(origin, now)
	envelope.ValidatedRules, envelope.IsRequest = 0, false
	if (model.Message{ContentType: envelope.ContentType, Registers: envelope.Registers}).Check(p.Limits) != nil {
		envelope.ContentType, envelope.Registers = truncate.Text(envelope.ContentType, abi.MaxNameBytes), sanitizeRegisters(envelope.Registers)
	}
	batch.AddFailure(s.ID, s.Channel, envelope, truncate.Text(cause.Error(), truncate.MaxErrorBytes), now)
}
