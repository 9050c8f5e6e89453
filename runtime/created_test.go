package runtime_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

// expiryGuest validates that its clock is not past the Unix nanoseconds in the document. Its page count makes versions differ.
const expiryGuest = `(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
  (memory (export "memory") %d)
  (func (export "validate") (result i32)
    (drop (call $read (i32.const 0) (i32.const 8)))
    (drop (call $clock (i32.const 0) (i64.const 1) (i32.const 8)))
    (i64.gt_u (i64.load (i32.const 8)) (i64.load (i32.const 0))))
  (func (export "process") (result i32) (i32.const 0)))`

func TestRevalidationSeesTheTimeOfAcceptance(t *testing.T) {
	t.Parallel()
	rt := runtimetest.New(t)
	n := testNode{storeFixture{T: t}, rt.Runtime}
	n.deploy("hook", guestbuild.AssembleWAT(t, fmt.Sprintf(expiryGuest, 1)), runtime.Settings{})
	document := string(binary.LittleEndian.AppendUint64(nil, uint64(rt.Now().Add(time.Hour).UnixNano())))
	id := n.emit("hook", document, runtime.EmitOptions{Delay: 48 * time.Hour})
	n.deploy("hook", guestbuild.AssembleWAT(t, fmt.Sprintf(expiryGuest, 2)), runtime.Settings{})
	rt.Advance(49 * time.Hour)
	n.expectResult(n.await(id).Result, "success", "")
	// A new message is validated against the current time.
	n.expectError(errorOf(rt.Emit(t.Context(), "hook", newMessage(document))), runtime.ErrInvalidDocument, "rejected")
}

func TestSysCreatedIsTheTimeOfAcceptance(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		validated := make(chan string, 10)
		report := newFunction(func(c *guest.Context) error {
			c.SetDocument([]byte(c.Register("sys.created")))
			return nil
		})
		report.Validate = func(_ context.Context, c *guest.Context) error {
			validated <- c.Register("sys.created")
			return nil
		}
		n := s.openNode(runtime.Config{Functions: functions{"report": report}})
		n.putChannel("inbox", runtime.Settings{Processor: "external"})
		external := n.emit("inbox", "")
		job, err := n.rt.Workers().Claim(s.Context(), "inbox", waitTimeout)
		s.must(err)
		expectEqual(s, "sys.created of a job", job.Message.Registers["sys.created"], n.getStatus(external).Created.UTC().Format(time.RFC3339Nano))

		n.putChannel("later", runtime.Settings{})
		id := n.emit("later", "")
		n.patchChannel("later", `{"processor": "report"}`)
		status := n.await(id)
		created := status.Created.UTC().Format(time.RFC3339Nano)
		expectEqual(s, "sys.created in validate", receive(s, validated), created)
		expectEqual(s, "sys.created in process", string(status.Document), created)

		called, err := time.Parse(time.RFC3339Nano, string(n.call("report", "").Document))
		if err != nil || called.Sub(status.Created).Abs() > time.Hour {
			s.Fatalf("sys.created of a call: got %v and the error %v, expected about %v", called, err, status.Created)
		}
	})
}

// secretGuest validates that the document equals the secret "key" in its first 8 bytes. Its page count makes versions differ.
const secretGuest = `(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "sluice_v1" "secret_get" (func $secret (param i32 i32 i32 i32) (result i32)))
  (import "sluice_v1" "answer_read" (func $answer (param i32 i32 i32) (result i32)))
  (memory (export "memory") %d) (data (i32.const 16) "key")
  (func (export "validate") (result i32)
    (drop (call $read (i32.const 0) (i32.const 8)))
    (drop (call $secret (i32.const 16) (i32.const 3) (i32.const 0) (i32.const 0)))
    (drop (call $answer (i32.const 0) (i32.const 8) (i32.const 8)))
    (i64.ne (i64.load (i32.const 8)) (i64.load (i32.const 0))))
  (func (export "process") (result i32) (i32.const 0)))`

func TestRevalidationAfterASecretIsReplaced(t *testing.T) {
	t.Parallel()
	rt := runtimetest.New(t)
	n := testNode{storeFixture{T: t}, rt.Runtime}
	delayed := runtime.EmitOptions{Delay: time.Hour}
	deploy := func(name, module string, secrets map[string]string) {
		n.deploy(name, guestbuild.AssembleWAT(t, module), runtime.Settings{Secrets: secrets})
	}
	original, replaced := map[string]string{"key": "secret-1"}, map[string]string{"key": "secret-2"}

	deploy("rotated", fmt.Sprintf(secretGuest, 1), original)
	accepted := n.emit("rotated", "secret-1", delayed)
	deploy("rotated", fmt.Sprintf(secretGuest, 2), replaced)
	n.expectError(errorOf(rt.Emit(t.Context(), "rotated", newMessage("secret-1"))), runtime.ErrInvalidDocument, "rejected")

	// A message that was never validated gets no exemption.
	n.putChannel("unvalidated", runtime.Settings{Secrets: original})
	unvalidated := n.emit("unvalidated", "unsigned", delayed)
	deploy("unvalidated", fmt.Sprintf(secretGuest, 1), replaced)

	// Nor does one whose validation reads only secrets that were not replaced.
	deploy("stricter", fmt.Sprintf(expiryGuest, 1), map[string]string{"key": "secret-1", "other": "secret-1"})
	unsigned := n.emit("stricter", "unsigned", delayed)
	deploy("stricter", fmt.Sprintf(secretGuest, 1), map[string]string{"key": "secret-1", "other": "secret-2"})

	rt.Advance(2 * time.Hour)
	n.expectResult(n.await(accepted).Result, "success", "")
	n.expectResult(n.await(unvalidated).Result, "fail_operation", "rejected")
	n.expectResult(n.await(unsigned).Result, "fail_operation", "rejected")
}
