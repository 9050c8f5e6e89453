package messaging

import (
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestAwaitEndsAtOutcomeOrShutdown(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		id := f.Must(f.emit("orders", "a", model.EmitOptions{}))
		await := func() (model.Status, error) { return f.outcomes.Await(f.Context(), id.String()) }
		start, waitForResult := time.Now(), startCall(await)
		f.finishMessage(id, storage.Outcome{Edges: success, HasOutput: true, Document: storage.Payload{Inline: []byte("output")}})
		status := f.Must(waitForResult())
		f.ExpectEqual("state", status.State, model.Succeeded)
		f.ExpectEqual("document", string(status.Document), "output")
		f.ExpectEqual("wait", time.Since(start), 0)

		id = f.Must(f.emit("orders", "b", model.EmitOptions{}))
		waitForResult = startCall(await)
		f.shutDown()
		f.ExpectError(errorOf(waitForResult()), model.ErrClosed, "shutting down")
	})
}

func TestRedriveRequeuesOnlyFailures(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		id := f.Must(f.emit("orders", "a", model.EmitOptions{}))
		f.ExpectError(f.outcomes.Redrive(f.Context(), id.String(), model.RedriveOptions{}), model.ErrConflict, "is queued")
		f.finishMessage(id, storage.Outcome{Edges: failure})
		f.RequireNoError(f.outcomes.Redrive(f.Context(), id.String(), model.RedriveOptions{}))
		f.ExpectEqual("state", f.Must(f.outcomes.GetStatus(f.Context(), id.String())).State, model.Queued)
		f.ExpectDocuments(ordersQueue, "a")
	})
}

func TestUnreadOutcomeOfRequestSurvivesPurge(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		var ids [2]string
		for i := range ids {
			ids[i] = f.Must(f.requester.Send(f.Context(), Sender{}, "orders", model.Message{}, model.RequestOptions{})).ID
			f.finishMessage(f.Must(storage.ParseID(ids[i])), storage.Outcome{Edges: success})
		}
		readID, unreadID := ids[0], ids[1]
		f.Must(f.outcomes.GetStatus(f.Context(), readID))
		f.RequireNoError(f.outcomes.FlushReceipts(f.Context()))
		f.ExpectEqual("purged count", f.Must(f.outcomes.Purge(f.Context(), "orders", model.QueueSuccess)), 2)
		f.ExpectError(errorOf(f.outcomes.GetStatus(f.Context(), readID)), model.ErrNotFound, readID)
		f.ExpectEqual("state of the unread request", f.Must(f.outcomes.GetStatus(f.Context(), unreadID)).State, model.Succeeded)
	})
}
