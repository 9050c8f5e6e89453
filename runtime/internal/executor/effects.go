package executor

import (
	"fmt"

	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
)

func (r *Run) emitMessage(request processor.Request) (answer processor.Answer, err error) {
	submission := &messaging.Submission{Channel: request.Name}
	if submission.Message, err = parseMessage(request, submission.Options.EmitOptions.Set); err != nil {
		return r.rejectOperation(err)
	}
	return r.stageMessage(submission, r.getEffects)
}

// stageMessage adds submission to the batch that getBatch returns. It releases the run's slot if that may block, for validation, queue capacity or a speculative run.
func (r *Run) stageMessage(submission *messaging.Submission, getBatch func() *storage.Batch) (answer processor.Answer, err error) {
	if err := r.chargeEffect(len(submission.Message.Document) + submission.Message.Registers.Size()); err != nil {
		return answer, err
	}
	var stageErr error
	batch, sender, isShared := getBatch(), r.newSender(), r.root.shared != nil
	if isShared {
		batch = new(storage.Batch) // Other goroutines may change the run's effects meanwhile.
	}
	stage := func() { stageErr = r.Producer.StageMessage(r.getLazyContext(), batch, sender, submission) }
	if target := r.Catalog.GetChannel(submission.Channel); target != nil && target.ValidationHash == 0 && submission.Options.WaitForRoom == 0 && !submission.CanRunEarly {
		r.runUnlocked(stage)
	} else {
		err = r.blockWithoutSlot(stage)
	}
	if isShared {
		getBatch().Append(batch)
	}
	if stageErr != nil {
		return r.rejectOperation(stageErr)
	}
	answer.ID = submission.ID.String()
	return answer, err
}

func (r *Run) newSender() messaging.Sender {
	return messaging.Sender{Origin: r.buildOrigin(), Validator: r, Speculator: r.root.metadata.Speculator}
}

// buildOrigin returns the origin of the messages and notifications that this run sends.
func (r *Run) buildOrigin() messaging.Origin {
	metadata := &r.root.metadata
	return messaging.Origin{Principal: metadata.Principal, ParentID: r.getMessageID(), HopCount: metadata.HopCount + 1, TraceContext: encodeTraceContext(r.getSpanContext())}
}

// getEffects returns the batch of uncommitted effects, which it allocates on first use.
func (r *Run) getEffects() *storage.Batch {
	if r.effects == nil {
		r.effects = new(storage.Batch)
	}
	return r.effects
}

// chargeEffect counts one effect of the given size toward the run's limits and the tenant's memory budget.
func (r *Run) chargeEffect(bytes int) error {
	usage := &r.root.usage
	usage.effectCount++
	if usage.effectCount > r.Limits.Effects {
		return fmt.Errorf("the run has more effects than the effects limit of %d: split the work, or raise the limit", r.Limits.Effects)
	}
	if usage.effectBytes+int64(bytes) > int64(r.Limits.EffectBytes) {
		return fmt.Errorf("the run's effects are past the effect bytes limit of %s: split the work, or raise the limit", r.Limits.EffectBytes)
	}
	if err := r.Budget.TryAcquire(int64(bytes)); err != nil {
		return err
	}
	usage.effectBytes += int64(bytes)
	return nil
}
