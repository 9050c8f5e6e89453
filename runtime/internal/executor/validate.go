package executor

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/model"
)

// NewSender returns the sender for messages that principal submits from outside any run.
func (e *Executor) NewSender(ctx context.Context, principal string) messaging.Sender {
	return messaging.Sender{Principal: principal, TraceContext: encodeTraceContext(ctx), Validator: e}
}

// Validate implements messaging.Validator.
func (e *Executor) Validate(ctx context.Context, origin messaging.Origin, channel *catalog.Channel, message model.Message) error {
	return e.NewRun(ctx, channel, RunMetadata{Origin: origin, Attempt: 1}).validate(message)
}

// Validate implements messaging.Validator for the messages that the run sends. The run holds no slot during validation.
func (r *Run) Validate(_ context.Context, _ messaging.Origin, channel *catalog.Channel, message model.Message) error {
	r.lock()
	defer r.unlock()
	return r.validateNested(channel, message)
}

func (r *Run) validateNested(channel *catalog.Channel, message model.Message) error {
	nested, err := r.newNestedRun(channel)
	if err != nil {
		return err
	}
	return nested.validate(message)
}

// validate checks message against the channel's schema and validate step, and closes the run.
func (r *Run) validate(message model.Message) error {
	defer r.Close()
	if schema := r.channel.Schema; schema != nil {
		var err error
		r.runUnlocked(func() {
			err = r.Schemas.Validate(r.callerCtx, schema, r.channel.Name, message.Document, r.channel.Settings.Timeout)
		})
		if err != nil {
			return err
		}
	}
	if !r.channel.HasStep(abi.StepValidate) {
		return nil
	}
	r.isValidating = true
	result := r.RunStep(abi.StepValidate, newInput(message))
	if r.parent == nil {
		err := r.finishCall(&result)
		if next := r.restartAfterConflict(err); next != nil {
			r.Close()
			return next.validate(message)
		}
		if err != nil {
			return err
		}
	}
	switch {
	case result.Status == abi.StatusOK:
		return nil
	case errors.Is(result.Err, ErrShutdown):
		return model.ErrClosed.Errorf("%w", result.Err)
	case result.Status == abi.StatusCancelled:
		return cmp.Or(r.callerCtx.Err(), result.Err)
	case result.Status == abi.StatusRetry || r.task.Host == nil:
		return model.ErrBusy.Errorf("the channel %q could not validate the message now: %s", r.channel.Name, result.ErrorDetail())
	case r.hasReadReplacedSecret && result.Status == abi.StatusFailed:
		// A signature made with the erased value cannot be verified again, so the result at acceptance stands.
		return nil
	default:
		return model.ErrInvalidDocument.Errorf("the channel %q rejected the message: %s", r.channel.Name, result.ErrorDetail())
	}
}

// ValidateStored validates a message that was accepted earlier. The guest's clock starts at
// metadata.Created, so that a check of a signed timestamp does not depend on the time spent in the queue.
func (e *Executor) ValidateStored(ctx context.Context, metadata RunMetadata, channel *catalog.Channel, message model.Message) error {
	metadata = RunMetadata{Origin: metadata.Origin, ID: metadata.ID, NotificationKey: metadata.NotificationKey, Created: metadata.Created, Attempt: 1, WasValidated: metadata.WasValidated}
	return e.NewRun(ctx, channel, metadata).validate(message)
}
