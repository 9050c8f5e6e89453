package messaging

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

func (f *fixture) sendSyncRequest(ctx context.Context) (model.Status, error) {
	return f.requester.Send(ctx, Sender{}, "orders", model.Message{}, model.RequestOptions{Sync: true, Timeout: time.Minute})
}

// replyToOldest replies to the first message in "orders".
func (f *fixture) replyToOldest(data string) error {
	id := f.ListEntries(ordersQueue)[0].ID.String()
	return f.requester.Reply(f.Context(), model.Reply{Service: "orders", ID: id, Data: []byte(data), IsSuccess: true, ConfirmationTimeout: time.Second})
}

func TestSyncRequestStaysQueuedAfterTimeout(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		start := time.Now()
		status := f.Must(f.sendSyncRequest(f.Context()))
		f.ExpectEqual("wait", time.Since(start), time.Minute)
		f.ExpectEqual("state", status.State, model.Queued)
		f.ExpectEqual("ID", status.ID, f.ListEntries(ordersQueue)[0].ID.String())
	})
}

func TestSyncCallerConfirmsReplyAndOnlySameReplyCanBeRepeated(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		waitForResult := startCall(func() (model.Status, error) { return f.sendSyncRequest(f.Context()) })
		f.RequireNoError(f.replyToOldest("approved"))
		f.ExpectEqual("document", string(f.Must(waitForResult()).Document), "approved")
		f.RequireNoError(f.replyToOldest("approved"))
		f.ExpectError(f.replyToOldest("declined"), model.ErrConflict, "answered already")
	})
}

func TestReplyToCancelledCallerIsUnconfirmed(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		ctx, cancel := context.WithCancel(f.Context())
		waitForResult := startCall(func() (model.Status, error) { return f.sendSyncRequest(ctx) })
		cancel()
		f.ExpectError(errorOf(waitForResult()), context.Canceled, "")
		f.ExpectError(f.replyToOldest("approved"), model.ErrUnconfirmed, "within 1s")
	})
}

func TestReplyToEmittedMessageRequiresDeferral(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.Must(f.emit("orders", "a", model.EmitOptions{}))
		f.ExpectError(f.replyToOldest("approved"), model.ErrConflict, "has not deferred")
	})
}
