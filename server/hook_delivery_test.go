package server_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// createHook creates a webhook for the external channel "in", and returns the request line of a delivery.
func (f *fixture) createHook(settings runtime.HookSettings) string {
	settings.Channel = must(f.rt.Channels().Put(f.t.Context(), "in", runtime.Settings{Processor: "external"})).Name
	_, secret, err := f.client.Hooks().Create(f.t.Context(), settings)
	return "POST /hooks/" + must(secret, err)
}

func TestWebhookTakesKeyFromBody(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	line := f.createHook(runtime.HookSettings{IdempotencyPointer: "/event/id"})
	longID := strings.Repeat("x", 5000)
	for _, testCase := range []struct {
		first, second string
		isDuplicate   bool
	}{
		{`{"event": {"id": "a"}, "try": 1}`, `{"try": 2, "event": {"id": "\u0061"}}`, true},
		{`{"event": {"id": "` + longID + `"}}`, `{"event": {"id": "` + longID + `"}}`, true},
		{`{"event": {"id": 9007199254740992}}`, `{"event": {"id": 9007199254740993}}`, false},
		{`{"event": {"id": null}}`, `{"event": {"id": null}}`, false},
		{`not JSON`, `not JSON`, false},
	} {
		first, second := f.send(line, testCase.first), f.send(line, testCase.second)
		if first.status != 202 || second.status != 202 || (first.body == second.body) != testCase.isDuplicate {
			t.Errorf("%.60s: got %s and %s, expected equal IDs: %v", testCase.second, first.body, second.body, testCase.isDuplicate)
		}
	}
	for settings, detail := range map[string]string{
		`"idempotencyPointer": "id"`: "JSON Pointer", `"idempotencyPointer": "/id", "idempotencyHeader": "X-Id"`: "not both",
		`"idempotencyTTL": "72h"`: "needs", `"idempotencyPointer": "/id", "idempotencyTTL": "9000h"`: "idempotencyTTL",
	} {
		f.send("POST /v1/hooks", `{"channel": "in", `+settings+`}`).assertProblem(t, 400, runtime.ErrInvalid, detail)
	}
}

func TestWebhookAcceptsGzip(t *testing.T) {
	t.Parallel()
	const body, encoding = `{"id": "a"}`, "Content-Encoding: gzip"
	for keepsCompressed, expected := range map[bool]runtime.Message{
		false: {Document: []byte(body)},
		true:  {Document: []byte(compressText(t, body)), Registers: runtime.Registers{"hook.encoding": "gzip"}},
	} {
		f := newFixture(t)
		line := f.createHook(runtime.HookSettings{IdempotencyPointer: "/id", KeepCompressed: keepsCompressed})
		first := f.send(line, compressText(t, body), encoding)
		f.send(line, body).assert(t, 202, first.body)
		got := must(f.client.Workers().Claim(t.Context(), "in", 0)).Message
		if !bytes.Equal(got.Document, expected.Document) || got.Registers["hook.encoding"] != expected.Registers["hook.encoding"] {
			t.Errorf("got %+v, expected %+v", got, expected)
		}
		f.send(line, compressText(t, strings.Repeat(" ", 256<<10+1)), encoding).assertProblem(t, 413, runtime.ErrTooLarge, "256KiB")
		f.send(line, compressText(t, body)[:20], encoding).assertProblem(t, 400, runtime.ErrInvalid, "gzip")
	}
}

// expiryRecordingStore sends the expiry time of each idempotency record that is committed.
type expiryRecordingStore struct {
	queues.Store
	expiries chan time.Time
}

func (s expiryRecordingStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	for _, record := range commit.Sets {
		if strings.HasPrefix(record.Key, "once/") {
			s.expiries <- record.Expires
		}
	}
	return s.Store.Commit(ctx, tenant, commit)
}

func TestWebhookRemembersKeyForItsTTL(t *testing.T) {
	t.Parallel()
	store := expiryRecordingStore{must(diskqueue.Open(t.TempDir())), make(chan time.Time, 1)}
	f := newFixtureWithRuntime(t, runtime.Config{Store: store})
	for requested, expected := range map[time.Duration]time.Duration{0: 24 * time.Hour, 96 * time.Hour: 96 * time.Hour} {
		f.send(f.createHook(runtime.HookSettings{IdempotencyHeader: "X-Id", IdempotencyTTL: runtime.Duration(requested)}), "{}", "X-Id: 1").assert(t, 202, "")
		if got := time.Until(<-store.expiries).Round(time.Hour); got != expected {
			t.Errorf("the key expires after %s, expected %s", got, expected)
		}
	}
}
