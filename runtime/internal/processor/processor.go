// Package processor defines the interfaces between the runtime and the code that a channel runs. A Processor handles messages.
// A Host provides all of its external inputs, including the clock and random bytes, so that one wrapper can record and replay a
// run.
package processor

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/abi"
)

// Processor handles messages. It is safe for concurrent use.
type Processor interface {
	// Steps is the set of steps that Run accepts.
	Steps() abi.Step
	// Run performs one step. It returns promptly after task.Host.CheckInterrupt fails or task.Err is set, and does not retain
	// task.
	Run(step abi.Step, task *Task) Result
}

// Result is the outcome of a step.
type Result struct {
	Verdict abi.Verdict
	// Err is nil if the step succeeded. If the host or the task aborted the run, it wraps their error.
	Err error
	// RetryAfter, when positive, replaces the channel's back-off.
	RetryAfter time.Duration
	// RecordBatch is set, on success, by a processor that works through its document in batches.
	RecordBatch RecordBatch
}

// RecordBatch is one step's progress through a record file. The step's output is appended to that of the earlier batches.
type RecordBatch struct {
	// NextPosition is the Task.Position of the next batch, or nil after the last.
	NextPosition []byte
	// BytesRead, RecordCount and RejectedCount are totals over this batch and the earlier ones.
	BytesRead, RecordCount, RejectedCount int64
	// ResultRows is appended to the results file. It starts with the header if it has the file's first rejected record.
	ResultRows []byte
}

// NewFailedResult returns the result of a step that failed permanently with err.
func NewFailedResult(err error) Result { return Result{Verdict: abi.Failed, Err: err} }

// ErrParked aborts a run at a durable wait. It is not a failure: the guest is replayed when the wait ends.
var ErrParked = errors.New("the message is parked")

// RandomUse is what the bytes of Host.ReadRandom are for. It selects their source, and is not recorded in a journal.
type RandomUse int

const (
	// RandomForCrypto bytes may become keys, and come from the operating system.
	RandomForCrypto RandomUse = iota
	// RandomForSeed bytes seed a generator that is not meant for keys, such as that of math/rand or Math.random.
	RandomForSeed
)

// Host serves one run, on one goroutine at a time.
type Host interface {
	// CheckInterrupt returns an error if the run must stop. It is cheap, and does not depend on other goroutines or timers
	// being scheduled.
	CheckInterrupt() error
	// Context is cancelled when the run must stop. It allocates a timer, so use it only for blocking work.
	Context() context.Context

	// Now is the time in Unix nanoseconds. It never decreases within a run.
	Now() int64
	// ReadRandom fills p with unpredictable bytes.
	ReadRandom(p []byte, use RandomUse)
	// GetSystemRegister reads a sys.* register.
	GetSystemRegister(name string) (value string, ok bool)
	// Sleep, Log and Do return an error only to abort the run.
	// Sleep blocks for remaining, which is the rest of a timer that the program set for total.
	Sleep(remaining, total time.Duration) error
	Log(level abi.Level, text string) error
	// Do also starts, awaits and cancels concurrent operations.
	Do(request Request) (Answer, error)
}

// Request is an operation, with the registers that it passes.
type Request struct {
	abi.Request
	Registers abi.Registers
	// IsRecord is true for the call that delivers one record of a file, whose outcome follows the callee's routes.
	// IsFirstRecord is true for the first call of a batch, which cannot have failed because earlier records used up a limit.
	IsRecord, IsFirstRecord bool
}

// Answer is an operation's result.
type Answer struct {
	abi.Answer
	// IsRefused is true if the host did not make the call, so the failure does not mean that the document is invalid.
	IsRefused bool
}

// LazyContext calls Host.Context only when it is used, so code that ignores its context does not allocate a timer.
type LazyContext struct{ Host Host }

// Deadline implements context.Context.
func (c LazyContext) Deadline() (time.Time, bool) { return c.Host.Context().Deadline() }

// Done implements context.Context.
func (c LazyContext) Done() <-chan struct{} { return c.Host.Context().Done() }

// Err implements context.Context.
func (c LazyContext) Err() error { return c.Host.Context().Err() }

// Value implements context.Context.
func (c LazyContext) Value(key any) any { return c.Host.Context().Value(key) }
