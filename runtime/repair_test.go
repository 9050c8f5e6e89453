package runtime_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

func TestRepairActsOnlyOnMatches(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openSearchNode(indexedOrders, "a", "b")
		messages, ctx := n.rt.Messages(), s.Context()
		timeouts := []string{n.finishMessage("a", "", "error", "order 17 timed out after 1.5s"), n.finishMessage("b", "", "error", "order A-2041 timed out after 30s")}
		declined := n.finishMessage("a", `{"id":9}`, "error", "card declined")
		for _, channel := range []string{"a", "b"} {
			s.must(errorOf(n.rt.Channels().Pause(ctx, channel)))
		}
		expectCount := func(expected int) func(runtime.RepairResult, error) {
			return func(result runtime.RepairResult, err error) {
				s.Helper()
				s.must(err)
				expectEqual(s, "the count", result.Count, expected)
			}
		}
		for _, filter := range []runtime.Filter{{}, {Channel: "a"}, {State: runtime.Failed}} {
			s.expectError(errorOf(messages.Redrive(ctx, filter)), runtime.ErrInvalid, "set all")
			s.expectError(errorOf(messages.Cancel(ctx, filter)), runtime.ErrInvalid, "set all")
			s.expectError(errorOf(messages.Purge(ctx, filter)), runtime.ErrInvalid, "set all")
		}
		s.expectError(errorOf(messages.Purge(ctx, runtime.Filter{State: runtime.Queued, Text: "a"})), runtime.ErrInvalid, "nothing to purge")

		groups, err := messages.GroupErrors(ctx, runtime.Filter{})
		s.must(err)
		expectEqual(s, "groups", len(groups), 2)
		expectEqual(s, "the largest group", fmt.Sprint(groups[0].Pattern, groups[0].Count, groups[0].Channels, groups[0].ExampleID), "order * timed out after *2 [a b]"+timeouts[1])
		group := runtime.Filter{ErrorGroup: groups[0].ID}
		expectCount(2)(messages.Redrive(ctx, group, runtime.RepairOptions{DryRun: true}))
		n.expectMatches(runtime.Filter{State: runtime.Queued})
		expectCount(2)(messages.Redrive(ctx, group))
		n.expectMatches(runtime.Filter{State: runtime.Queued}, timeouts[1], timeouts[0])
		expectCount(1)(messages.Cancel(ctx, runtime.Filter{Channel: "a"}, runtime.RepairOptions{All: true}))
		n.expectMatches(runtime.Filter{State: runtime.Cancelled}, timeouts[0])
		n.expectMatches(runtime.Filter{State: runtime.Failed}, declined)
		expectCount(1)(messages.Purge(ctx, runtime.Filter{Key: "9"}))
		n.expectMatches(runtime.Filter{}, timeouts[0], timeouts[1])
	})
}

func TestRepairKeepsTheOrderOfAnOrderingKey(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openSearchNode(indexedOrders, "a")
		var ids []string
		for range 80 {
			ids = append(ids, n.emit("a", "bad", runtime.EmitOptions{OrderKey: "k"}))
		}
		n.await(ids[len(ids)-1])
		s.must(errorOf(n.rt.Channels().Pause(s.Context(), "a")))
		s.must(errorOf(n.rt.Messages().Redrive(s.Context(), runtime.Filter{Text: "bad"})))
		expectBytes(s, "the work queue", strings.Join(listItemIDs(n.listQueue("a", runtime.QueueWork)), " "), strings.Join(ids, " "))
		result, err := n.rt.Messages().Cancel(s.Context(), runtime.Filter{Text: "bad"})
		s.must(err)
		expectEqual(s, "cancelled messages", result.Count, len(ids))
	})
}

func TestEditIsValidatedRecordedAndIndexed(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := s.openStore()
		n, settings := s.openNode(runtime.Config{Store: store, Functions: searchFunctions}), indexedOrders
		settings.Schema = []byte(`{"required":["id"]}`)
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "a", settings)))
		id := n.finishMessage("a", `{"id":"bad","pad":"`+strings.Repeat("x", 300<<10)+`"}`, "error", "no")
		edit := func(edit runtime.InputEdit) error {
			return n.rt.As("ann").Outcomes().Redrive(s.Context(), id, runtime.RedriveOptions{Edit: &edit})
		}
		s.expectError(edit(runtime.InputEdit{Document: []byte(`{}`)}), runtime.ErrInvalidDocument, "id")
		s.expectError(edit(runtime.InputEdit{Registers: runtime.Registers{"sys.id": "1"}}), runtime.ErrInvalid, "sys.id")
		n.expectMatches(runtime.Filter{}, id)

		s.must(edit(runtime.InputEdit{Registers: runtime.Registers{}}))
		s.expectResult(n.await(id).Result, "fail_operation", "a bad order")
		s.must(edit(runtime.InputEdit{Document: []byte(`{"id":"good"}`)}))
		status := n.await(id)
		s.expectResult(status.Result, "success", `{"id":"good"}`)
		var history []string
		for _, attempt := range status.History {
			history = append(history, fmt.Sprint(attempt.Error, "/", attempt.Edit.Principal, attempt.Edit.Replaced))
		}
		expectEqual(s, "the history", strings.Join(history, ", "), "no/ann[registers], a bad order/ann[document]")
		n.expectMatches(runtime.Filter{Key: "good"}, id)
		expectEqual(s, "tags", s.countTags(store, "good", "bad", "1"), 1)
		chunks, err := store.Scan(s.Context(), runtime.DefaultTenant, queues.ScanRequest{Prefix: "@" + id, Limit: 10})
		s.must(err)
		expectEqual(s, "chunks of the replaced document", len(chunks), 0)
		s.expectError(edit(runtime.InputEdit{ContentType: "text/plain"}), runtime.ErrConflict, "success")
	})
}

func TestPurgeOfSuccessesKeepsRejectedRecords(t *testing.T) {
	s := newDiskFixture(t)
	n := s.openNode(runtime.Config{})
	n.putImportChannel("")
	n.finishMessage("import", "sku,qty\na,1\n")
	partial := n.finishMessage("import", "sku,qty\na,1\nb,many\n")
	s.must(errorOf(n.rt.Messages().Purge(s.Context(), runtime.Filter{State: runtime.Succeeded}, runtime.RepairOptions{All: true})))
	n.expectMatches(runtime.Filter{State: runtime.Succeeded}, partial)
}
