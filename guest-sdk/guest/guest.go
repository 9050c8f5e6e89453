// Package guest is the SDK for writing Sluice channels in Go. The same Handler
// runs as a WebAssembly module, as an embedder's Go function, and under
// package guesttest.
//
//	func init() { guest.Handle(greet) }
//	func main() {}
//
// Build a module with GOOS=wasip1 GOARCH=wasm go build -buildmode=c-shared.
// A module's main is never called, so register handlers in init.
//
// A method that takes several option structs merges them, as package runtime does:
// a non-zero field overrides earlier values, and slices are concatenated.
package guest

import (
	"fmt"
	"runtime"
	"time"

	"github.com/sluice/sluice/abi"
)

// Handler performs one step of one message. An error fails the message
// permanently, unless it comes from Retry, RetryAfter, Throttle or an operation with abi.StatusRetry.
type Handler func(*Context) error

var handlers struct{ process, validate, handleResults Handler }

// Handle registers the handler of the process step.
func Handle(handler Handler) {
	handlers.process = handler
	warmAllocator()
}

// Validate registers a handler that checks a message before a message is accepted.
func Validate(handler Handler) { handlers.validate = handler }

// HandleResults registers a handler that runs after a queued message's last attempt.
func HandleResults(handler Handler) { handlers.handleResults = handler }

var reseedHooks []func()

// Reseed registers, from init, a function that a module runs before each message, once math/rand's
// top-level functions have been reseeded. It must reseed or replace every generator that was seeded
// while initialising, those of imported packages too. The host then keeps its snapshot, instead of
// initialising the module for each message. Outside a module, hook is never called.
func Reseed(hook func()) { reseedHooks = append(reseedHooks, hook) }

// Warm runs work, from init, and then warms the allocator again. A cache that work fills
// is part of the snapshot, whereas one that a handler fills is discarded after the message.
func Warm(work func()) {
	work()
	warmAllocator()
}

// Run performs one step with handler. A panic is a failure, and its stack goes to the log. An error from task
// takes precedence over the handler's. Run uses task from one goroutine at a time, and not after it has returned.
// Operations overlap only if task is an abi.AwaitInterrupter.
func Run(task abi.Task, handler Handler) (verdict abi.Verdict, retryAfter time.Duration, err error) {
	state := &struct {
		context Context
		run     execution
		task    copyingTask
	}{task: copyingTask{Task: task}}
	state.context.run, state.run.task = &state.run, &state.task
	state.run.interrupter, _ = task.(abi.AwaitInterrupter)
	return state.context.runHandler(handler)
}

func (c *Context) runHandler(handler Handler) (verdict abi.Verdict, retryAfter time.Duration, err error) {
	// This also recovers from an error whose methods panic, such as a nil pointer.
	defer func() {
		if value := recover(); value != nil {
			verdict, retryAfter, err = abi.Failed, 0, c.handlePanic(value)
		}
		if abortErr := c.run.finish(); abortErr != nil {
			verdict, retryAfter, err = abi.Failed, 0, abortErr
		}
	}()
	if err = callHandler(handler, c); err == nil {
		return abi.Succeeded, 0, nil
	}
	verdict, retryAfter = classifyError(err)
	return verdict, retryAfter, err
}

func (c *Context) handlePanic(value any) error {
	stack := make([]byte, 4<<10)
	stack = stack[:runtime.Stack(stack, false)]
	err := fmt.Errorf("panic: %v", value)
	c.run.lock()
	defer c.run.unlock()
	if c.run.abortErr == nil {
		// The panic is the cause to report, even if the log is full.
		_ = c.run.task.Log(abi.LevelError, string(stack))
	}
	return err
}
