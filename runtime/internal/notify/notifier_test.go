package notify

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestNotifyValidatesData(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		notify := func(data string) error {
			return errorOf(f.notifier.Notify(f.Context(), newSubmission("a", data, model.NotifyOptions{})))
		}
		f.putConfig(model.NotifyConfig{})
		f.ExpectError(notify("1"), model.ErrInvalidDocument, "carry no data")
		f.putConfig(model.NotifyConfig{Schema: []byte(`{"type": "integer"}`)})
		f.ExpectError(notify("true"), model.ErrInvalidDocument, "integer")
		f.ExpectError(notify(strings.Repeat("1", int(maxDataBytes)+1)), model.ErrTooLarge, "notification limit")
		f.RequireNoError(notify(schema.ByteOrderMark + "1"))
		f.ExpectDocuments(pendingQueue, "1")
	})
}

func TestNotifyDeduplicatesByIdempotencyKey(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		options := model.NotifyOptions{IdempotencyKey: "key"}
		originalID := f.sendNotification("a", "1", options)
		f.ExpectEqual("ID of the duplicate", f.sendNotification("a", "1", options), originalID)
		f.ExpectError(errorOf(f.notifier.Notify(f.Context(), newSubmission("b", "1", options))), model.ErrIdempotencyMismatch, `"key"`)
		f.expectNextData("a", "1", timedOut)
	})
}

func TestExpiredNotificationGoesToOnExpireChannel(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("expired", model.Settings{})
		f.putConfig(model.NotifyConfig{Schema: []byte("{}"), OnExpire: "expired"})
		f.sendNotification("a", "1", model.NotifyOptions{TTL: time.Second})
		f.sendNotification("a", "2", model.NotifyOptions{})
		time.Sleep(2 * time.Second)
		f.expectNextData("a", "2")
		f.runTasks(storage.NotificationExpiryTimers, f.notifier.RunExpiryTask)
		f.ExpectDocuments(storage.QueueWork.Of("expired"), "1")
		f.ExpectDocuments(pendingQueue)
	})
}

func TestListPaginatesByKeyAndOmitsDiscarded(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		var ids []string
		for _, key := range []string{"a", "b", "a", "a"} {
			ids = append(ids, f.sendNotification(key, "1", model.NotifyOptions{}))
		}
		f.RequireNoError(f.notifier.Discard(f.Context(), configName, ids[2]))
		f.ExpectError(f.notifier.Discard(f.Context(), configName, ids[2]), model.ErrNotFound, "no pending notification")
		f.ExpectError(f.notifier.Discard(f.Context(), "other", ids[0]), model.ErrNotFound, "no pending notification")

		var listedIDs []string
		getID := func(entry *storage.Entry) string { return DescribeNotification(entry).ID }
		for options, hasMore := (model.ListOptions{Key: new("a"), Limit: 1}), true; hasMore; hasMore = options.Cursor != "" {
			page := f.Must(f.notifier.List(f.Context(), configName, options, getID, notificationQueueKinds...))
			listedIDs, options.Cursor = append(listedIDs, page.Items...), page.Next
		}
		f.ExpectEqual("listed IDs", listedIDs, []string{ids[0], ids[3]})
	})
}
