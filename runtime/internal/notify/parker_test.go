package notify

import (
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// beginWait stores a message with a format 1 wait of one minute for key. PollWait adds the missing waiter.
func (f *fixture) beginWait(key string) (entry *storage.Entry, result *storage.Outcome, guards *storage.Batch) {
	f.Helper()
	id, waiterID, now := storage.NewID(), storage.NewID(), f.Store.Now()
	var batch storage.Batch
	batch.EnqueueMessage(id, "orders", new(storage.Envelope), now, 0)
	f.RequireNoError(f.Store.Commit(f.Context(), &batch))
	entry = f.Must(f.Store.FindEntry(f.Context(), id))
	entry.Progress.Wait = &storage.Wait{Kind: model.WaitNotification, Config: configName, Key: key, Since: now, Deadline: now.Add(time.Minute), Waiter: waiterID[:]}
	result, guards, err := f.parker.PollWait(f.Context(), entry)
	f.RequireNoError(err)
	return entry, result, guards
}

func (f *fixture) pollWait(entry *storage.Entry) *storage.Outcome {
	f.Helper()
	result, _, err := f.parker.PollWait(f.Context(), entry)
	f.RequireNoError(err)
	return result
}

func TestPollWaitTakesStoredNotification(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.sendNotification("a", "1", model.NotifyOptions{})
		entry, result, _ := f.beginWait("a")
		f.ExpectEqual("result", result, NewDeliveryOutcome([]byte("1")))
		f.ExpectEqual("wait", entry.Progress.Wait, nil)
		f.ExpectDocuments(pendingQueue)
	})
}

func TestReleaseGuardsFailOnceResultIsStored(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		entry, _, guards := f.beginWait("a")
		f.ExpectEqual("result before the notification", f.pollWait(entry), nil)
		f.RequireNoError(f.Store.Commit(f.Context(), guards))
		f.sendNotification("a", "1", model.NotifyOptions{})
		if err := f.Store.Commit(f.Context(), guards); !storage.IsConflict(err) {
			f.Errorf("got the error %v, expected a conflict", err)
		}
		f.ExpectEqual("data", string(f.pollWait(entry).Document.Inline), "1")
	})
}

func TestParkedWaitGetsOnlyNotificationSentBeforeDeadline(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		onTime, _, _ := f.beginWait("a")
		late, _, _ := f.beginWait("b")
		f.commitStagedNotification("a", "1")
		time.Sleep(2 * time.Minute)
		f.commitStagedNotification("b", "2")
		f.ExpectEqual("data sent before the deadline", string(f.pollWait(onTime).Document.Inline), "1")
		f.ExpectEqual("result after the deadline", f.pollWait(late), NewTimeoutOutcome(configName, "b"))
		f.ExpectDocuments(pendingQueue, "2")
	})
}
