//go:build !wasip1

package guest

import (
	"errors"
	"runtime"
	"slices"
	"sync"

	"github.com/sluice/sluice/abi"
)

var errHandlerReturned = errors.New("the handler has returned, so its Context is no longer valid: wait for its goroutines before returning")

// scheduler shares the task between goroutines that run in parallel. Its lock can be held by a goroutine that is
// blocked in abi.OpAwait, which any other goroutine interrupts.
type scheduler struct {
	// interrupter is nil if the task has no concurrent operations.
	interrupter abi.AwaitInterrupter

	mu                   sync.Mutex
	isLocked, isAwaiting bool
	// waiterCount is the number of goroutines that wait in lock.
	waiterCount int
	// unlocked wakes a goroutine in lock, and uncontended the one in lockForAwait.
	unlocked, uncontended sync.Cond
}

func (s *scheduler) lock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isAwaiting {
		s.isAwaiting = false
		s.interrupter.InterruptAwait()
	}
	s.waiterCount++
	for s.isLocked {
		s.wait(&s.unlocked)
	}
	s.waiterCount--
	s.isLocked = true
}

// lockForAwait locks after every waiting goroutine has, so that operations that start together share a commit.
func (s *scheduler) lockForAwait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for s.isLocked || s.waiterCount > 0 {
		s.wait(&s.uncontended)
	}
	s.isLocked, s.isAwaiting = true, true
}

func (s *scheduler) wait(condition *sync.Cond) {
	if condition.L == nil {
		condition.L = &s.mu
	}
	condition.Wait()
}

func (s *scheduler) unlock() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isLocked, s.isAwaiting = false, false
	if s.waiterCount > 0 {
		s.unlocked.Signal()
	} else if s.uncontended.L != nil {
		s.uncontended.Signal()
	}
}

func (e *execution) shouldAwait() bool { return len(e.pending) > 0 }

// shouldStartConcurrently reports whether op must let other goroutines use the task while it blocks. They cannot be counted,
// so only a call by the handler's own goroutine, which usually takes microseconds, avoids the cost of being concurrent.
func (e *execution) shouldStartConcurrently(op abi.Op, isCancellable bool) bool {
	return e.interrupter != nil && (op != abi.OpCall || isCancellable || len(e.pending) > 0 || !isHandlerGoroutine())
}

// finish detaches the goroutines that outlive the handler from the task, and returns the error that aborted the run, if any.
func (e *execution) finish() error {
	e.lock()
	abortErr := e.abortErr
	e.task, e.abortErr = nil, errHandlerReturned
	if len(e.pending) > 0 {
		e.failPendingOperations()
	}
	e.unlock()
	return abortErr
}

// callHandler is a stack frame that isHandlerGoroutine recognises.
//
//go:noinline
func callHandler(handler Handler, c *Context) error { return handler(c) }

// handlerReturnAddress is where a handler returns to callHandler.
var handlerReturnAddress = func() uintptr {
	var addresses [1]uintptr
	_ = callHandler(func(*Context) error { // It returns nil.
		runtime.Callers(2, addresses[:])
		return nil
	}, nil)
	return addresses[0]
}()

// isHandlerGoroutine reports whether callHandler is among the nearest callers.
func isHandlerGoroutine() bool {
	var addresses [16]uintptr
	return slices.Contains(addresses[:runtime.Callers(2, addresses[:])], handlerReturnAddress)
}

// readEncodedRegisters returns "", since a task in the same process gives the registers in abi.Answer.
func readEncodedRegisters(abi.Task, abi.Op) string { return "" }
