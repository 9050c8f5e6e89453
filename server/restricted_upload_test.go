package server_test

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// operationGuest passes its document, as a name, to one operation, and fails unless that succeeds.
const operationGuest = `(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "sluice_v1" %q (func $operation (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1) (data (i32.const 64) "{}")
  (func (export "process") (result i32)
    (i32.ne (i32.const 0) (call $operation (i32.const 0) (call $read (i32.const 0) (i32.const 64)) (i32.const 64) (i32.const 2)))))`

func TestRestrictedUploadCanUseOnlyTokenChannels(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	restricted := f.issueToken("", runtime.RoleDeploy, "mine-wasm", "mine-state", "mine-jobs")
	const upload = "PUT /v1/channels/mine-wasm/module"
	emitter := string(guestbuild.AssembleWAT(t, fmt.Sprintf(operationGuest, "emit")))
	expectAllowed := func(name string, expected bool) {
		t.Helper()
		result := must(f.rt.Call(t.Context(), "mine-wasm", runtime.Message{Document: []byte(name)}))
		if allowed := result.Edges[0] == "success"; allowed != expected {
			t.Errorf("operation on %q: got allowed=%v (%+v), expected %v", name, allowed, result, expected)
		}
	}

	f.send(upload, emitter, restricted).assert(t, 200, "")
	expectAllowed("mine-jobs", true)
	expectAllowed("mine", false)
	f.send("PATCH /v1/channels/mine-wasm", `{"allow":{"channels":["mine"]}}`).assert(t, 200, "")
	expectAllowed("mine", true)
	f.send("PUT /v1/channels/mine-wasm", "{}").assert(t, 200, "")
	expectAllowed("mine", false)

	f.send(upload, string(guestbuild.AssembleWAT(t, fmt.Sprintf(operationGuest, "notify"))), restricted).assert(t, 200, "")
	expectAllowed("mine-note", false)
	f.send("PATCH /v1/channels/mine-wasm", `{"allow":{"notifications":["mine-note"]}}`).assert(t, 200, "")
	expectAllowed("mine-note", true)
	must(f.rt.Channels().Rollback(t.Context(), "mine-wasm", ""))
	expectAllowed("mine", false)

	f.send(upload, emitter).assert(t, 200, "")
	expectAllowed("mine", true)
	f.send(upload, emitter, restricted).assert(t, 200, "")
	expectAllowed("mine", true)
}

func TestRestrictedTokenCannotSendRecordsToAnotherChannel(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	restricted := f.issueToken("", runtime.RoleAdmin, "mine-csv", "mine-state")
	for _, method := range []string{"PUT", "PATCH"} {
		line := method + " /v1/channels/mine-csv"
		f.send(line, `{"processor":"csv","records":{"to":"mine-state"}}`, restricted).assert(t, 200, "")
		f.send(line, `{"processor":"csv","records":{"to":"mine"}}`, restricted).assertProblem(t, 403, runtime.ErrForbidden, "limited")
		f.send(line, `{"processor":"csv","records":{"to":"mine"}}`).assert(t, 200, "")
		f.send(line, `{"processor":"csv","records":{"to":"mine","separator":";"}}`, restricted).assert(t, 200, "")
	}
}
