package worker

import (
	"context"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestBisectJobsTakesLogarithmicRoundTrips(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const roundTrip = time.Millisecond
		var found atomic.Int64
		var retry func([]*job)
		retry = func(jobs []*job) {
			time.Sleep(roundTrip)
			if len(jobs) == 1 {
				found.Add(1)
			} else {
				bisectJobs(jobs, retry)
			}
		}
		started := time.Now()
		retry(make([]*job, 500))
		if trips := time.Since(started) / roundTrip; found.Load() != 500 || trips > 10 {
			t.Errorf("found %d of 500 jobs in %d round trips, expected all in 10", found.Load(), trips)
		}
	})
}

// holdFirstCommit emits a message whose commit blocks, and then count more, which finish and wait for the next shared commit.
func (f *fixture) holdFirstCommit(count int) (waitingIDs []storage.ID, resume func()) {
	f.t.Helper()
	f.addChannel("orders", model.Settings{}, succeed)
	f.startDispatcher()
	resumed := make(chan struct{})
	f.driver.setBeforeCommit(func(commit *queues.Commit) error {
		if len(commit.Moves) > 0 {
			<-resumed
		}
		return nil
	})
	f.emit("orders", "first")
	return f.emit("orders", repeatDocument("", count)...), func() { close(resumed) }
}

// listCommitSizes returns the number of messages that each commit since the last takeRecorded tried to finish, in ascending order.
func (f *fixture) listCommitSizes() (sizes []int) {
	_, commits := f.driver.takeRecorded()
	for _, commit := range commits {
		sizes = append(sizes, len(commit.Moves))
	}
	slices.Sort(sizes)
	return sizes
}

func TestJobsThatFinishDuringCommitShareTheNext(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		ids, resume := f.holdFirstCommit(maxPrefetchCount + 8)
		f.driver.takeRecorded()
		resume()
		assertEqual(t, "commit sizes", f.listCommitSizes(), []int{8, maxPrefetchCount})
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Succeeded: len(ids)})
	})
}

func TestSharedCommitIsBisectedAroundLostLease(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		ids, resume := f.holdFirstCommit(16)
		f.revokeLease(ids[5])
		f.driver.takeRecorded()
		resume()
		assertEqual(t, "commit sizes", f.listCommitSizes(), []int{1, 1, 2, 2, 4, 4, 8, 8, 16})
		assertEqual(t, "queue of the lost job", f.findEntry(ids[5]).Kind, storage.QueueWork)
		assertEqual(t, "states of the other jobs", f.countStates(slices.Delete(ids, 5, 6)...), stateCounts{model.Succeeded: 15})
	})
}

func TestCommitIsRetriedDuringOutageWithoutAnotherRun(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		var runCount atomic.Int64
		f.addChannel("orders", model.Settings{}, func(context.Context, *guest.Context) error {
			runCount.Add(1)
			return nil
		})
		ids := f.emit("orders", "")
		f.driver.setBeforeCommit(func(*queues.Commit) error { return queues.ErrUnavailable })
		f.startDispatcher()
		advanceClock(time.Second)
		assertEqual(t, "states during the outage", f.countStates(ids...), stateCounts{model.Running: 1})
		f.driver.setBeforeCommit(nil)
		advanceClock(time.Second)
		assertEqual(t, "states after the outage", f.countStates(ids...), stateCounts{model.Succeeded: 1})
		assertEqual(t, "run count", runCount.Load(), 1)
	})
}
