package server_test

import (
	"errors"
	"net/url"
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func TestChannelLifecycle(t *testing.T) {
	f := newFixture(t)
	f.send("PUT /v1/channels/orders", `{"timeout":"5s","memory":"64MiB"}`).assert(t, 200, `"memory":"64MiB"`)
	f.send("PATCH /v1/channels/orders", `{"memory":null}`).assert(t, 200, `"timeout":"5s","memory":"128MiB"`)
	f.send("GET /v1/channels/orders", "").assert(t, 200, `"timeout":"5s"`)
	f.send("GET /v1/channels", "", "Authorization: bearer "+token).assert(t, 200, `"name":"orders"`)
	f.send("POST /v1/channels/orders/call", "").assertProblem(t, 409, runtime.ErrNotCallable, "orders")
	f.emit("orders/emit", "kept until there is a module")
	f.send("DELETE /v1/channels/orders", "").assertProblem(t, 409, runtime.ErrConflict, "force")
	f.send("DELETE /v1/channels/orders?force", "").assert(t, 204, "")
	f.send("GET /v1/channels/orders", "").assertProblem(t, 404, runtime.ErrChannelNotFound, "orders")
}

func TestInvalidRequestErrorsNameTheCause(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ line, body, detail string }{
		{"PUT /v1/channels/echo", `{"timout":"5s"}`, `"timout"`},
		{"PATCH /v1/channels/echo", `{"retry":{"maxAtempts":3}}`, `"retry.maxAtempts"`},
		{"PUT /v1/channels/echo", `{"timeout":5}`, `"timeout"`},
		{"PUT /v1/channels/echo", ``, "empty"},
		{"GET /v1/channels?page=2", "", `"page"`},
		{"DELETE /v1/channels/echo?force=maybe", "", "force"},
		{"POST /v1/channels/echo/call?timout=1s", "", `"timout"`},
		{"POST /v1/channels/echo/call?timeout=1s&timeout=2s", "", "once"},
		{"POST /v1/channels/echo/call?timeout=5", "", "timeout"},
		{"POST /v1/channels/echo/emit?priority=10", "", "priority"},
		{"POST /v1/channels/echo/emit?orderKey=100%", "", "percent-encode"},
		{"POST /v1/channels/echo/emit?orderKey=a;b", "", "percent-encode"},
		{"GET /v1/messages/x?wait=soon", "", "wait"},
	} {
		f.send(c.line, c.body).assertProblem(t, 400, runtime.ErrInvalid, c.detail)
	}
	f.send("PUT /v1/channels/echo/module", "not wasm").assertProblem(t, 400, runtime.ErrInvalidModule, "")
	f.send("GET /v1/chanels", "").assertProblem(t, 404, api.ErrNoRoute, "/v1/chanels")
	f.send("GET /v1/messages/a/b", "").assertProblem(t, 404, api.ErrNoRoute, "/v1/messages/a/b")
	f.send("GET /v1/channels/echo/call", "").assertProblem(t, 405, api.ErrWrongMethod, "POST")
}

var specialCharacterNames = []string{"a/b", "a%2Fb", "a%252Fb", "%65cho", "100%", "{a}", "a:b", "a b", "a+b", "caf\u00e9", "cafe\u0301", "a?b#c", "a,b;c=d&e", ".."}

func TestSpecialCharacterNamesAreRejectedAsInRuntime(t *testing.T) {
	f := newFixture(t)
	for _, name := range specialCharacterNames {
		_, expected := f.rt.Channels().Put(t.Context(), name, runtime.Settings{})
		_, got := f.client.Channels().Put(t.Context(), name, runtime.Settings{})
		if !errors.Is(got, runtime.ErrInvalid) || got.Error() != expected.Error() {
			t.Errorf("%q: got %v, expected %v", name, got, expected)
		}
	}
	f.send("GET /v1/channels/%65cho", "").assert(t, 200, `"name":"echo"`)
	f.send("GET /v1/channels/%2565cho", "").assertProblem(t, 404, runtime.ErrChannelNotFound, `"%65cho"`)
}

func TestSpecialCharacterKeysMatchRuntime(t *testing.T) {
	f := newFixture(t)
	_, err := f.rt.Channels().Put(t.Context(), "idle", runtime.Settings{})
	requireNoError(t, err)
	seen := map[string]bool{}
	for _, key := range specialCharacterNames {
		options := runtime.EmitOptions{OrderKey: key, IdempotencyKey: key}
		first, err := f.rt.Emit(t.Context(), "idle", runtime.Message{}, options)
		requireNoError(t, err)
		if repeat, err := f.client.Emit(t.Context(), "idle", runtime.Message{}, options); err != nil || repeat != first || seen[first] {
			t.Errorf("the idempotency key %q gave %s, then %s, %v", key, first, repeat, err)
		}
		seen[first] = true
		second := f.emit("idle/emit?orderKey="+url.QueryEscape(key), "")
		f.send("GET /v1/messages/"+second, "").assert(t, 200, `"blockedBy":"`+first+`"`)
	}
	if _, err := f.client.Emit(t.Context(), "idle", runtime.Message{}, runtime.EmitOptions{IdempotencyKey: "a b "}); !errors.Is(err, runtime.ErrInvalid) {
		t.Errorf("a key that a header would trim: %v", err)
	}
}
