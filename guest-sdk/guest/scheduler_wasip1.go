package guest

import (
	"fmt"
	"os"
	"runtime"

	"github.com/sluice/sluice/abi"
)

// scheduler shares the task between the goroutines of a module. A module has one thread, and switches goroutines only
// in a function call, so a flag is a sufficient lock.
type scheduler struct {
	isLocked bool
	// interrupter is not used, since no goroutine blocks in the task while another can run.
	interrupter abi.AwaitInterrupter
	completions *os.File
}

func (s *scheduler) lock() {
	if s.isLocked {
		s.yieldUntilUnlocked()
	}
	s.isLocked = true
}

// yieldUntilUnlocked is needed only when the garbage collector has suspended the goroutine that holds the lock.
//
//go:noinline
func (s *scheduler) yieldUntilUnlocked() {
	for s.isLocked {
		runtime.Gosched()
	}
}

// finish returns the error that aborted the run, if any. No other goroutine runs once the handler has returned.
func (e *execution) finish() error { return e.abortErr }

func (s *scheduler) unlock() { s.isLocked = false }

// lockForAwait waits until the host has a result, and then locks. The Go runtime polls the descriptor, with its nearest
// timer as the timeout, only when every goroutine is blocked. That is where the host waits, or parks the message.
func (e *execution) lockForAwait() {
	if e.completions == nil {
		e.completions = os.NewFile(abi.CompletionDescriptor, "completions")
	}
	var signal [1]byte
	_, err := e.completions.Read(signal[:])
	e.lock()
	if err != nil {
		e.abortErr = fmt.Errorf("wait for a concurrent operation: %w", err)
	}
}

// shouldAwait is always true, since the answer that the host holds must be consumed even if nothing is pending.
func (*execution) shouldAwait() bool { return true }

// shouldStartConcurrently reports whether other code could run while an operation blocks.
func (e *execution) shouldStartConcurrently(_ abi.Op, isCancellable bool) bool {
	_, isHost := e.task.(*hostTask)
	return isHost && (isCancellable || runtime.NumGoroutine() > 1 || hasFunctionTimer())
}

func callHandler(handler Handler, c *Context) error { return handler(c) }
