package guesttest

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// deadlockTimeout is the simulated time after which a handler that has not returned is reported as deadlocked.
const deadlockTimeout = 100 * 365 * 24 * time.Hour

var errDeadlock = errors.New("deadlock: all of the handler's goroutines are blocked, and no operation or timer can wake them")

// RunWorkflow is RunQueued for a handler that uses goroutines, timers or contexts. It runs in a testing/synctest bubble,
// whose clock advances only when every goroutine is blocked, so nothing waits in real time.
//
// A stub takes as long as it sleeps: see After. An operation ends at its timeout if its stub is slower, and a wait
// does so too if its stub is nil or returns guest.ErrTimeout. As on the host, the handler gets one result at a time,
// each when it is blocked. Results of the same instant are ordered by operation, name, key and document.
func RunWorkflow(t *testing.T, handler guest.Handler, message Message, channels Channels) (result Result) {
	t.Helper()
	// The host discards the goroutines that outlive a handler, whereas synctest panics.
	defer func() {
		if value := recover(); value != nil && !strings.HasPrefix(fmt.Sprint(value), "deadlock: main bubble goroutine has exited") {
			panic(value)
		}
	}()
	synctest.Test(t, func(t *testing.T) {
		result = newWorkflow(newRootTask(modeQueued, message, channels)).runToEnd(t.Context(), handler)
	})
	return result
}

// After returns a stub for RunWorkflow that answers with document once delay has passed since its operation began.
func After(delay time.Duration, document []byte) guest.Handler {
	return func(c *guest.Context) error {
		time.Sleep(delay)
		c.SetDocument(document)
		return nil
	}
}

func (w *workflow) runToEnd(ctx context.Context, handler guest.Handler) Result {
	started, finished := time.Now(), make(chan Result, 1)
	go func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		// With a context that can be cancelled, the handler's own calls are concurrent too, as they are in a module.
		result := w.run(func(c *guest.Context) error { return handler(c.WithContext(ctx)) })
		for _, pending := range w.listOperations() {
			w.cancel(pending)
		}
		finished <- result
	}()
	result := Result{Edges: abi.Edges{abi.EdgeFail}, Err: errDeadlock}
	select {
	case result = <-finished:
	case <-time.After(deadlockTimeout):
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	result.Cancelled, result.Elapsed = sortOperations(w.cancelled), time.Since(started)
	return w.addRecords(result)
}
