package worker

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/model"
)

func TestCrashRetryLimiterStaggersRetriesAndIsolatesFinalAttempt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const runTime = time.Second
		limiter, start := NewCrashRetryLimiter(), time.Now()
		isFinalAttempt := []bool{false, false, true, false}
		startTimes := make([]time.Duration, len(isFinalAttempt))
		var retries sync.WaitGroup
		for i := range isFinalAttempt {
			retries.Go(func() {
				release, err := limiter.acquire(t.Context(), isFinalAttempt[i])
				if err != nil {
					t.Error(err)
					return
				}
				defer release()
				startTimes[i] = time.Since(start)
				time.Sleep(runTime)
			})
			synctest.Wait()
		}
		retries.Wait()
		const interval = crashRetryStartInterval
		assertEqual(t, "start times", startTimes, []time.Duration{0, interval, interval + runTime, interval + 2*runTime})
	})
}

// simulateCrash leaves the next message of channel as a crashed node would: with crashCount stored and its lease expired.
func (f *fixture) simulateCrash(channel string, crashCount int) {
	f.t.Helper()
	m := f.claimOne(channel)
	m.entry.Progress.CrashCount = crashCount
	m.batch.SaveProgress(m.entry)
	requireNoError(f.t, f.Store.Commit(f.t.Context(), &m.batch))
	advanceClock(testLeaseDuration + time.Second)
}

func TestCrashRetryStoresCrashCountBeforeRunAndUsesNoAttempt(t *testing.T) {
	for crashCount := range maxCrashCount {
		withFixture(t, func(t *testing.T, f *fixture) {
			handler, unblock := newBlockingHandler()
			f.addChannel("orders", model.Settings{}, handler)
			id := f.emit("orders", "slow")[0]
			f.simulateCrash("orders", crashCount)
			f.startDispatcher()
			assertEqual(t, "CrashCount during the run", f.findEntry(id).Progress.CrashCount, crashCount+1)
			unblock()
			assertEqual(t, "states", f.countStates(id), stateCounts{model.Succeeded: 1})
			assertEqual(t, "attempt count", f.findEntry(id).Attempts, 1)
		})
	}
}

func TestCrashCountIsResetByRunThatAsksForRetry(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("orders", model.Settings{}, func(context.Context, *guest.Context) error { return guest.Retry(errInjected) })
		id := f.emit("orders", "")[0]
		f.simulateCrash("orders", maxCrashCount-1)
		f.startDispatcher()
		progress := f.findEntry(id).Progress
		assertEqual(t, "CrashCount", progress.CrashCount, 0)
		assertEqual(t, "attempt count", progress.Attempts, 1)
	})
}

func TestMessageAtMaxCrashCountFailsWithoutRunning(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("orders", model.Settings{}, func(context.Context, *guest.Context) error {
			t.Error("the message ran, expected no run")
			return nil
		})
		id := f.emit("orders", "")[0]
		f.simulateCrash("orders", maxCrashCount)
		f.startDispatcher()
		assertOutcome(t, f.findEntry(id), abi.EdgeFail, "died or stalled 3 times")
	})
}
