package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

const orderSchema = `{"schema": {"type": "object", "properties": {"lines": {"items": {"properties": {"qty": {"minimum": 1}}}}}}}`

func TestInvalidMessagesGoToFallout(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		seen := newSink()
		checked := seen.newFunction()
		checked.Validate = func(_ context.Context, c *guest.Context) error {
			if strings.Contains(string(c.Document()), "effect") {
				return c.Emit("f", nil)
			}
			if strings.Contains(string(c.Document()), "banned") {
				return errors.New("the document is banned")
			}
			return nil
		}
		n := s.openNode(runtime.Config{Functions: functions{"f": checked, "relay": newFunction(func(c *guest.Context) error { return c.Emit("f", c.Document()) })}})
		n.patchChannel("f", orderSchema)
		for document, expected := range map[string]string{
			`{"lines": [{"qty": 1}, {"qty": 0}]}`: "/lines/1/qty", `{"banned": 1}`: "the document is banned", `{"effect": 1}`: "no effects", strings.Repeat("x", 100<<10): "JSON",
		} {
			_, err := n.rt.Emit(s.Context(), "f", newMessage(document))
			n.expectError(err, runtime.ErrInvalidDocument, expected)
			rejection, _ := errors.AsType[*runtime.Error](err)
			item, err := n.rt.Outcomes().Get(s.Context(), rejection.FalloutID)
			s.must(err)
			n.expectResult(item.Result, "fail_operation", expected)
			expectEqual(s, "the stored document", string(item.Input.Document), document[:min(len(document), 64<<10)])
			n.expectResult(n.call("f", document), "fail_operation", expected)
			n.expectResult(n.call("relay", document), "fail_operation", expected)
		}
		n.expectError(errorOf(n.rt.Emit(s.Context(), "f", runtime.Message{Registers: runtime.Registers{"a=b": "\xff"}})), runtime.ErrInvalid, "register")
		expectEqual(s, "fallout", n.countQueue("f", runtime.QueueFallout), 9)
		n.expectError(errorOf(n.rt.Emit(s.Context(), "absent", newMessage("misaddressed"))), runtime.ErrChannelNotFound, "absent")
		expectEqual(s, "the tenant's fallout", string(n.listQueue("", runtime.QueueFallout)[0].Input.Document), "misaddressed")
		n.emit("f", `{}`)
		seen.expectDocuments(n, "f", `{}`)
	})
}

func TestQueuedMessageFailsRevalidation(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"f": newSink().newFunction()}})
		s.must(errorOf(n.rt.Channels().Pause(s.Context(), "f")))
		id := n.emit("f", `[]`)
		n.patchChannel("f", orderSchema)
		s.must(errorOf(n.rt.Channels().Resume(s.Context(), "f")))
		n.expectResult(n.await(id).Result, "fail_operation", "want object")
		expectEqual(s, "failures", n.countQueue("f", runtime.QueueFailure), 1)
	})
}

func TestSchemasAreBounded(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"f": newSink().newFunction()}})
	for schema, expected := range map[string]string{`{"$ref": "file://` + n.dir + `/other.json"}`: "$defs", `{"type": "text"}`: "/type", `{"maximum": 1e999999}`: "exponent"} {
		n.expectError(errorOf(n.rt.Channels().Patch(t.Context(), "f", []byte(`{"schema":`+schema+`}`))), runtime.ErrInvalid, expected)
	}
	var doubling strings.Builder
	for i := range 60 {
		fmt.Fprintf(&doubling, `"d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]},`, i, i+1)
	}
	n.patchChannel("f", `{"schema": {"$ref": "#/$defs/d0", "$defs": {`+doubling.String()+`"d60": true}}}`)
	n.expectResult(n.call("f", "1"), "fail_operation", "too many steps")
	n.patchChannel("f", `{"schema": {"const": null}}`)
	n.expectResult(n.call("f", "null"), "success", "null")
	n.expectResult(n.call("f", "1"), "fail_operation", "schema")
	n.expectResult(n.call("f", "1e9999999"), "fail_operation", "exponent")
	n.expectResult(n.call("f", strings.Repeat("[", 500)+strings.Repeat("]", 500)), "fail_operation", "nested")
}
