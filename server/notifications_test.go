package server_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// waitForBody repeats the request line until the response body contains substring.
func (f *fixture) waitForBody(line, substring string) {
	f.t.Helper()
	testwait.Until(f.t, line+" returns "+substring, func() bool { return strings.Contains(f.send(line, "").body, substring) })
}

func TestNotifyAndWait(t *testing.T) {
	f := newFixture(t)
	const signoff = "/v1/notifications/signoff"
	f.send("POST "+signoff+"/notify", "{}").assert(t, 404, "signoff")
	f.send("PUT "+signoff, `{"schema": {"properties": {"by": {"type": "string"}}}}`).assert(t, 200, `"name":"signoff"`)
	f.send("POST "+signoff+"/notify", `{"by": 1}`).assertProblem(t, 400, runtime.ErrInvalidDocument, "by")
	f.send("POST "+signoff+"/wait?timeout=soon", "").assertProblem(t, 400, runtime.ErrInvalid, "timeout")

	id, err := f.client.Notify(t.Context(), "signoff", "a+b c", []byte(`{"by":"finance"}`))
	requireNoError(t, err)
	f.send("GET "+signoff+"/pending", "").assert(t, 200, `"data":{"by":"finance"}`)
	f.send("GET "+signoff+"/pending?key=", "").assert(t, 200, `"items":[]`)
	f.send("DELETE "+signoff, "").assertProblem(t, 409, runtime.ErrConflict, "force")
	const wait = "POST " + signoff + "/wait?key=a%2Bb+c&timeout=0s"
	for range 2 {
		if got := f.send(wait, "", "Idempotency-Key: first"); got.body != `{"by":"finance"}` || got.header.Get(api.HeaderNotification) != id {
			t.Errorf("got %+v", got)
		}
	}
	f.send(wait, "").assert(t, http.StatusNoContent, "")
	f.send("GET "+signoff+"/taken", "").assert(t, 200, id)
}

func TestDisconnectedWaitConsumesNoNotification(t *testing.T) {
	f := newFixture(t)
	f.send("PUT /v1/notifications/bell", "").assert(t, 200, "")
	ctx, disconnect := context.WithCancel(t.Context())
	defer disconnect()
	go func() { _, _ = f.client.Wait(ctx, "bell", "door", time.Hour) }()
	f.waitForBody("GET /v1/notifications/bell/waiters", `"key":"door"`)
	disconnect()
	f.waitForBody("GET /v1/notifications/bell/waiters", `"items":[]`)
	id, err := f.client.Notify(t.Context(), "bell", "door", nil)
	requireNoError(t, err)
	f.send("GET /v1/notifications/bell/pending", "").assert(t, 200, id)
}

func TestClientRetriesWaitWithoutConsumingTwice(t *testing.T) {
	rt := openRuntime(t)
	_, err := rt.Notifications().Put(t.Context(), "bell", runtime.NotifyConfig{})
	requireNoError(t, err)
	var ids [2]string
	for i := range ids {
		ids[i], err = rt.Notify(t.Context(), "bell", "", nil)
		requireNoError(t, err)
	}
	url, _ := startLossyServerOn(t, rt)
	c := newClient(t, url)
	for _, id := range ids {
		if notification, err := c.Wait(t.Context(), "bell", "", time.Minute); err != nil || notification == nil || notification.ID != id {
			t.Errorf("got %+v, %v; expected %s", notification, err, id)
		}
	}
}

// waitThenFailGuest waits for the key "door" of the configuration "bell", and then fails.
const waitThenFailGuest = `(module
  (import "sluice_v1" "option_set" (func $option (param i32 i32 i32 i32)))
  (import "sluice_v1" "wait" (func $wait (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "bell key door timeout 1h")
  (func (export "process") (result i32)
    (call $option (i32.const 5) (i32.const 3) (i32.const 9) (i32.const 4))
    (call $option (i32.const 14) (i32.const 7) (i32.const 22) (i32.const 2))
    (drop (call $wait (i32.const 0) (i32.const 4) (i32.const 0) (i32.const 0)))
    (i32.const 1)))`

func TestRedriveWaitsAgainOnlyWithRestart(t *testing.T) {
	f := newFixture(t)
	f.send("PUT /v1/notifications/bell", "").assert(t, 200, "")
	f.send("PUT /v1/channels/wait-then-fail/module", string(guestbuild.AssembleWAT(t, waitThenFailGuest))).assert(t, 200, "")
	id := f.emit("wait-then-fail/emit", "")
	status := "GET /v1/messages/" + id
	f.waitForBody(status, `"waitingFor":{"kind":"notification","config":"bell","key":"door"`)
	f.waitForBody(status, `"awaits":[{"kind":"notification","config":"bell","key":"door"`)
	f.waitForBody(status, `}],"version":"`)
	f.send("POST /v1/notifications/bell/notify?key=door", "").assert(t, 202, "")
	f.send(status+"?wait=1m", "").assert(t, 200, `"state":"failed"`)
	requireNoError(t, f.client.Outcomes().Redrive(t.Context(), id))
	f.send(status+"?wait=1m", "").assert(t, 200, `"state":"failed"`)
	requireNoError(t, f.client.Outcomes().Redrive(t.Context(), id, runtime.RedriveOptions{Restart: true}))
	f.waitForBody("GET /v1/notifications/bell/waiters", id)
}
