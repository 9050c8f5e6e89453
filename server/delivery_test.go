package server_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func parseJSON[T any](t *testing.T, a testResponse) (value T) {
	t.Helper()
	requireNoError(t, json.Unmarshal([]byte(a.body), &value))
	return value
}

func TestSyncRequestSucceedsFailsOrIsRejected(t *testing.T) {
	f := newFixture(t)
	f.send("PATCH /v1/channels/echo", `{"schema":{"properties":{"n":{"type":"integer"}}}}`).assert(t, 200, "schema")
	f.send("POST /v1/requests", `{"channel":"echo","isSync":true,"document":{"n":1},"registers":{"note":"x"}}`).
		assert(t, 200, `"edges":["success"],"document":{"n":1},"contentType":"application/json","registers":{"called.note":"x"}`)

	failed := f.send("POST /v1/requests", `{"channel":"fail","isSync":true,"document":"jammed"}`)
	failed.assert(t, 200, `"status":"success"`)
	failed.assert(t, 200, `"errorDetail":"jammed"`)
	f.send("GET /v1/channels/fail/queues/failure", "").assert(t, 200, parseJSON[api.Response](t, failed).ID)

	rejected := f.send("POST /v1/requests", `{"channel":"echo","isSync":true,"document":{"n":"one"}}`)
	rejected.assert(t, 400, `"status":"failure"`)
	f.send("GET /v1/messages/"+parseJSON[api.Response](t, rejected).FalloutID+"?input", "").assert(t, 200, `"input":{"document":{"n":"one"}`)
	_, err := f.client.Request(t.Context(), "echo", runtime.Message{Document: []byte("text")})
	if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Code != runtime.ErrInvalidDocument || problem.FalloutID == "" {
		t.Errorf("client: %#v", err)
	}
}

func TestAsyncRequests(t *testing.T) {
	f := newFixture(t)
	const later = `{"channel":"echo","delay":"1h","priority":9,"orderKey":"k"}`
	id := parseJSON[api.Response](t, f.send("POST /v1/requests", later, "Idempotency-Key: a")).ID
	f.send("POST /v1/requests", later, "Idempotency-Key: a").assert(t, 202, `"id":"`+id+`","status":"success"`)
	f.send("POST /v1/requests", `{"channel":"echo","isSync":true,"delay":"1h","timeout":"5ms"}`).assert(t, 202, `"state":"queued"`)
	f.send("POST /v1/messages/"+id+"/cancel", "").assert(t, 204, "")
	f.send("GET /v1/channels/echo/queues", "").assert(t, 200, `"cancelled":1`)
	f.send("POST /v1/requests", `{"channel":"echo","isSinc":true}`).assertProblem(t, 400, runtime.ErrInvalid, "isSinc")
	f.send("POST /v1/requests", `{"channel":"echo","document":1,"documentBase64":"MQ=="}`).assertProblem(t, 400, runtime.ErrInvalid, "both")
}

func TestDecodeReversesEncodeReadable(t *testing.T) {
	for _, m := range [][2]string{{"12", "text/csv"}, {`"quoted"`, api.TypeJSON}, {`"q"`, "text/plain"}, {"null", ""}, {"<a>", "application/xml"}, {"\xff", ""}} {
		if got, _, err := api.EncodeReadable([]byte(m[0]), m[1]).Decode(); err != nil || string(got) != m[0] {
			t.Errorf("%q came back as %q, %v", m, got, err)
		}
	}
}

func TestEmitAllIsAtomic(t *testing.T) {
	f := newFixture(t)
	f.send("POST /v1/channels/echo/pause", "").assert(t, 200, `"paused":true`)
	f.send("PATCH /v1/channels/echo", `{"maxDepth":2}`).assert(t, 200, "")
	f.send("POST /v1/emit", `{"messages":[{"channel":"echo"},{"channel":"unknown"}]}`).assert(t, 404, `"falloutId"`)
	f.send("GET /v1/queues/fallout", "").assert(t, 200, "unknown")
	f.send("DELETE /v1/queues/fallout", "").assert(t, 200, `{"count":1}`)
	f.send("POST /v1/emit", `{"messages":[`+strings.Repeat("{},", 10_000)+`{}]}`).assertProblem(t, 413, runtime.ErrTooLarge, "10001")

	const two = `{"messages":[{"channel":"echo"},{"channel":"echo"}]}`
	f.send("POST /v1/emit", two, "Idempotency-Key: a").assert(t, 202, f.send("POST /v1/emit", two, "Idempotency-Key: a").body)
	f.send("POST /v1/channels/echo/emit?waitForRoom=5ms", "").assertProblem(t, 429, runtime.ErrQueueFull, "echo")
	f.send("POST /v1/channels/echo/resume", "").assert(t, 200, "")
	f.emit("echo/emit?waitForRoom=1m", "")
}

func TestBrowseRedriveAndPurge(t *testing.T) {
	f := newFixture(t)
	for _, document := range []string{"a", "b", "c"} {
		f.send("GET /v1/messages/"+f.emit("fail/emit", document)+"?wait=1m", "").assert(t, 200, "failed")
	}
	const failure = " /v1/channels/fail/queues/failure"
	page := parseJSON[api.List[api.Item]](t, f.send("GET"+failure+"?limit=2", ""))
	rest, err := f.client.Outcomes().List(t.Context(), "fail", runtime.QueueFailure, runtime.PageOptions{Cursor: page.Next})
	if err != nil || len(page.Items) != 2 || len(rest.Items) != 1 || rest.Next != "" || string(rest.Items[0].Input.Document) != "c" {
		t.Fatalf("%+v, then %+v, %v", page, rest, err)
	}
	f.send("GET"+failure+"?limit=many", "").assertProblem(t, 400, runtime.ErrInvalid, "limit")
	f.send("GET /v1/channels/fail/queues/failed", "").assertProblem(t, 404, runtime.ErrNotFound, "failure")
	f.send("DELETE /v1/channels//queues/fallout", "").assertProblem(t, 404, api.ErrNoRoute, "")
	f.send("POST /v1/channels/fail/pause", "").assert(t, 200, "")
	f.send("POST /v1/messages/"+page.Items[0].ID+"/redrive", "").assert(t, 204, "")
	f.send("DELETE"+failure, "").assert(t, 200, `{"count":2}`)
	f.send("POST"+failure+"/redrive", "").assert(t, 200, `{"count":0}`)
	if item, err := f.client.Outcomes().Get(t.Context(), page.Items[0].ID); err != nil || item.State != runtime.Queued || string(item.Input.Document) != "a" {
		t.Errorf("redriven: %+v, %v", item, err)
	}
}

func TestLeases(t *testing.T) {
	f := newFixture(t)
	f.send("PUT /v1/channels/robot", `{"processor":"external"}`).assert(t, 200, "")
	f.send("POST /v1/channels/robot/claim?wait=5ms", "").assert(t, 204, "")
	f.send("POST /v1/channels/echo/claim", "").assertProblem(t, 409, runtime.ErrConflict, "external")
	id := f.emit("robot/emit", `{"move":1}`)
	claim := func() string {
		got := f.send("POST /v1/channels/robot/claim?wait=1m", "")
		got.assert(t, 200, `"document":{"move":1}`)
		return "POST /v1/leases/" + parseJSON[api.Job](t, got).Token
	}
	first := claim()
	f.send(first+"/heartbeat", "").assert(t, 200, `"leaseDuration":"5m`)
	f.send(first+"/fail", `{"error":"busy","retryAfter":"1ms"}`).assert(t, 204, "")
	second := claim()
	f.send(first+"/complete", "{}").assertProblem(t, 409, runtime.ErrLeaseLost, id)
	for range 2 {
		f.send(second+"/complete", `{"document":"ok","registers":{"return.x":"1"}}`).assert(t, 204, "")
	}
	f.send("GET /v1/messages/"+id, "").assert(t, 200, `"registers":{"called.x":"1"}`)
}

func TestReplyDefaults(t *testing.T) {
	f := newFixture(t)
	for body, expected := range map[string]string{`{"data":[1]}`: `"edges":["success"],"document":[1]`, `{"errorMessage":"no"}`: `"errorDetail":"no"`, `{"isSuccess":false}`: "fail_operation"} {
		id := parseJSON[api.Response](t, f.send("POST /v1/requests", `{"channel":"later"}`)).ID
		f.send("POST /v1/replies/echo/"+id, body).assertProblem(t, 404, runtime.ErrNotFound, "echo")
		f.send("POST /v1/replies/later/"+id, body).assert(t, 204, "")
		f.send("GET /v1/messages/"+id+"?wait=1m", "").assert(t, 200, expected)
	}
}

func TestClosingEndsLongPolls(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	f.send("PUT /v1/channels/robot", `{"processor":"external"}`).assert(t, 200, "")
	f.send("PUT /v1/channels/idle", `{"processor":"external"}`).assert(t, 200, "")
	claimed, requested := make(chan error, 1), make(chan error, 1)
	go func() {
		_, err := f.client.Request(ctx, "robot", runtime.Message{}, runtime.RequestOptions{Sync: true, Timeout: time.Hour})
		requested <- err
	}()
	go func() {
		_, err := f.client.Workers().Claim(ctx, "idle", time.Hour)
		claimed <- err
	}()
	f.send("POST /v1/channels/robot/claim?wait=1m", "").assert(t, 200, "lease")
	requireNoError(t, f.rt.Close(context.Background()))
	requireNoError(t, <-requested) // The request is stored, so its sender gets the ID.
	if err := <-claimed; !errors.Is(err, runtime.ErrClosed) {
		t.Errorf("claim: %v", err)
	}
}
