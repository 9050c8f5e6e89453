package executor

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/records"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// RunMetadata describes the message that a run processes.
type RunMetadata struct {
	messaging.Origin
	// ID is set for a stored message. A call gets one on first use.
	ID      storage.ID
	Attempt int
	// Created is when a stored message was accepted.
	Created  time.Time
	IsStored bool
	// CapturesLogs makes the run return its log in StepResult.Logs.
	CapturesLogs bool
	// NotificationKey is the key of the notification that started the message, or nil.
	NotificationKey *string
	// Timeout, if positive, shortens the channel's timeout.
	Timeout time.Duration
	// Policy, unless nil, restricts a trial run: one whose message is run again if it does not succeed.
	Policy Policy
	// Speculator, which may be nil, is passed to the synchronous requests of a call.
	Speculator messaging.Speculator
	// AttemptOutcome is set for handle_results, and LoadResultsFile too if there are rejected records.
	AttemptOutcome  *storage.Outcome
	LoadResultsFile func() ([]byte, error)
	// AttemptEffects holds the effects of the attempt whose result is handled.
	AttemptEffects *storage.Batch
	// Isolation is set for a stored message, whose commit follows the run. The caller must close it.
	Isolation *Isolation
	// ConflictCount is the number of state conflicts that have restarted the segment.
	ConflictCount int
	// RestartCount is the number of times that the message was redriven with restart.
	RestartCount int
	// WasValidated is true when a stored message that passed validation on acceptance is validated again.
	WasValidated bool
}

// Run executes one step of one message, or one of its concurrent operations. Only Stop and InterruptAwait are safe for concurrent use.
type Run struct {
	*Executor
	metadata RunMetadata
	channel  *catalog.Channel
	// task points to ownTask, or to the task of a warmInstance.
	task    *processor.Task
	ownTask processor.Task

	// root is the run that the outermost caller started, which may be this one.
	root, parent *Run
	depth        int
	callerCtx    context.Context

	// timeout, when positive, shortens the channel's.
	timeout             time.Duration
	startTime, deadline time.Time
	// deadlineExtension is added to deadline. Nested runs on other goroutines use it.
	deadlineExtension atomic.Int64
	clockSkew         time.Duration
	// hostTime is the time since startTime, in nanoseconds, that was not spent in guest code.
	hostTime atomic.Int64
	// clockLag holds the guest's clock back while it receives results that are older than an overdue timer.
	// overdueDeadline is that timer's deadline, on the guest's clock.
	clockLag        time.Duration
	overdueDeadline time.Time
	flow            flowState
	// slots are the semaphores that limit concurrency: the channel's, then the tenant's, which may be nil.
	slots           [2]chan struct{}
	deferTimeout    time.Duration
	outcomeOverride OutcomeOverride
	// rejectedRecords is nil until the run rejects a record.
	rejectedRecords *records.Results

	// span is nil if tracing is disabled. logs is set only on the root.
	span trace.Span
	logs []model.LogLine

	// effects is nil until the run stages an effect.
	effects *storage.Batch
	// usage is set only on the root, and includes its nested calls.
	usage   resourceUsage
	buffers bufferCharges
	// isolation is used by a root whose metadata has none.
	isolation Isolation
	// earlierReads has, on the root of a call, the digest of each state record that it observed before a wait.
	earlierReads map[string]storage.StateDigest
	// staleWrites has the error of each rejected write, by record, until the run reads that record again.
	staleWrites map[string]error
	// requests is set only on the root.
	requests requestHistory
	// durable is set only on the root run of a stored message whose processor is a module.
	durable *durableRun

	// The boolean fields are adjacent to avoid padding.

	isAwaitInterrupted atomic.Bool
	holdsSlot          bool
	// isValidating is true for a validate step and its nested calls, which may have no effects.
	isValidating bool
	// hasNestedOutOfMemory is set on the root once a nested call has failed with budget.ErrExhausted.
	hasNestedOutOfMemory bool
	// hasReadReplacedSecret is set on the root of a repeated validation that reads a secret replaced since metadata.Created.
	hasReadReplacedSecret bool

	// operations is nil until the run needs it. operation is set if the run performs that operation for its parent.
	operations *operationSet
	operation  *operation
	// shared is set on the root once it has more than one goroutine.
	shared       *sharedState
	siblingLocks siblingLockState

	stopCause atomic.Pointer[InterruptError]
	// mu guards ctx, cancel and wakeup, which are created only when something blocks.
	mu     sync.Mutex
	ctx    context.Context
	cancel context.CancelFunc
	wakeup chan struct{}
}

// resourceUsage is what a run and its nested calls have consumed of their limits.
type resourceUsage struct {
	effectCount int
	effectBytes int64
	logBytes    int64
}

// Policy restricts a run and its nested calls. The first thing that it disallows aborts the run.
type Policy interface {
	AllowsChannel(channel *catalog.Channel) bool
	AllowsOperation(spec abi.OpSpec, target string) bool
}

var errPolicyViolation = errors.New("the run's policy does not allow this channel or operation")

// NewRun returns a run on channel that is interrupted when ctx ends. The run must be closed.
func (e *Executor) NewRun(ctx context.Context, channel *catalog.Channel, metadata RunMetadata) *Run {
	run := &Run{Executor: e, metadata: metadata, timeout: metadata.Timeout, channel: channel, callerCtx: ctx}
	run.root, run.task = run, &run.ownTask
	return run
}

// Close stops the run, and releases its leases and its memory charges, including those of its effects.
func (r *Run) Close() {
	r.releasePermit()
	r.passSiblingLocks(r.parent)
	r.Budget.Release(r.usage.effectBytes)
	r.usage.effectBytes = 0
	r.releaseBuffers()
	r.isolation.Close()
	r.Stop(errRunClosed)
}

var errRunClosed = &InterruptError{abi.StatusCancelled, "the run has ended"}

// newNestedRun returns a child run on channel, which must be closed.
func (r *Run) newNestedRun(channel *catalog.Channel) (*Run, error) {
	if r.depth >= r.Limits.CallDepth {
		return nil, fmt.Errorf("calls are nested past the call depth limit of %d: check for a channel that calls itself", r.Limits.CallDepth)
	}
	run := &Run{Executor: r.Executor, channel: channel, root: r.root, parent: r, depth: r.depth + 1, callerCtx: r.callerCtx, isValidating: r.isValidating}
	run.task = &run.ownTask
	return run, nil
}

// newOperationRun returns a run that performs op for r, whose channel and record line are given. It must be closed.
func (r *Run) newOperationRun(op *operation, channel *catalog.Channel, recordLine string) *Run {
	run := &Run{
		Executor: r.Executor, channel: channel, root: r.root, parent: r, depth: r.depth, callerCtx: r.callerCtx, isValidating: r.isValidating,
		operation: op, timeout: r.timeout, deadline: time.Now().Add(model.MaxDuration),
	}
	run.task, run.ownTask.Host = &run.ownTask, run
	if recordLine != "" {
		run.task.Registers = abi.Registers{lineRegister: recordLine}
	}
	return run
}

// RunStep runs step on the channel's processor once a concurrency slot is free.
// The wait for a slot counts toward the timeout of a call, but not of a stored message.
func (r *Run) RunStep(step abi.Step, input Input) (result StepResult) {
	if r.Tracer != nil {
		r.startSpan(step)
	}
	result = r.runInSlot(step, input)
	if r.durable != nil && !r.durable.isContinued {
		result = r.retryReplay(result, input)
	}
	r.recordTelemetry(step, &result)
	result.Logs, r.logs = r.logs, nil
	return result
}

// runInSlot runs the processor while holding a concurrency slot.
func (r *Run) runInSlot(step abi.Step, input Input) (result StepResult) {
	if err := r.startStep(step, input); err != nil {
		return NewFailedResult(err)
	}
	defer r.releaseSlot()
	result = r.runProcessor(step, input)
	if result.RecordBatch.NextPosition != nil && !r.metadata.IsStored {
		result = r.finishBatches(result, input)
	}
	return result
}

// startStep applies the tenant's caps and the timeout, acquires a concurrency slot, and starts the clock.
func (r *Run) startStep(step abi.Step, input Input) error {
	caps := r.Catalog.Caps()
	if name := r.channel.Settings.Processor; caps.Caps != nil && !model.IsBuiltIn(name) {
		if err := caps.CheckFunction(name); err != nil {
			return err
		}
	}
	if policy := r.root.metadata.Policy; policy != nil && !policy.AllowsChannel(r.channel) {
		return r.root.abort(errPolicyViolation)
	}
	if module := r.channel.GetUnpreparedModule(); module != nil && r.timeout <= 0 {
		r.runUnlocked(func() { r.prepareModule(module) })
	}
	channelTimeout := time.Duration(r.channel.Settings.Timeout)
	if r.timeout <= 0 || r.timeout > channelTimeout {
		r.timeout = channelTimeout
	}
	r.slots = [...]chan struct{}{r.channel.Slots, caps.Slots}
	if step == abi.StepValidate {
		r.slots[0] = r.channel.ValidationSlots
	}
	if !r.metadata.IsStored {
		r.startClock()
	}
	var err error
	r.runUnlocked(func() { err = r.acquireFirstSlot(step, input) })
	if err == nil && r.metadata.IsStored {
		r.startClock()
	}
	r.resetHostTime()
	return err
}

// runProcessor invokes the channel's processor once, through the journal if the run is durable.
func (r *Run) runProcessor(step abi.Step, input Input) (result StepResult) {
	r.task = &r.ownTask
	r.ownTask = processor.Task{
		Host: r, IsNested: r.parent != nil, Body: input.Document, MediaType: input.ContentType, Registers: input.Registers,
		Limits:   processor.Limits{DocumentBytes: int(r.Limits.Document), RegisterBytes: int(r.Limits.Registers)},
		Position: input.Position, BatchLimiter: r, Redactor: r,
	}
	if r.durable != nil {
		r.task.Host, r.task.Snapshot = r.durable.journal, r.durable.getSnapshotMode()
	}
	var processorResult processor.Result
	if r.durable != nil && r.durable.warm != nil {
		processorResult = r.runWarmInstance()
	} else {
		r.runUnlocked(func() { processorResult = r.channel.Processor.Run(step, r.task) })
	}
	r.closeOperations()
	result = r.buildStepResult(processorResult)
	r.chargeOutput()
	result.Err = r.redactError(result.Err)
	r.applyThrottle(processorResult.Verdict, &result)
	if r.rejectedRecords != nil {
		result.RecordBatch.ResultRows = r.rejectedRecords.Bytes()
		if result.Status == abi.StatusOK && len(result.Edges) == 1 {
			result.Edges = append(result.Edges, abi.EdgePartial)
		}
	}
	return result
}
