package messaging

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

var routes = map[string][]string{abi.EdgeSuccess: {"invoices", "audit"}, abi.EdgeFail: {"audit"}}

// routeOutcome emits a message to "orders", and commits the messages that routes sends for outcome.
func (f *fixture) routeOutcome(outcome storage.Outcome) (parentID storage.ID, err error) {
	f.Helper()
	parent := f.Must(f.Store.FindEntry(f.Context(), f.Must(f.emit("orders", "input", model.EmitOptions{}))))
	batch, err := f.producer.RouteOutcome(f.Context(), routes, parent, &outcome, "")
	if batch != nil {
		f.RequireNoError(f.Store.Commit(f.Context(), batch))
	}
	return parent.ID, err
}

func TestRouteOutcomeSendsOutputOnlyOnSuccess(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("invoices", model.Settings{})
		f.PutChannel("audit", model.Settings{})
		output := storage.Payload{Inline: []byte("output")}
		f.Must(f.routeOutcome(storage.Outcome{Edges: success, HasOutput: true, Document: output}))
		f.Must(f.routeOutcome(storage.Outcome{Edges: success}))
		f.Must(f.routeOutcome(storage.Outcome{Edges: abi.Edges{abi.EdgeTimeout}}))
		parentID := f.Must(f.routeOutcome(storage.Outcome{Edges: failure, HasOutput: true, Document: output, Error: "declined"}))
		f.ExpectDocuments(storage.QueueWork.Of("invoices"), "output", "input")
		f.ExpectDocuments(storage.QueueWork.Of("audit"), "output", "input", "input")

		routedFailure := f.ListEntries(storage.QueueWork.Of("audit"))[2].Envelope
		f.ExpectEqual("registers", routedFailure.Registers, abi.Registers{errorRegister: "declined"})
		f.ExpectEqual("parent", routedFailure.ParentID, parentID)
		f.ExpectEqual("hop count", routedFailure.HopCount, 1)
	})
}

func TestRouteOutcomeAllowsTwiceMaxDepth(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("audit", model.Settings{MaxDepth: 1})
		f.Must(f.routeOutcome(storage.Outcome{Edges: failure}))
		f.Must(f.routeOutcome(storage.Outcome{Edges: failure}))
		if _, err := f.routeOutcome(storage.Outcome{Edges: failure}); err == nil || !strings.Contains(err.Error(), "twice its maxDepth") {
			f.Errorf("got the error %v, expected one about twice the maxDepth", err)
		}

		// The cached depth still says that the channel is full.
		f.finishMessage(f.ListEntries(storage.QueueWork.Of("audit"))[0].ID, storage.Outcome{Edges: success})
		f.Must(f.routeOutcome(storage.Outcome{Edges: failure}))
		f.ExpectDocuments(storage.QueueWork.Of("audit"), "input", "input")
	})
}

func TestRouteOutcomeSendsNothingIfOneTargetIsMissing(t *testing.T) {
	runWithFixture(t, func(f *fixture) {
		f.PutChannel("invoices", model.Settings{})
		f.ExpectError(errorOf(f.routeOutcome(storage.Outcome{Edges: success})), model.ErrChannelNotFound, `cannot route to "audit"`)
		f.ExpectDocuments(storage.QueueWork.Of("invoices"))
	})
}
