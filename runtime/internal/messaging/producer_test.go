package messaging

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestIdempotencyKeyDeduplicatesWithinChannelFor24Hours(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("invoices", model.Settings{})
		options := model.EmitOptions{IdempotencyKey: "key"}
		originalID := f.Must(f.emit("orders", "a", options))
		f.ExpectEqual("ID of the duplicate", f.Must(f.emit("orders", "a", options)), originalID)
		f.ExpectError(errorOf(f.emit("orders", "b", options)), model.ErrIdempotencyMismatch, `"key"`)
		f.ExpectDocuments(ordersQueue, "a")

		f.Must(f.emit("invoices", "b", options))
		f.ExpectDocuments(storage.QueueWork.Of("invoices"), "b")

		stored := f.Must(f.Store.GetRecord(f.Context(), NewIdempotencyRecord("emit/orders", "key", nil).recordKey))
		f.ExpectEqual("TTL of the record", time.Until(stored.Expires), 24*time.Hour)
	})
}

func TestKeyAloneIgnoresContentMismatch(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		options := model.EmitOptions{IdempotencyKey: "key", KeyAlone: true}
		originalID := f.Must(f.emit("orders", "a", options))
		f.ExpectEqual("ID of the duplicate", f.Must(f.emit("orders", "b", options)), originalID)
		f.ExpectDocuments(ordersQueue, "a")
	})
}

func TestDuplicateSucceedsWhenChannelIsFullOrDeleted(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("orders", model.Settings{MaxDepth: 1})
		options := model.EmitOptions{IdempotencyKey: "key"}
		originalID := f.Must(f.emit("orders", "a", options))
		f.ExpectEqual("ID while full", f.Must(f.emit("orders", "a", options)), originalID)
		f.RequireNoError(f.Catalog.Delete(f.Context(), "orders", true, nil))
		f.ExpectEqual("ID after the deletion", f.Must(f.emit("orders", "a", options)), originalID)
	})
}

func TestSubmitStoresAllMessagesOrNone(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("orders", model.Settings{MaxDepth: 2})
		valid, invalid := newSubmission("orders", "a", model.EmitOptions{}), newSubmission("missing", "b", model.EmitOptions{})
		submit := func(submissions ...Submission) error {
			return f.producer.Submit(f.Context(), Sender{}, "", submissions)
		}
		f.ExpectError(submit(valid, invalid), model.ErrChannelNotFound, "messages[1]")
		f.ExpectError(submit(valid, valid, valid), model.ErrTooLarge, "maxDepth of 2")
		f.ExpectDocuments(ordersQueue)
		f.ExpectDocuments(storage.QueueFallout.Of(""), "b")

		f.RequireNoError(submit(valid))
		f.ExpectError(submit(valid, valid), model.ErrQueueFull, `"orders"`)
		f.ExpectDocuments(ordersQueue, "a")
	})
}

type stubValidator struct{ err error }

func (v stubValidator) Validate(context.Context, Origin, *catalog.Channel, model.Message) error {
	return v.err
}

func TestOnlyInvalidMessageIsStoredInFallout(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("orders", model.Settings{Schema: []byte("{}")})
		submit := func(document string, validationErr error) error {
			return f.producer.Submit(f.Context(), Sender{Validator: stubValidator{validationErr}}, "", []Submission{newSubmission("orders", document, model.EmitOptions{})})
		}
		f.ExpectError(submit("unchecked", model.ErrBusy.Errorf("no slot")), model.ErrBusy, "no slot")
		err := submit("invalid", model.ErrInvalidDocument.Errorf("no id"))
		rejection, ok := errors.AsType[*model.Error](err)
		if !ok {
			f.Fatalf("got the error %v, expected a *model.Error", err)
		}
		f.ExpectDocuments(storage.QueueFallout.Of("orders"), "invalid")
		f.ExpectEqual("stored error", f.Must(f.outcomes.GetStatus(f.Context(), rejection.FalloutID)).ErrorDetail, err.Error())
		f.ExpectDocuments(ordersQueue)
	})
}

func TestMaxDepthCountsFailuresButNotSuccesses(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("orders", model.Settings{MaxDepth: 1})
		f.finishMessage(f.Must(f.emit("orders", "a", model.EmitOptions{})), storage.Outcome{Edges: success})
		f.finishMessage(f.Must(f.emit("orders", "b", model.EmitOptions{})), storage.Outcome{Edges: failure})
		f.ExpectError(errorOf(f.emit("orders", "c", model.EmitOptions{})), model.ErrQueueFull, "maxDepth")
	})
}

func TestWaitForRoomEndsAtTimeoutCapacityOrShutdown(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("orders", model.Settings{MaxDepth: 1})
		firstID := f.Must(f.emit("orders", "a", model.EmitOptions{}))
		emitWaiting := func() (storage.ID, error) { return f.emit("orders", "b", model.EmitOptions{WaitForRoom: time.Second}) }
		start := time.Now()
		f.ExpectError(errorOf(emitWaiting()), model.ErrQueueFull, "maxDepth")
		f.ExpectEqual("wait until the timeout", time.Since(start), time.Second)

		waitForResult := startCall(emitWaiting)
		f.finishMessage(firstID, storage.Outcome{Edges: success})
		f.Must(waitForResult())
		f.ExpectDocuments(ordersQueue, "b")

		start, waitForResult = time.Now(), startCall(emitWaiting)
		f.shutDown()
		f.ExpectError(errorOf(waitForResult()), model.ErrQueueFull, "maxDepth")
		f.ExpectEqual("wait until the shutdown", time.Since(start), 0)
	})
}

func TestStageMessageReservesDepthBeforeCommit(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("orders", model.Settings{MaxDepth: 1})
		var effects storage.Batch
		stage := func() error {
			return f.producer.StageMessage(f.Context(), &effects, Sender{}, new(newSubmission("orders", "staged", model.EmitOptions{})))
		}
		f.RequireNoError(stage())
		f.ExpectError(stage(), model.ErrQueueFull, "maxDepth")
		f.ExpectDocuments(ordersQueue)

		f.Must(f.emit("orders", "emitted", model.EmitOptions{}))
		f.RequireNoError(f.Store.Commit(f.Context(), &effects))
		f.ExpectEqual("depth after the commit", f.Must(f.Store.MeasureDepth(f.Context(), "orders")), 2)
	})
}

func TestDelayResetsHopCount(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		stage := func(hopCount int, delay time.Duration) error {
			return f.producer.StageMessage(f.Context(), new(storage.Batch), Sender{HopCount: hopCount}, new(newSubmission("orders", "", model.EmitOptions{Delay: delay})))
		}
		f.RequireNoError(stage(maxHops, 0))
		f.ExpectError(stage(maxHops+1, 0), model.ErrInvalid, "64 hops")
		f.RequireNoError(stage(maxHops+1, time.Second))
	})
}

func TestSubmitStreamEnforcesDocumentLimit(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.producer.Limits.Document = 4
		submit := func(document string, size int64) error {
			return errorOf(f.producer.SubmitStream(f.Context(), Sender{}, Submission{Channel: "orders"}, strings.NewReader(document), size))
		}
		f.RequireNoError(submit("1234", -1))
		f.ExpectError(submit("12345", -1), model.ErrTooLarge, "document limit")
		f.ExpectError(submit("12345", 5), model.ErrTooLarge, "document limit")
		f.ExpectDocuments(ordersQueue, "1234")
	})
}
