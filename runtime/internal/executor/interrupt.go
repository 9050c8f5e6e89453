package executor

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/model"
)

// Stop interrupts the run with cause, unless it is already stopped. It may be called from any goroutine.
func (r *Run) Stop(cause *InterruptError) {
	r.stopCause.CompareAndSwap(nil, cause)
	r.cancelContext()
}

// abort stops the run because of err, a host-side error, and returns err.
func (r *Run) abort(err error) error {
	r.Stop(&InterruptError{classifyError(err), err.Error()})
	return err
}

func (r *Run) cancelContext() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.cancel != nil {
		r.cancel()
	}
}

// prepareModule compiles and initialises module before the run's clock starts, and extends the
// callers' deadlines by that time, so that compilation counts toward no timeout.
func (r *Run) prepareModule(module *wasm.Module) {
	ctx, cancel := context.WithCancel(r.callerCtx)
	defer cancel()
	defer context.AfterFunc(r.ShutdownCtx, cancel)()
	started := time.Now()
	_, _ = module.Prepare(ctx) // A persistent error recurs in the step, which reports it.
	for ancestor := r.parent; ancestor != nil; ancestor = ancestor.parent {
		ancestor.extendDeadline(time.Since(started))
	}
}

// extendDeadline postpones the deadline, and discards the cached context that has the old one.
func (r *Run) extendDeadline(extension time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.deadlineExtension.Add(int64(extension))
	r.ctx = nil
}

func (r *Run) getDeadline() time.Time {
	return r.deadline.Add(time.Duration(r.deadlineExtension.Load()))
}

func (r *Run) startClock() {
	r.startTime = time.Now()
	r.clockSkew = r.getClockSkew()
	r.deadline = r.startTime.Add(r.timeout)
	r.deadlineExtension.Store(0)
}

// CheckInterrupt implements processor.Host.
func (r *Run) CheckInterrupt() error {
	if cause := r.root.stopCause.Load(); cause != nil {
		return cause
	}
	for run := r; run.parent != nil; run = run.parent {
		if cause := run.stopCause.Load(); cause != nil && run.operation != nil {
			return cause
		}
	}
	if r.ShutdownCtx.Err() != nil {
		return ErrShutdown
	}
	if r.callerCtx.Err() != nil {
		return getCallerError(r.callerCtx)
	}
	// Compare with the clock, since guest code can prevent Go's timers from firing.
	now := time.Now()
	if deadline, ok := r.callerCtx.Deadline(); ok && !now.Before(deadline) {
		return errCallerDeadline
	}
	for ancestor := r.parent; ancestor != nil; ancestor = ancestor.parent {
		if !now.Before(ancestor.getDeadline()) {
			return errCallerDeadline
		}
	}
	if !r.deadline.IsZero() && !now.Before(r.getDeadline()) {
		return &InterruptError{abi.StatusTimeout, fmt.Sprintf("the channel %q did not finish within its timeout of %s", r.channel.Name, model.Duration(r.timeout))}
	}
	return nil
}

// Context implements processor.Host.
func (r *Run) Context() context.Context {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ctx != nil {
		return r.ctx
	}
	parentCtx := r.getSpanContext()
	stopShutdownHook := func() bool { return false }
	cancelPrevious := r.cancel
	if r.parent != nil {
		parentCtx = trace.ContextWithSpan(r.parent.Context(), trace.SpanFromContext(parentCtx))
	}
	ctx, cancel := context.WithDeadline(parentCtx, r.getDeadline())
	if r.parent == nil {
		stopShutdownHook = context.AfterFunc(r.ShutdownCtx, cancel)
	}
	r.ctx = ctx
	r.cancel = func() {
		stopShutdownHook()
		cancel()
		if cancelPrevious != nil {
			cancelPrevious()
		}
	}
	if r.stopCause.Load() != nil {
		r.cancel()
	}
	return r.ctx
}

// getLazyContext returns a context that creates the run's context, and its timer, only when it is used.
func (r *Run) getLazyContext() context.Context { return processor.LazyContext{Host: r} }

// InterruptError is the cause of a run being stopped by the host, and the status that its step then has.
type InterruptError struct {
	Status abi.Status
	Reason string
}

func (e *InterruptError) Error() string { return e.Reason }

// ErrShutdown interrupts the runs that outlast the node's grace period.
var ErrShutdown = &InterruptError{abi.StatusCancelled, "the node is shutting down"}

// getCallerError returns the interruption for ctx, a caller's context that has ended.
func getCallerError(ctx context.Context) error {
	if errors.Is(ctx.Err(), context.Canceled) {
		return &InterruptError{abi.StatusCancelled, "the caller cancelled the call"}
	}
	return errCallerDeadline
}

var errCallerDeadline = &InterruptError{abi.StatusCancelled, "the caller's deadline was exceeded"}
