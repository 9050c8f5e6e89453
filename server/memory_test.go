package server_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func startWithMemory(t *testing.T, memory runtime.Size, functions map[string]runtime.Function) *fixture {
	store, err := diskqueue.Open(t.TempDir())
	requireNoError(t, err)
	return newFixtureWithRuntime(t, runtime.Config{Store: store, Memory: memory, Functions: functions, NoWorkers: true})
}

func TestBodyIsChargedWhileItsRequestRuns(t *testing.T) {
	const bodyBytes = 1 << 20
	var f *fixture
	f = startWithMemory(t, 64*runtime.MiB, map[string]runtime.Function{"measure": {Process: func(_ context.Context, c *guest.Context) error {
		used, _ := f.rt.MemoryUse()
		c.SetDocument(fmt.Append(nil, used >= bodyBytes))
		return nil
	}}})
	body := strings.Repeat("x", bodyBytes)
	f.send("POST /v1/channels/measure/call", body).assert(t, 200, "true")
	f.sendStream("POST /v1/channels/measure/call", newChunkedBody(body)).assert(t, 200, "true")
	// Close waits for the handlers to return.
	f.httpServer.Close()
	if used, _ := f.rt.MemoryUse(); used != 0 {
		t.Errorf("%s is still charged, expected 0", used)
	}
}

func TestRequestLargerThanTenantMemoryIsRejected(t *testing.T) {
	f := startWithMemory(t, runtime.MiB, functions)
	f.httpServer.Client().Transport.(*http.Transport).ExpectContinueTimeout = runtime.MaxMemoryWait
	for _, line := range []string{"POST /v1/channels/echo/call", "POST /v1/channels/echo/emit", "PUT /v1/channels/new/module"} {
		f.send(line, strings.Repeat("x", 2<<20), "Expect: 100-continue").assertProblem(t, 413, runtime.ErrTooLarge, "1MiB of memory")
	}
	var registers strings.Builder
	for index := range 30_000 {
		fmt.Fprintf(&registers, `"r%d":"",`, index)
	}
	object := "{" + registers.String() + `"last":""}`
	f.send("POST /v1/requests", `{"channel":"echo","registers":`+object+"}").assertProblem(t, 413, runtime.ErrTooLarge, "1MiB of memory")
	// The same object as a document is not decoded, so it fits.
	f.send("POST /v1/requests", `{"channel":"echo","document":`+object+"}").assert(t, 202, "")
}

func TestBodyGets429WhileMemoryStaysExhausted(t *testing.T) {
	t.Parallel()
	f := startWithMemory(t, 16*runtime.MiB, functions)
	held := f.rt.NewMemoryReservation(t.Context())
	requireNoError(t, held.Grow(15<<20))
	body := strings.Repeat("x", 8<<20)
	f.send("POST /v1/channels/echo/call", body).assertProblem(t, 429, runtime.ErrBusy, "retry later")
	f.send("POST /v1/channels/echo/call", "small").assert(t, 200, "small")
	held.Release()
	f.send("POST /v1/channels/echo/call", body).assert(t, 200, "xxx")
}

func TestDeeplyNestedPatchIsRejected(t *testing.T) {
	const depth = 9000
	patch := `{"schema":` + strings.Repeat(`{"not":`, depth) + "{}" + strings.Repeat("}", depth+1)
	newFixture(t).send("PATCH /v1/channels/echo", patch).assertProblem(t, 400, runtime.ErrInvalid, "nested")
}

func TestStatePageEndsAtMaxPageBytes(t *testing.T) {
	const keyCount, valueBytes = 40, 256 << 10
	f := newFixture(t)
	f.send("PATCH /v1/channels/remember", `{"allow":{"state":true}}`).assert(t, 200, "")
	for index := range keyCount {
		message := runtime.Message{Document: []byte(strings.Repeat("x", valueBytes)), Registers: runtime.Registers{"key": fmt.Sprint(index)}}
		_, err := f.rt.Call(t.Context(), "remember", message)
		requireNoError(t, err)
	}
	first, err := f.client.Channels().State(t.Context(), "remember", "")
	requireNoError(t, err)
	second, err := f.client.Channels().State(t.Context(), "remember", "", runtime.PageOptions{Cursor: first.Next})
	requireNoError(t, err)
	if expected := queues.MaxPageBytes / valueBytes; len(first.Items) != expected || len(second.Items) != keyCount-expected || second.Next != "" {
		t.Errorf("got pages of %d and %d items and the cursor %q, expected %d, %d and none", len(first.Items), len(second.Items), second.Next, expected, keyCount-expected)
	}
}

func TestEscapesDoNotMultiplyResponseSize(t *testing.T) {
	f := newFixture(t)
	for _, character := range []string{"\x01", "<"} {
		document := strings.Repeat(character, 200_000)
		got := f.send("POST /v1/channels/echo/call?json", document)
		var result api.Document
		requireNoError(t, json.Unmarshal([]byte(got.body), &result))
		decoded, _, err := result.Decode()
		if err != nil || string(decoded) != document || len(got.body) > 2*len(document) {
			t.Errorf("%q: got %d bytes in a response of %d and %v, expected %d in at most twice that", character, len(decoded), len(got.body), err, len(document))
		}
	}
}

func TestSettingsAreLimitedToQuarterOfTenantMemory(t *testing.T) {
	f := startWithMemory(t, 2*runtime.MiB, nil)
	text := strings.Repeat("x", 200<<10)
	settings := fmt.Sprintf(`{"config":{"key":%q}}`, text)
	f.send("PUT /v1/channels/first", settings).assert(t, 200, "")
	f.send("PUT /v1/channels/second", settings).assert(t, 200, "")
	f.send("PUT /v1/channels/third", settings).assertProblem(t, 413, runtime.ErrTooLarge, "512KiB of settings")
	f.send("PUT /v1/notifications/third", fmt.Sprintf(`{"schema":{"title":%q}}`, text)).assertProblem(t, 413, runtime.ErrTooLarge, "512KiB of settings")
	f.send("PATCH /v1/channels/second", `{"config":null}`).assert(t, 200, "")
	f.send("PUT /v1/channels/third", settings).assert(t, 200, "")
}

func TestScheduleListLargerThanTenantMemoryIsRejected(t *testing.T) {
	f := startWithMemory(t, 9*runtime.MiB, functions)
	schedule := runtime.Schedule{Channel: "echo", Cron: "0 0 1 1 *", Document: strings.Repeat("x", 256<<10)}
	for index := range 40 {
		if index == 30 {
			f.send("GET /v1/schedules", "").assert(t, 200, `"schedule-29"`)
		}
		_, err := f.rt.Schedules().Put(t.Context(), fmt.Sprint("schedule-", index), schedule)
		requireNoError(t, err)
	}
	f.send("GET /v1/schedules", "").assertProblem(t, 413, runtime.ErrTooLarge, "9MiB of memory")
}
