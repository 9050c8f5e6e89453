package worker

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

var errInjected = errors.New("injected failure")

var retrySettings = model.Settings{Retry: model.Retry{MaxAttempts: 5, Backoff: model.Duration(time.Second), MaxBackoff: model.Duration(5 * time.Second)}}

// completeWith emits a message, and commits one attempt that starts from progress and ends with result. It returns the stored entry.
func (f *fixture) completeWith(progress storage.Progress, result executor.StepResult) *storage.Entry {
	f.t.Helper()
	f.addChannel("orders", retrySettings, succeed)
	id := f.emit("orders", "")[0]
	m := f.claimOne("orders")
	m.entry.Progress = progress
	requireNoError(f.t, f.completeAttempt(f.t.Context(), m, result))
	requireNoError(f.t, f.Store.Commit(f.t.Context(), &m.batch))
	return f.findEntry(id)
}

var (
	retryResult       = executor.StepResult{Status: abi.StatusRetry, Edges: abi.Edges{abi.EdgeFail}, Err: errInjected}
	timeoutResult     = executor.StepResult{Status: abi.StatusTimeout, Edges: abi.Edges{abi.EdgeTimeout}, Err: errInjected}
	outOfMemoryResult = executor.NewFailedResult(budget.ErrExhausted)
)

func TestCompleteAttemptSchedulesRetry(t *testing.T) {
	retryAfterResult := retryResult
	retryAfterResult.RetryAfter = time.Hour
	for _, test := range []struct {
		name     string
		progress storage.Progress
		result   executor.StepResult
		// Jitter shortens expectedDelay by up to a quarter.
		expectedDelay                                  time.Duration
		expectedAttemptCount, expectedOutOfMemoryCount int
	}{
		{"first retry", storage.Progress{}, retryResult, time.Second, 1, 0},
		{"delay doubles", storage.Progress{Attempts: 2}, retryResult, 4 * time.Second, 3, 0},
		{"delay stops at maxBackoff", storage.Progress{Attempts: 3}, retryResult, 5 * time.Second, 4, 0},
		{"RetryAfter overrides maxBackoff", storage.Progress{}, retryAfterResult, time.Hour, 1, 0},
		{"timeout", storage.Progress{}, timeoutResult, time.Second, 1, 0},
		{"out of memory uses no attempt", storage.Progress{Attempts: 4}, outOfMemoryResult, 50 * time.Millisecond, 4, 1},
		{"out of memory past its limit", storage.Progress{OutOfMemoryRetryCount: maxOutOfMemoryRetries}, outOfMemoryResult, time.Second, 1, maxOutOfMemoryRetries},
	} {
		t.Run(test.name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				entry := f.completeWith(test.progress, test.result)
				if delay := time.Until(entry.NotBefore); delay < test.expectedDelay*3/4 || delay > test.expectedDelay {
					t.Errorf("got a delay of %s, expected %s less jitter", delay, test.expectedDelay)
				}
				assertEqual(t, "queue", entry.Kind, storage.QueueWork)
				assertEqual(t, "attempt count", entry.Progress.Attempts, test.expectedAttemptCount)
				assertEqual(t, "OutOfMemoryRetryCount", entry.Progress.OutOfMemoryRetryCount, test.expectedOutOfMemoryCount)
				assertEqual(t, "LastError", entry.Progress.LastError, test.result.Err.Error())
			})
		})
	}
}

func TestCompleteAttemptFinishesMessage(t *testing.T) {
	for _, test := range []struct {
		name          string
		attemptCount  int
		result        executor.StepResult
		expectedQueue storage.QueueKind
		expectedEdge  string
	}{
		{"success", 1, executor.StepResult{Status: abi.StatusOK, Edges: abi.Edges{abi.EdgeSuccess}}, storage.QueueSuccess, abi.EdgeSuccess},
		{"permanent failure", 0, executor.NewFailedResult(errInjected), storage.QueueFailure, abi.EdgeFail},
		{"retry at maxAttempts", 4, retryResult, storage.QueueFailure, abi.EdgeFail},
		{"timeout at maxAttempts", 4, timeoutResult, storage.QueueFailure, abi.EdgeTimeout},
	} {
		t.Run(test.name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				entry := f.completeWith(storage.Progress{Attempts: test.attemptCount}, test.result)
				assertEqual(t, "queue", entry.Kind, test.expectedQueue)
				assertEqual(t, "attempt count", entry.Attempts, test.attemptCount+1)
				assertOutcome(t, entry, test.expectedEdge, test.result.ErrorDetail())
			})
		})
	}
}

func TestDispatcherRunsRetryWhenItIsDue(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		start, runTimes := time.Now(), make(chan time.Duration, 10)
		f.addChannel("orders", model.Settings{Retry: model.Retry{MaxAttempts: 3}}, func(context.Context, *guest.Context) error {
			runTimes <- time.Since(start).Round(time.Second)
			return guest.RetryAfter(errInjected, time.Minute)
		})
		f.startDispatcher()
		id := f.emit("orders", "")[0]
		advanceClock(10 * time.Minute)
		assertOutcome(t, f.findEntry(id), abi.EdgeFail, errInjected.Error())
		close(runTimes)
		var actual []time.Duration
		for runTime := range runTimes {
			actual = append(actual, runTime)
		}
		assertEqual(t, "run times", actual, []time.Duration{0, time.Minute, 2 * time.Minute})
	})
}

func TestRedriveEndsBackoff(t *testing.T) {
	withFlowFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("api", model.Settings{}, func(_ context.Context, c *guest.Context) error {
			if c.Register(abi.SysAttempt) == "1" {
				return guest.RetryAfter(errors.New("unavailable"), time.Hour)
			}
			return nil
		})
		f.startDispatcher()
		delayed := f.emitWithKey("api", "", "", model.EmitOptions{Delay: time.Hour})
		assertErrorIs(t, "redrive of a delayed message", f.Outcomes.Redrive(t.Context(), delayed.String(), model.RedriveOptions{}), model.ErrConflict)
		id := f.emit("api", "")[0]
		requireNoError(t, f.Outcomes.Redrive(t.Context(), id.String(), model.RedriveOptions{}))
		synctest.Wait()
		assertEqual(t, "status", fmt.Sprint(f.getStatus(id).State, " ", f.getStatus(id).Attempts), "succeeded 2")
	})
}
