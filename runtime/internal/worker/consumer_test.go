package worker

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestGetClaimCapacity(t *testing.T) {
	// One worker runs 10 messages of this duration within prefetchDuration.
	const fastRunTime = prefetchDuration/10 - 1
	for _, test := range []struct {
		name                                                 string
		concurrency, runningCount, readyCount, inFlightCount int
		averageRunTime                                       time.Duration
		expected                                             int
	}{
		{name: "removed consumer", averageRunTime: fastRunTime, expected: 0},
		{name: "unmeasured processor", concurrency: 4, averageRunTime: prefetchDuration, expected: 4},
		{name: "slow processor with free workers", concurrency: 4, runningCount: 3, averageRunTime: time.Second, expected: 1},
		{name: "slow processor with no free worker", concurrency: 4, runningCount: 4, averageRunTime: time.Second, expected: 0},
		{name: "fast processor", concurrency: 1, averageRunTime: fastRunTime, expected: 11},
		{name: "half of the prefetched jobs remain", concurrency: 1, runningCount: 1, readyCount: 5, averageRunTime: fastRunTime, expected: 5},
		{name: "most prefetched jobs remain", concurrency: 1, runningCount: 1, readyCount: 6, averageRunTime: fastRunTime, expected: 0},
		{name: "instant processor", concurrency: 1, expected: maxPrefetchCount},
		{name: "commits lag behind", concurrency: 1, inFlightCount: maxInFlightCount - 2, expected: 3},
	} {
		consumer := queueConsumer{
			concurrency: test.concurrency, runningCount: test.runningCount, inFlightCount: test.inFlightCount,
			readyJobs: make([]*job, test.readyCount), averageRunTime: test.averageRunTime,
		}
		assertEqual(t, test.name, consumer.getClaimCapacity(), test.expected)
	}
}

func TestUnmeasuredChannelClaimsOnlyItsConcurrency(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		handler, unblock := newBlockingHandler()
		f.addChannel("orders", model.Settings{Concurrency: 3}, handler)
		f.startDispatcher()
		ids := f.emit("orders", repeatDocument("slow", 10)...)
		assertEqual(t, "states while blocked", f.countStates(ids...), stateCounts{model.Running: 3, model.Queued: 7})
		unblock()
		assertEqual(t, "final states", f.countStates(ids...), stateCounts{model.Succeeded: 10})
	})
}

// prefetchBehindBlockedJob makes a channel with one worker look fast, and then emits 20 messages that block it.
func (f *fixture) prefetchBehindBlockedJob() (ids []storage.ID, unblock func()) {
	f.t.Helper()
	handler, unblock := newBlockingHandler()
	f.addChannel("orders", model.Settings{Concurrency: 1}, handler)
	f.startDispatcher()
	f.emit("orders", repeatDocument("fast", 30)...)
	f.driver.takeRecorded()
	ids = f.emit("orders", repeatDocument("slow", 20)...)
	assertEqual(f.t, "states after the claim", f.countStates(ids...), stateCounts{model.Running: 20})
	return ids, unblock
}

func TestFastChannelPrefetchesInOneClaim(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.prefetchBehindBlockedJob()
		claims, _ := f.driver.takeRecorded()
		assertEqual(t, "claim count", len(claims), 1)
	})
}

func TestPrefetchedJobsAreReleasedAfterReadyJobTimeout(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		ids, _ := f.prefetchBehindBlockedJob()
		advanceClock(2 * readyJobTimeout)
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Running: 1, model.Queued: 19})
	})
}

func TestShutdownReleasesPrefetchedJobsAndFinishesRunningJob(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		ids, unblock := f.prefetchBehindBlockedJob()
		f.stopDispatcher()
		assertEqual(t, "states while blocked", f.countStates(ids...), stateCounts{model.Running: 1, model.Queued: 19})
		unblock()
		assertEqual(t, "final states", f.countStates(ids...), stateCounts{model.Succeeded: 1, model.Queued: 19})
	})
}

func TestClaimsStopAtPrefetchBudget(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.Executor.Budget.SetLimit(prefetchBudgetDivisor * 100_000)
		handler, unblock := newBlockingHandler()
		f.addChannel("orders", model.Settings{Concurrency: 10}, handler)
		f.startDispatcher()
		var ids []storage.ID
		for range 10 {
			ids = append(ids, f.emit("orders", strings.Repeat("x", 30_000))...)
		}
		assertEqual(t, "states while blocked", f.countStates(ids...), stateCounts{model.Running: 4, model.Queued: 6})
		unblock()
		assertEqual(t, "final states", f.countStates(ids...), stateCounts{model.Succeeded: 10})
	})
}

func TestClaimsBackOffDuringOutage(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("orders", model.Settings{}, succeed)
		f.startDispatcher()
		f.driver.takeRecorded()
		f.driver.setClaimError(queues.ErrUnavailable)
		ids := f.emit("orders", "")
		advanceClock(time.Second)
		claims, _ := f.driver.takeRecorded()
		assertEqual(t, "claims at 0, 10, 30, 70, 150, 310 and 630 ms", len(claims), 7)
		f.driver.setClaimError(nil)
		advanceClock(time.Second)
		assertEqual(t, "states after the outage", f.countStates(ids...), stateCounts{model.Succeeded: 1})
	})
}
