package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

func TestEveryEdgeIsRouted(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		done, review, failed := newSink(), newSink(), newSink()
		n := s.openNode(runtime.Config{Functions: functions{"done": done.newFunction(), "review": review.newFunction(), "failed": failed.newFunction()}})
		n.deployScript(runtime.Settings{Routes: map[string][]string{"success": {"done"}, "review": {"review"}, "fail_operation": {"failed"}, "misrouted": {"absent"}}}, "a")
		n.call("a", "print a call is not routed")
		id, err := n.rt.Emit(s.Context(), "a", runtime.Message{
			Document: []byte("set order.id changed\nset return.edgename review\nset return.total 5\nprint priced"), Registers: runtime.Registers{"order.id": "7"},
		})
		s.must(err)
		for _, target := range []sink{done, review} {
			got := receive(s, target)
			expectEqual(s, "routed", fmt.Sprintf("%s %s %s", got.Document, got.Registers["order.id"], got.Registers["called.total"]), "priced 7 5")
			expectEqual(s, "parent", n.getStatus(got.Registers["sys.id"]).Parent, id)
		}
		n.emit("a", "fail no stock")
		got := receive(s, failed)
		expectEqual(s, "the routed failure", string(got.Document)+"/"+got.Registers["called.error"], "fail no stock/no stock")
		n.expectResult(n.await(n.emit("a", "emit done dropped\nset return.edgename misrouted")).Result, "fail_operation", `cannot route to "absent"`)
		done.expectDocuments(n, "done")
	})
}

func TestRoutedMessageKeepsOrderingKey(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"a": newSink().newFunction()}})
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "b", runtime.Settings{})))
		n.patchChannel("a", `{"routes": {"success": ["b"]}}`)
		n.await(n.emit("a", "", runtime.EmitOptions{OrderKey: "k"}))
		if status := n.getStatus(n.emit("b", "", runtime.EmitOptions{OrderKey: "k"})); status.BlockedBy == "" {
			s.Fatalf("got the status %+v, expected BlockedBy to name the routed message", status)
		}
	})
}

func TestRoutingCyclesTerminate(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		pass := newFunction(func(*guest.Context) error { return nil })
		n := s.openNode(runtime.Config{Functions: functions{
			"ping": pass, "pong": pass,
			"double": newFunction(func(c *guest.Context) error { c.SetEdge("again"); return nil }),
			"echo":   newFunction(func(c *guest.Context) error { return c.Emit("echo", nil) }),
		}})
		n.patchChannel("ping", `{"maxDepth": 5, "routes": {"success": ["pong"]}}`)
		n.patchChannel("pong", `{"maxDepth": 5, "routes": {"success": ["ping"]}}`)
		n.patchChannel("double", `{"maxDepth": 50, "routes": {"success": ["double"], "again": ["double"]}}`)
		for _, channel := range []string{"ping", "pong"} {
			s.must(errorOf(n.rt.Channels().Pause(s.Context(), channel)))
			for range 5 {
				n.emit(channel, "")
			}
		}
		for _, channel := range []string{"ping", "pong"} {
			s.must(errorOf(n.rt.Channels().Resume(s.Context(), channel)))
		}
		s.waitUntil("all ten have ended", func() bool {
			return n.countQueue("ping", runtime.QueueFailure)+n.countQueue("pong", runtime.QueueFailure) == 10
		})

		n.emit("double", "")
		n.waitUntilDrained("double")
		if failureCount := n.countQueue("double", runtime.QueueFailure); failureCount < 50 || failureCount > 400 {
			s.Fatalf("the doubling cycle left %d failures, expected about twice its maxDepth", failureCount)
		}
		n.expectResult(n.listQueue("double", runtime.QueueFailure)[0].Result, "fail_operation", "twice its maxDepth")

		n.emit("echo", "")
		n.waitUntilDrained("echo")
		n.expectResult(n.listQueue("echo", runtime.QueueFailure)[0].Result, "fail_operation", "64 hops")
		expectEqual(s, "hops", n.countQueue("echo", runtime.QueueSuccess), 64)
	})
}

func TestHandleResults(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		next := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"next": next.newFunction(), "handler": {HandleResults: func(_ context.Context, c *guest.Context) error {
			result, input := c.TaskResult(), string(c.Document())
			switch {
			case strings.Contains(input, "override"):
				c.MarkSucceeded()
				c.SetEdge("overridden")
				c.SetDocument([]byte(result.Err().Error()))
			case strings.Contains(input, "veto"):
				c.MarkFailed("vetoed")
			case strings.Contains(input, "break"):
				c.MarkFailed("ignored")
				return errors.Join(c.Emit("next", []byte("dropped")), errors.New("broken"))
			}
			return c.Emit("next", fmt.Appendf(nil, "%v %s %s", result.Edges(), result.Document(), c.Register("called.n")))
		}}}})
		n.deployScript(runtime.Settings{HandleResults: "handler", Retry: quickRetry}, "a")
		for _, c := range [][3]string{
			{"retry-until 2\nset return.n 1\nprint kept", "success", "kept"},
			{"emit next dropped\nfail override", "success,overridden", "task_result: override"},
			{"emit next dropped\nprint veto", "fail_operation", "vetoed"},
			{"emit next own\nprint break", "success", "break"},
		} {
			n.expectResult(n.await(n.emit("a", c[0])).Result, c[1], c[2])
		}
		next.expectDocuments(n, "next", "[success] kept 1", "[fail_operation]  ", "[success] veto ", "own")
	})
}

func TestModuleExportsValidateAndHandleResults(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	n.deploy("a", guestbuild.AssembleWAT(t, `(module
		(import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
		(import "sluice_v1" "outcome_set" (func $set (param i32 i32 i32 i32) (result i32)))
		(memory (export "memory") 1) (data (i32.const 0) "success")
		(func (export "validate") (result i32) (i32.eqz (call $read (i32.const 0) (i32.const 0))))
		(func (export "process") (result i32) unreachable)
		(func (export "handle_results") (result i32) (call $set (i32.const 0) (i32.const 7) (i32.const 0) (i32.const 0))))`), runtime.Settings{})
	n.expectError(errorOf(n.rt.Emit(t.Context(), "a", newMessage(""))), runtime.ErrInvalidDocument, "rejected")
	n.expectResult(n.await(n.emit("a", "x")).Result, "success", "")
}
