package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// buildInput returns entry as the input of a run.
func (c *Completer) buildInput(ctx context.Context, entry *storage.Entry) executor.Input {
	envelope := &entry.Envelope
	input := executor.Input{
		Document:    processor.Document{Bytes: envelope.Document.Inline, Stored: c.Store.OpenPayload(ctx, envelope.Document)},
		ContentType: envelope.ContentType,
		Registers:   envelope.Registers,
	}
	if entry.Progress.File != nil {
		input.Position = entry.Progress.File.Position
	}
	return input
}

// checkRunnable reports whether m may run. If it returns false and no error, it has filled m.batch.
func (c *Completer) checkRunnable(ctx context.Context, m *claimedMessage) (isRunnable bool, err error) {
	entry := m.entry
	switch expires := entry.Envelope.Expires; {
	case entry.DecodeError != nil:
		return false, c.failUnreadable(ctx, m, entry.DecodeError)
	case entry.Kind == storage.QueueDeferred:
		return false, c.completeDeferred(ctx, m)
	case !entry.Progress.ExternalClaimTime.IsZero():
		return false, c.failAbandoned(ctx, m)
	case !expires.IsZero() && !entry.IsStarted() && c.Store.Now().After(expires):
		return false, c.failMessage(ctx, m, abi.EdgeCancelled, requestExpiredReason)
	case entry.Progress.File != nil && !model.ReadsRecords(m.channel.Settings.Processor):
		return false, c.failMessage(ctx, m, abi.EdgeFail, "the file was partly read when the channel's processor was changed: change it back and redrive, or redrive with restart")
	case !entry.Progress.RetryTime.IsZero() && entry.Progress.RetryTime.After(c.Store.Now()):
		m.releaseAt(entry.Progress.RetryTime)
		return false, nil
	case entry.Progress.Checkpoint != nil:
		return c.selectCheckpointVersion(ctx, m)
	case m.channel.ValidationHash == 0 || m.channel.ValidationHash == entry.Envelope.ValidatedRules:
		return true, nil
	default:
		return c.revalidateMessage(ctx, m)
	}
}

// revalidateMessage is checkRunnable for a message that has not passed its channel's current validation rules.
func (c *Completer) revalidateMessage(ctx context.Context, m *claimedMessage) (isRunnable bool, err error) {
	envelope := &m.entry.Envelope
	document, err := c.Store.LoadPayload(ctx, envelope.Document)
	if err == nil {
		metadata := m.buildRunMetadata()
		metadata.WasValidated = envelope.ValidatedRules != 0
		err = c.Executor.ValidateStored(ctx, metadata, m.channel, envelope.ToMessage(document))
	}
	switch {
	case errors.Is(err, model.ErrInvalidDocument), errors.Is(err, storage.ErrPayloadDeleted):
		return false, c.failMessage(ctx, m, abi.EdgeFail, err.Error())
	case storage.IsDamaged(err):
		return false, c.failUnreadable(ctx, m, err)
	case errors.Is(err, model.ErrBusy):
		return false, c.completeAttempt(ctx, m, executor.NewFailedResult(err))
	default:
		return err == nil, err
	}
}

// selectCheckpointVersion is checkRunnable for a message with a checkpoint. It sets m.channel to the version that the message started on.
func (c *Completer) selectCheckpointVersion(ctx context.Context, m *claimedMessage) (isRunnable bool, err error) {
	pinnedChannel, err := c.Catalog.GetChannelAtCheckpoint(ctx, m.channel, m.entry.Progress.Checkpoint)
	switch {
	case storage.IsOutage(err):
		return false, err
	case err != nil:
		return false, c.failMessage(ctx, m, abi.EdgeFail, err.Error())
	case m.channel.IsExternal():
		return false, c.failMessage(ctx, m, abi.EdgeFail, "the message began on a module, and the channel is now external: redrive it with restart")
	}
	m.channel = pinnedChannel
	return true, nil
}

// failAbandoned fails a message that its external worker has not finished. It is not
// retried: the worker's side effects cannot be rolled back, so an operator must decide.
func (c *Completer) failAbandoned(ctx context.Context, m *claimedMessage) error {
	const remedy = ", and may have done part of the job: check, then redrive or purge the message"
	settings := &m.channel.Settings
	if c.Store.Now().Before(m.getExternalDeadline()) {
		return c.failMessage(ctx, m, abi.EdgeFail, fmt.Sprintf("the external worker went silent for longer than its lease of %s"+remedy, settings.Lease))
	}
	return c.failMessage(ctx, m, abi.EdgeTimeout, fmt.Sprintf("the external worker did not finish within the timeout of %s"+remedy, settings.Timeout))
}
