package executor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// StepResult is the result of one step.
type StepResult struct {
	Status abi.Status
	// Err is set unless Status is StatusOK.
	Err        error
	RetryAfter time.Duration
	Edges      abi.Edges
	Returned   abi.Registers
	// RecordBatch has the rejected records, whatever the status, and a record file's next position.
	RecordBatch processor.RecordBatch
	// Document and ContentType are set on success: they are the input's unless IsWritten.
	Document    processor.Document
	IsWritten   bool
	ContentType string
	// Effects, DeferTimeout and OutcomeOverride are set only on success. Effects, which may be nil, has not been committed.
	Effects *storage.Batch
	// DeferTimeout is positive if the run deferred its reply.
	DeferTimeout    time.Duration
	OutcomeOverride OutcomeOverride
	// Logs is set if RunMetadata.CapturesLogs is true. TraceContext is the encoded context of the step's span, if any.
	Logs         []model.LogLine
	TraceContext string
	// ParkGuards is the only field set when the message is parked. It holds the guards for the commit that parks it.
	ParkGuards *storage.Batch
}

// ErrorDetail returns the text of Err as valid UTF-8 of bounded length, or "" if Err is nil.
func (s StepResult) ErrorDetail() string {
	if s.Err == nil {
		return ""
	}
	return truncate.Text(s.Err.Error(), truncate.MaxErrorBytes)
}

// ToCallResult converts s to the result of a call, with the return.* registers in the namespace into.
func (s StepResult) ToCallResult(into string) model.Result {
	result := model.Result{Edges: s.Edges, Document: s.Document.Bytes, ContentType: s.ContentType, ErrorDetail: s.ErrorDetail(), Logs: s.Logs}
	if len(s.Returned) > 0 {
		result.Registers = result.Registers.Receive(cmp.Or(into, abi.NamespaceCalled), s.Returned)
	}
	return result
}

// NewFailedResult returns the result of a step that err prevented from running or finishing.
func NewFailedResult(err error) StepResult {
	status := classifyError(err)
	return StepResult{Status: status, Err: err, Edges: abi.Edges{status.Edge()}}
}

// classifyError returns the status for a host-side error.
func classifyError(err error) abi.Status {
	if interruption, ok := errors.AsType[*InterruptError](err); ok {
		return interruption.Status
	}
	switch code := model.CodeOf(err); {
	case code == model.ErrChannelNotFound, code == model.ErrNotFound:
		return abi.StatusNotFound
	case code == model.ErrUnconfirmed:
		return abi.StatusTimeout
	case code.Transient(), errors.Is(err, budget.ErrExhausted):
		return abi.StatusRetry
	default:
		return abi.StatusFailed
	}
}

func (s StepResult) toAnswer() processor.Answer {
	answer := abi.Answer{Status: s.Status, Data: s.Document.Bytes, ContentType: s.ContentType, Error: s.ErrorDetail()}
	if len(s.Edges) > 1 {
		answer.Edge = s.Edges[1]
	}
	answer.Returned = s.Returned
	return processor.Answer{Answer: answer}
}

// buildStepResult combines processorResult with the host-side errors that take precedence over it.
func (r *Run) buildStepResult(processorResult processor.Result) StepResult {
	// Report an exhausted memory budget even if the timeout has also expired.
	if processorResult.Verdict == abi.Retry && r.root.hasNestedOutOfMemory && !errors.Is(processorResult.Err, budget.ErrExhausted) {
		processorResult.Err = fmt.Errorf("in a nested call, %w", budget.ErrExhausted)
	}
	if errors.Is(processorResult.Err, budget.ErrExhausted) && !errors.Is(r.CheckInterrupt(), ErrShutdown) {
		return NewFailedResult(processorResult.Err)
	}
	if err := r.task.Err(); err != nil {
		return NewFailedResult(err)
	}
	if err := r.checkStaleWrites(); err != nil {
		return NewFailedResult(cmp.Or(r.CheckInterrupt(), err))
	}
	if processorResult.Verdict != abi.Succeeded || r.root.stopCause.Load() != nil {
		if err := r.CheckInterrupt(); err != nil {
			return NewFailedResult(err)
		}
	}
	result := StepResult{Status: abi.StatusFailed, Err: processorResult.Err, RetryAfter: min(max(processorResult.RetryAfter, 0), model.MaxDuration), Returned: r.task.GetReturnRegisters()}
	switch processorResult.Verdict {
	case abi.Succeeded:
		result.Edges, result.Err = abi.SuccessEdges(result.Returned[abi.EdgeRegister])
		if result.Err == nil {
			result.Status, result.Document, result.IsWritten, result.ContentType = abi.StatusOK, r.task.Body, r.task.IsWritten, r.task.MediaType
			result.Effects, result.DeferTimeout, result.OutcomeOverride, result.RecordBatch = r.effects, r.deferTimeout, r.outcomeOverride, processorResult.RecordBatch
			return result
		}
	case abi.Retry:
		result.Status = abi.StatusRetry
	}
	if result.Err == nil {
		result.Err = errors.New("the channel failed with no error text")
	}
	result.Edges = abi.Edges{abi.EdgeFail}
	return result
}
