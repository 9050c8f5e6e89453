package guest

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/abi"
)

// execution is the state that the goroutines of one step share. Its lock guards the other fields and every use of task.
type execution struct {
	scheduler
	// task is nil once the handler has returned.
	task abi.Task
	// abortErr is the first error from task. It fails the step, and makes later calls no-ops.
	abortErr error
	pending  map[abi.Handle]*pendingOperation
	// isReceiving is true while a goroutine runs receiveResults.
	isReceiving bool
}

// hostAnswer is an operation's result.
type hostAnswer struct {
	abi.Answer
	// encodedRegisters replaces Returned in a module, so that only a handler that reads the registers parses them.
	encodedRegisters string
	// contextErr is set if a context cancelled the operation.
	contextErr error
}

// pendingOperation is a concurrent operation that a goroutine waits for.
type pendingOperation struct {
	handle abi.Handle
	ctx    context.Context
	// done is closed after answer and err are set.
	done   chan struct{}
	answer hostAnswer
	err    error
}

// canOverlap reports whether request accepts abi.OptionConcurrent. It avoids a search of abi.Operations on every operation.
func canOverlap(request abi.Request) bool {
	switch request.Op {
	case abi.OpCall, abi.OpWait, abi.OpHTTP, abi.OpHostCall:
		return true
	case abi.OpRequest:
		return request.Option(abi.OptionSync) == "true"
	default:
		return false
	}
}

// begin returns either the result of request, or the operation that it has started. ctx may be nil.
func (e *execution) begin(ctx context.Context, request abi.Request) (hostAnswer, *pendingOperation, error) {
	e.lock()
	defer e.unlock()
	if e.abortErr == nil && canOverlap(request) {
		if ctx != nil && ctx.Err() != nil {
			return newCancelledAnswer(ctx), nil, nil
		}
		if e.shouldStartConcurrently(request.Op, ctx != nil && ctx.Done() != nil) {
			request.Options = append(request.Options, abi.Option{Name: abi.OptionConcurrent, Value: "true"})
		}
	}
	answer := e.send(request)
	if answer.Handle == 0 || e.abortErr != nil {
		return answer, nil, e.abortErr
	}
	if ctx == nil {
		ctx = context.Background()
	}
	operation := &pendingOperation{handle: answer.Handle, ctx: ctx, done: make(chan struct{})}
	if e.pending == nil {
		e.pending = map[abi.Handle]*pendingOperation{}
	}
	e.pending[operation.handle] = operation
	if !e.isReceiving {
		e.isReceiving = true
		go e.receiveResults()
	}
	return hostAnswer{}, operation, nil
}

// send passes request to the task, unless the run is aborted. The caller holds the lock.
func (e *execution) send(request abi.Request) (answer hostAnswer) {
	if e.abortErr == nil {
		answer.Answer, e.abortErr = e.task.Do(request)
		answer.encodedRegisters = readEncodedRegisters(e.task, request.Op)
	}
	if e.abortErr != nil {
		e.failPendingOperations()
	}
	return answer
}

// waitForResult blocks until operation completes, or its context cancels it.
func (e *execution) waitForResult(operation *pendingOperation) (hostAnswer, error) {
	select {
	case <-operation.done:
	case <-operation.ctx.Done():
		e.lock()
		e.cancelOperation(operation)
		e.unlock()
		<-operation.done
	}
	return operation.answer, operation.err
}

// cancelOperation cancels operation, unless the host has already delivered its result. The caller holds the lock.
func (e *execution) cancelOperation(operation *pendingOperation) {
	if e.pending[operation.handle] != nil && e.send(abi.Request{Op: abi.OpCancel, Name: operation.handle.String()}).Status == abi.StatusOK {
		e.complete(operation.handle, newCancelledAnswer(operation.ctx))
	}
}

// cancelAbandonedOperations cancels each operation whose context is done, without waiting for its goroutine to be scheduled.
func (e *execution) cancelAbandonedOperations() {
	e.lock()
	defer e.unlock()
	if len(e.pending) == 0 {
		return
	}
	for _, handle := range slices.Sorted(maps.Keys(e.pending)) {
		if operation := e.pending[handle]; operation != nil && operation.ctx.Err() != nil {
			e.cancelOperation(operation)
		}
	}
}

func newCancelledAnswer(ctx context.Context) hostAnswer {
	answer := hostAnswer{Status: abi.StatusCancelled, Error: context.Cause(ctx).Error(), contextErr: ctx.Err()}
	if errors.Is(answer.contextErr, context.DeadlineExceeded) {
		answer.Status = abi.StatusTimeout
	}
	return answer
}

// receiveResults passes each result to its operation. It returns when none is pending, so that the Go runtime can detect a deadlock.
func (e *execution) receiveResults() {
	for isReceiving := true; isReceiving; {
		isReceiving = e.receiveResult()
	}
}

// receiveResult awaits at most one result, and reports whether an operation is still pending.
func (e *execution) receiveResult() bool {
	e.lockForAwait()
	defer e.unlock()
	if e.shouldAwait() {
		answer := e.send(abi.Request{Op: abi.OpAwait})
		e.complete(answer.Handle, answer)
		// StatusCancelled is an interruption. After any other refusal, no result would ever arrive.
		if answer.Handle == 0 && answer.Status != abi.StatusCancelled {
			for handle := range e.pending {
				e.complete(handle, answer)
			}
		}
	}
	e.isReceiving = len(e.pending) > 0
	return e.isReceiving
}

// complete ends the operation handle, if it is pending. The caller holds the lock.
func (e *execution) complete(handle abi.Handle, answer hostAnswer) {
	if operation := e.pending[handle]; operation != nil {
		delete(e.pending, handle)
		operation.answer, operation.err = answer, e.abortErr
		close(operation.done)
	}
}

// failPendingOperations ends every operation with abortErr. The caller holds the lock.
func (e *execution) failPendingOperations() {
	for handle := range e.pending {
		e.complete(handle, hostAnswer{})
	}
}
