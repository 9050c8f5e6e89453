package executor

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/model"
)

// nestedConcurrencyPollInterval is how often a nested call asks again for a share of a concurrency limit.
const nestedConcurrencyPollInterval = 20 * time.Millisecond

// flowState is a run's use of its channel's flow control.
type flowState struct {
	precedence                 flow.Precedence
	isContinuation, isAdmitted bool
	permit                     flow.Permit
	// denial is set if flow control kept the run from starting.
	denial *flow.LimitError
	// nestedDelay is set on the root, to the time.Duration after which a nested call that was limited or throttled may succeed.
	nestedDelay atomic.Int64
}

// ThrottledError is the error of a run that must be repeated after Delay because of flow control, at no cost in attempts.
type ThrottledError struct {
	Cause error
	Delay time.Duration
}

func (e *ThrottledError) Error() string { return e.Cause.Error() }
func (e *ThrottledError) Unwrap() error { return e.Cause }

// SetQueued tells flow control that the run is of a queued message. See flow.Request.
func (r *Run) SetQueued(precedence flow.Precedence, isContinuation bool) {
	r.flow.precedence, r.flow.isContinuation = precedence, isContinuation
}

// GetDenial returns why flow control kept the run from starting, or nil.
func (r *Run) GetDenial() *flow.LimitError { return r.flow.denial }

// acquireFirstSlot waits until the run may start. Flow control comes last, since the start must follow its permit immediately.
func (r *Run) acquireFirstSlot(step abi.Step, input Input) error {
	if err := r.acquireSlotWithinFlightLimit(); err != nil {
		return err
	}
	isControlled := r.channel.Settings.HasFlowLimit() || !r.Limiter.GetThrottleEnd(r.channel.Name).IsZero()
	for isControlled && step == abi.StepProcess && !r.flow.isAdmitted {
		var err error
		request := flow.Request{Registers: input.Registers, Precedence: r.flow.precedence, IsContinuation: r.flow.isContinuation}
		if r.flow.permit, err = r.Limiter.Acquire(r.callerCtx, r.channel, request); err == nil {
			r.flow.isAdmitted = true
			break
		}
		r.releaseSlot()
		if err := r.handleDenial(err); err != nil {
			return err
		}
		if err := r.acquireSlot(true); err != nil {
			return err
		}
	}
	return nil
}

// handleDenial returns the run's error for cause, an error from flow control, or nil once the run may ask again. Only a nested
// call does that, for up to half of its remaining time: if it failed instead, its caller could never make several in one run.
func (r *Run) handleDenial(cause error) error {
	if err := r.CheckInterrupt(); err != nil {
		return err
	}
	denial, isDenial := errors.AsType[*flow.LimitError](cause)
	switch {
	case !isDenial && r.metadata.IsStored:
		// The store has failed, which must not cost the message an attempt.
		return &InterruptError{abi.StatusCancelled, cause.Error()}
	case !isDenial:
		return cause
	case r.parent == nil:
		r.flow.denial = denial
		return cause
	}
	delay := denial.RetryAfter
	if denial.Reason == model.LimitedByConcurrency {
		delay = nestedConcurrencyPollInterval
	}
	ctx := r.Context()
	if deadline, _ := ctx.Deadline(); time.Since(r.startTime)+delay > deadline.Sub(r.startTime)/2 {
		r.root.flow.nestedDelay.Store(int64(denial.RetryAfter))
		return cause
	}
	blocked := r.beginBlocking()
	backoff.Sleep(ctx, delay)
	return blocked.end()
}

// releasePermit ends the run's use of its channel's concurrency limit.
func (r *Run) releasePermit() { r.flow.permit.Release() }

// applyThrottle gives result a *ThrottledError if verdict is abi.Throttled, which also throttles the channel,
// or if it is a retry that follows a limited or throttled nested call.
func (r *Run) applyThrottle(verdict abi.Verdict, result *StepResult) {
	if verdict == abi.Retry && result.Status == abi.StatusRetry && r.parent == nil && r.getStep() == abi.StepProcess {
		if delay := time.Duration(r.flow.nestedDelay.Load()); delay > 0 {
			result.Err = &ThrottledError{result.Err, flow.ClampThrottleDelay(max(delay, result.RetryAfter))}
		}
	}
	if verdict != abi.Throttled || result.Status != abi.StatusFailed || r.task.Err() != nil || r.CheckInterrupt() != nil {
		return
	}
	result.Status, result.RetryAfter = abi.StatusRetry, flow.ClampThrottleDelay(result.RetryAfter)
	if r.getStep() != abi.StepProcess || r.root.metadata.Policy != nil {
		return
	}
	result.Err = &ThrottledError{result.Err, result.RetryAfter}
	r.root.flow.nestedDelay.Store(int64(result.RetryAfter))
	if err := r.Limiter.Throttle(context.WithoutCancel(r.callerCtx), r.channel.Name, result.RetryAfter); err != nil {
		r.Logger.Warn("storing a throttle failed, so it applies only to this node", "channel", r.channel.Name, "error", err)
	}
}

// getLimitedError returns model.ErrLimited if flow control has denied or throttled the call that had result, and otherwise nil.
func getLimitedError(result *StepResult) error {
	if result.Status != abi.StatusRetry {
		return nil
	}
	if throttled, ok := errors.AsType[*ThrottledError](result.Err); ok {
		return &model.Error{Code: model.ErrLimited, Cause: errors.New(result.ErrorDetail()), RetryAfter: throttled.Delay}
	}
	if denial, ok := errors.AsType[*flow.LimitError](result.Err); ok {
		return &model.Error{Code: model.ErrLimited, Cause: denial, RetryAfter: denial.RetryAfter}
	}
	return nil
}
