package notify

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// addDeadWaiter stores an in-memory waiter whose node never accepts an offer.
func (f *fixture) addDeadWaiter(key string) {
	f.Helper()
	waiter := storage.Waiter{ID: storage.NewID(), Config: configName, Key: key, Node: "dead", Created: f.Store.Now(), Deadline: f.Store.Now().Add(time.Minute)}
	var batch storage.Batch
	batch.AddWaiter(&waiter)
	f.RequireNoError(f.Store.Commit(f.Context(), &batch))
}

func (f *fixture) runMaintenance() {
	f.Helper()
	f.RequireNoError(f.notifier.RemoveStaleWaiters(f.Context(), f.Must(f.Store.MeasureUsage(f.Context()))))
}

func TestUnacceptedOfferIsRequeuedAheadOfPending(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addDeadWaiter("a")
		f.sendNotification("a", "1", model.NotifyOptions{})
		f.sendNotification("a", "2", model.NotifyOptions{})
		time.Sleep(offerTimeout)
		f.runMaintenance()
		f.ExpectDocuments(storage.Offers, "1")

		time.Sleep(time.Second)
		f.runMaintenance()
		f.expectNextData("a", "1", "2", timedOut)
	})
}

func TestRequeuedOfferSkipsOtherWaitersOfDeadNode(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addDeadWaiter("a")
		f.addDeadWaiter("a")
		waitForData := f.startWait(f.Context(), "a", model.WaitOptions{})
		f.sendNotification("a", "1", model.NotifyOptions{})
		time.Sleep(offerTimeout + time.Second)
		f.runMaintenance()
		f.runTasks(storage.MatchTasks, f.notifier.RunMatchTask)
		f.ExpectEqual("data", f.Must(waitForData()), "1")
	})
}

func TestSweepRemovesOnlyExpiredWaiters(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.addDeadWaiter("expired")
		time.Sleep(2 * time.Minute)
		f.addDeadWaiter("unexpired")
		for range roundsPerSweep {
			f.runMaintenance()
		}
		page := f.Must(f.notifier.List(f.Context(), configName, model.ListOptions{}, func(entry *storage.Entry) string { return DescribeWaiter(entry).Key }, storage.QueueWaiters))
		f.ExpectEqual("keys of the waiters", page.Items, []string{"unexpired"})
	})
}

func TestWaitTakesUnmatchedNotificationAtTimeout(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		waitForData := f.startWait(f.Context(), "a", model.WaitOptions{})
		f.commitStagedNotification("a", "1")
		f.ExpectEqual("data", f.Must(waitForData()), "1")
	})
}

func TestCancelledWaitConsumesNothing(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		waitForData := f.startWait(ctx, "a", model.WaitOptions{})
		cancel()
		f.ExpectError(errorOf(waitForData()), context.Canceled, "")
		f.sendNotification("a", "1", model.NotifyOptions{})
		f.expectNextData("a", "1")
	})
}

func TestWaitsWithSameIdempotencyKeyShareOneNotification(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		options := model.WaitOptions{IdempotencyKey: "key"}
		waitForOriginal, waitForConcurrent := f.startWait(f.Context(), "a", options), f.startWait(f.Context(), "a", options)
		f.sendNotification("a", "1", model.NotifyOptions{})
		f.sendNotification("a", "2", model.NotifyOptions{})
		shared := f.Must(waitForOriginal())
		f.ExpectEqual("data of the concurrent wait", f.Must(waitForConcurrent()), shared)
		f.ExpectEqual("data of a later retry", f.Must(f.startWait(f.Context(), "a", options)()), shared)
		f.expectNextData("a", map[string]string{"1": "2", "2": "1"}[shared], timedOut)
	})
}

func TestForcedConfigDeletionEndsWait(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		waitForData := f.startWait(f.Context(), "a", model.WaitOptions{})
		f.ExpectError(f.Catalog.DeleteConfig(f.Context(), configName, false, nil), model.ErrConflict, "waiters")
		f.RequireNoError(f.Catalog.DeleteConfig(f.Context(), configName, true, nil))
		f.ExpectError(errorOf(waitForData()), model.ErrNotFound, configName)
	})
}
