package guesttest

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// mode is how the root handler was started, which determines the operations that it and its callees may use.
type mode int

const (
	modeCall mode = iota
	modeQueued
	modeValidate
	modeHandleResults
)

// environment is the state that a run shares with its stubs. It is not rolled back on failure.
type environment struct {
	// mu guards the environment and all of its tasks. It is released only while a handler runs or a task blocks.
	mu              sync.Mutex
	channels        Channels
	logs            []Line
	replies         []guest.Reply
	waits           []Wait
	committed       effects
	lastID          int
	checkpointCount int
}

// effects are staged until a run succeeds or waits.
type effects struct {
	emitted  []Emitted
	notified []Notification
}

func (e *effects) add(emitted []Emitted, notified []Notification) {
	e.emitted, e.notified = append(e.emitted, emitted...), append(e.notified, notified...)
}

// task implements abi.Task in memory.
type task struct {
	*environment
	mode            mode
	message         Message
	isWritten       bool
	systemRegisters abi.Registers
	// caller is nil unless this is a nested call.
	caller         *task
	depth          int
	staged         effects
	deferTimeout   time.Duration
	rejected       []Rejected
	committedState map[string][]byte
	keyStatuses    map[string]keyStatus
	// attempt is the outcome that handle_results reads, and outcomeOverride is the one that it sets, or nil.
	attempt         Result
	outcomeOverride *Result
	// workflow is nil unless this is the root task of RunWorkflow.
	workflow *workflow
	// operation is the concurrent operation that this task serves, or nil.
	operation *operation
}

// run runs handler once and returns its outcome. If it fails, the staged emits and notifications are discarded.
func (t *task) run(handler guest.Handler) Result {
	verdict, delay, err := t.runUnlocked(handler)
	if t.operation != nil && t.operation.isAbandoned {
		verdict, delay, err = abi.Failed, 0, context.Canceled
	}
	if staleErr := t.checkStaleWrites(); staleErr != nil {
		verdict, delay, err = abi.Failed, 0, staleErr
	}
	var edges abi.Edges
	if err == nil {
		edges, err = abi.SuccessEdges(t.message.Registers[abi.EdgeRegister])
	}
	if err != nil {
		isThrottled := verdict == abi.Throttled
		return Result{Edges: abi.Edges{abi.EdgeFail}, Err: err, Retry: verdict == abi.Retry || isThrottled, RetryAfter: delay, Throttled: isThrottled}
	}
	if len(t.rejected) > 0 && len(edges) == 1 {
		edges = append(edges, abi.EdgePartial)
	}
	return Result{
		Edges:       edges,
		Document:    t.message.Document,
		ContentType: t.message.ContentType,
		Returned:    abi.Registers(nil).Receive(abi.NamespaceReturn, t.message.Registers),
		Emitted:     t.staged.emitted,
		Notified:    t.staged.notified,
		Deferred:    t.deferTimeout,
	}
}

func (t *task) runUnlocked(handler guest.Handler) (abi.Verdict, time.Duration, error) {
	t.mu.Unlock()
	defer t.mu.Lock()
	if t.workflow != nil {
		return guest.Run(t.workflow, handler)
	}
	return guest.Run(t, handler)
}

// runRoot runs the root handler.
func (t *task) runRoot(handler guest.Handler) Result {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.addRecords(t.run(handler))
}

// addRecords adds the environment's records to the root handler's result.
func (t *task) addRecords(result Result) Result {
	result.State, result.CheckpointCount = t.committedState, t.checkpointCount
	if result.Err == nil {
		result.State = t.message.State
	}
	t.committed.add(result.Emitted, result.Notified)
	result.Emitted, result.Notified = t.committed.emitted, t.committed.notified
	result.Replies, result.Waits, result.Logs, result.Rejected = t.replies, t.waits, t.logs, t.rejected
	return result
}

func (t *task) Document() ([]byte, error) { return t.message.Document, nil }

func (t *task) SetDocument(document []byte) error {
	t.message.Document, t.isWritten = document, true
	return nil
}

func (t *task) ContentType() string { return t.message.ContentType }

func (t *task) SetContentType(contentType string) error {
	t.message.ContentType = contentType
	return nil
}

func (t *task) Register(name string) (string, bool) {
	if value, ok := t.systemRegisters[name]; ok {
		return value, true
	}
	value, ok := t.message.Registers[name]
	return value, ok
}

func (t *task) SetRegister(name, value string) error {
	if err := abi.CheckRegister(name, value); err != nil {
		return err
	}
	if t.message.Registers == nil {
		t.message.Registers = abi.Registers{}
	}
	t.message.Registers[name] = value
	return nil
}

func (t *task) RegisterNames() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(t.systemRegisters)), maps.Keys(t.message.Registers))
	slices.Sort(names)
	return names
}

func (t *task) Log(level abi.Level, text string) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.logs = append(t.logs, Line{level, text})
	return nil
}
