package executor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Call runs a message that is never stored, and commits its effects if it succeeds.
// speculator, which may be nil, is passed to the synchronous requests that the call makes.
func (e *Executor) Call(ctx context.Context, principal string, speculator messaging.Speculator, name string, message model.Message, options model.CallOptions) (model.Result, error) {
	if err := cmp.Or(options.Check(), message.Check(e.Limits)); err != nil {
		return model.Result{}, err
	}
	channel, err := e.Catalog.Lookup(ctx, name)
	switch {
	case err != nil && ctx.Err() != nil:
		return NewFailedResult(getCallerError(ctx)).ToCallResult(""), nil
	case errors.Is(err, model.ErrChannelNotFound):
		return NewFailedResult(err).ToCallResult(""), nil
	case err != nil:
		return model.Result{}, err
	case !channel.HasStep(abi.StepProcess):
		return model.Result{}, channel.NewNotCallableError()
	}
	metadata := RunMetadata{Principal: principal, Speculator: speculator, Timeout: options.Timeout, Attempt: 1, CapturesLogs: options.Logs}
	if channel.ValidationHash != 0 {
		switch err := e.NewRun(ctx, channel, metadata).validate(message); {
		case model.CodeOf(err).Transient():
			return model.Result{}, err
		case err != nil && ctx.Err() != nil:
			return NewFailedResult(getCallerError(ctx)).ToCallResult(""), nil
		case err != nil:
			return NewFailedResult(err).ToCallResult(""), nil
		}
	}
	run := e.NewRun(ctx, channel, metadata)
	for {
		result, err := run.runCall(message, options.Into)
		run = run.restartAfterConflict(err)
		if run == nil {
			return result, err
		}
	}
}

// runCall runs the process step, commits its effects and closes the run. into is the response namespace.
func (r *Run) runCall(message model.Message, into string) (model.Result, error) {
	defer r.Close()
	result := r.RunStep(abi.StepProcess, newInput(message))
	if errors.Is(result.Err, budget.ErrExhausted) {
		return model.Result{}, model.ErrBusy.Errorf("%w", result.Err)
	}
	if err := cmp.Or(r.finishCall(&result), getLimitedError(&result)); err != nil {
		return model.Result{}, err
	}
	return result.ToCallResult(into), nil
}

// finishCall commits the effects of a run that is not a stored message's. The reads
// of a failed run are validated too, since inconsistent reads may have caused the failure.
func (r *Run) finishCall(result *StepResult) error {
	switch {
	case r.isolation.conflict != nil:
		return r.isolation.conflict
	case result.Status == abi.StatusCancelled, result.Status == abi.StatusTimeout:
		return nil
	default:
		return r.commitCall(r.callerCtx, result.Effects)
	}
}

// commitCall commits a call's effects, which may be nil, or else validates its reads.
func (r *Run) commitCall(ctx context.Context, effects *storage.Batch) error {
	isolation := r.getIsolation()
	if effects == nil || effects.IsEmpty() {
		return isolation.ValidateReads(ctx)
	}
	isolation.AddGuards(effects)
	return r.Store.Commit(ctx, effects)
}

// restartAfterConflict returns a new run of the same call, with the time that this one has left.
// It returns nil if err is not a state conflict, or if the call cannot restart.
func (r *Run) restartAfterConflict(err error) *Run {
	if !errors.Is(err, storage.ErrStateConflict) || r.isolation.hasExternalEffect {
		return nil
	}
	next := r.NewRun(r.callerCtx, r.channel, r.metadata)
	next.metadata.ConflictCount++
	next.timeout = time.Until(r.getDeadline())
	if next.timeout <= 0 {
		return nil
	}
	return next
}

// commitEffects commits the staged effects of a call and its callers before a wait, whose result may depend on them.
func (r *Run) commitEffects() error {
	shared := r.root.shared
	if shared == nil {
		return r.commitCallerEffects()
	}
	// The commit ends the state transaction, so every other call that has used it must finish first.
	if err := r.acquireSiblingLock(shared.getSiblingLock(commitLockKey), true); err != nil {
		return err
	}
	err := r.useTransaction(r.commitCallerEffects)
	for run := r; run != nil && err == nil; run = run.parent {
		run.passSiblingLocks(nil)
	}
	return err
}

func (r *Run) commitCallerEffects() error {
	var effects *storage.Batch
	for run := r; run != nil; run = run.parent {
		if err := run.checkStaleWrites(); err != nil {
			return r.root.abort(err)
		}
		if run.effects != nil {
			run.effects.Append(effects)
			effects, run.effects = run.effects, nil
		}
	}
	root, isolation := r.root, r.getIsolation()
	if root.earlierReads == nil {
		root.earlierReads = map[string]storage.StateDigest{}
	}
	maps.Copy(root.earlierReads, isolation.getObservedDigests(effects))
	if err := r.commitCall(root.Context(), effects); err != nil {
		// The effects may or may not be stored, so neither this run nor its callers may continue.
		err = r.stopOnStateError(err)
		root.Stop(&InterruptError{classifyError(err), err.Error()})
		return err
	}
	isolation.Close()
	// A call has no journal, so a restart would repeat both the effects and the wait.
	r.markExternalEffect()
	return nil
}
