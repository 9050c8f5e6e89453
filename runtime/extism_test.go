package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// relayPluginWAT is a plug-in whose exports each pass the input to one import, and output its result.
const relayPluginWAT = `(module
	(import "extism:host/env" "input_offset" (func $input (result i64)))
	(import "extism:host/env" "length" (func $length (param i64) (result i64)))
	(import "extism:host/env" "output_set" (func $output (param i64 i64)))
	(import "extism:host/env" "config_get" (func $config (param i64) (result i64)))
	(import "extism:host/env" "http_request" (func $http (param i64 i64) (result i64)))
	(import "extism:host/env" "http_status_code" (func $status (result i32)))
	(import "extism:host/env" "http_headers" (func $headers (result i64)))
	(import "extism:host/user" "shout" (func $shout (param i64) (result i64)))
	(func $set_output (param i64) (call $output (local.get 0) (call $length (local.get 0))))
	(func (export "config") (call $set_output (call $config (call $input))))
	(func (export "shout") (call $set_output (call $shout (call $input))))
	(func (export "fetch") (result i32) (call $set_output (call $http (call $input) (call $input))) (i32.sub (call $status) (i32.const 201)))
	(func (export "headers") (drop (call $http (call $input) (i64.const 0))) (call $set_output (call $headers))))`

func (n testNode) deployPlugin(module []byte, entry string, settings runtime.Settings) {
	n.Helper()
	_, err := n.rt.Deploy(n.Context(), runtime.Channel{Name: entry, Module: module, Entry: entry, Settings: &settings})
	n.must(err)
}

func TestPluginCapabilities(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{HostFunctions: map[string]runtime.HostFunction{
		"shout": func(_ context.Context, _ runtime.Caller, input []byte) ([]byte, error) {
			if len(input) == 0 {
				return nil, guest.Retry(errors.New("empty input"))
			}
			return bytes.ToUpper(input), nil
		},
	}})
	module := guestbuild.AssembleWAT(t, relayPluginWAT)

	n.deployPlugin(module, "config", runtime.Settings{Config: map[string]string{"a": "config"}, Secrets: map[string]string{"a": "secret-a", "b": "secret-b"}})
	for name, expected := range map[string]string{"a": "config", "b": "secret-b", "c": "", "register.c": "sender", "register.a": "sender", "d": "", "sys.channel": "config"} {
		result, err := n.rt.Call(t.Context(), "config", runtime.Message{
			Document: []byte(name), Registers: map[string]string{"a": "sender", "b": "sender", "c": "sender"},
		})
		n.must(err)
		n.expectResult(result, "success", expected)
		expectEqual(n.storeFixture, "config key "+name, string(result.Document), expected)
	}

	n.deployPlugin(module, "shout", runtime.Settings{})
	n.expectResult(n.call("shout", "hey"), "fail_operation", "functions")
	n.patchChannel("shout", `{"allow": {"functions": ["shout"]}}`)
	n.expectResult(n.call("shout", "hey"), "success", "HEY")
	if result := n.call("shout", ""); result.Succeeded() || !strings.Contains(result.ErrorDetail, "empty input") {
		t.Errorf("got %+v", result)
	}

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header()["X-Stock"] = []string{"1", "2"}
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, r.Method, " ", r.Header.Get("X-Order"), " ", len(body))
	}))
	defer server.Close()
	request := fmt.Sprintf(`{"url": %q, "method": "post", "headers": {"X-Order": "7"}}`, server.URL)
	for _, entry := range []string{"fetch", "headers"} {
		n.deployPlugin(module, entry, runtime.Settings{})
		n.expectResult(n.call(entry, request), "fail_operation", "hosts")
		n.patchChannel(entry, fmt.Sprintf(`{"allow": {"hosts": [%q]}}`, server.Listener.Addr()))
	}
	n.expectResult(n.call("fetch", request), "success", fmt.Sprint("POST 7 ", len(request)))
	n.expectResult(n.call("fetch", "nonsense"), "fail_operation", "not a JSON object")
	if got := n.call("headers", request).Document; !bytes.Contains(got, []byte(`"x-stock":"1,2"`)) {
		t.Errorf("got the headers %s", got)
	}
}

func TestInspect(t *testing.T) {
	t.Parallel()
	inspect := func(module []byte, entry string) runtime.Inspection {
		found, err := runtime.Inspect(t.Context(), module, entry)
		if err != nil {
			t.Fatal(err)
		}
		return found
	}
	command := guestbuild.AssembleWAT(t, `(module (import "wasi_snapshot_preview1" "proc_exit" (func (param i32)))
		(memory (export "memory") 1 2) (func (export "_start")))`)
	expected := runtime.Inspection{
		Kind: "command", Size: int64(len(command)), Imports: []string{"wasi_snapshot_preview1.proc_exit"}, Exports: []string{"_start"},
		Memory: runtime.ModuleMemory{Initial: 1 << 16, Maximum: 2 << 16}, Steps: []string{"process"},
	}
	if got := inspect(command, ""); !reflect.DeepEqual(got, expected) {
		t.Errorf("got %+v, expected %+v", got, expected)
	}
	pluginModule := guestbuild.AssembleWAT(t, relayPluginWAT)
	if got := inspect(pluginModule, ""); got.Kind != "extism" || len(got.Exports) != 4 || !strings.Contains(got.Refusal, `"shout"`) {
		t.Errorf("with no entry: got %+v", got)
	}
	if got := inspect(pluginModule, "shout"); got.Refusal != "" {
		t.Errorf("with an entry: got %+v", got)
	}
	if got := inspect([]byte("(module)"), ""); !strings.Contains(got.Refusal, "wat2wasm") {
		t.Errorf("for text: got %+v", got)
	}
}
