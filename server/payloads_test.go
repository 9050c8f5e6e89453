package server_test

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/runtime"
)

const csvSettings = `{"processor": "csv", "records": {"fields": [{"name": "sku"}, {"name": "qty", "type": "integer"}]}}`

func TestRecordFileUploadAndDownloadAreStreamed(t *testing.T) {
	f := newFixture(t)
	f.send("PUT /v1/channels/import", csvSettings).assert(t, 200, `"csv"`)
	sku := strings.Repeat("x", 1000)
	file := "sku,qty\n<script>,many\n" + strings.Repeat(sku+",1\n", 1500)
	key := runtime.EmitOptions{IdempotencyKey: "once"}
	id, err := f.client.EmitFrom(t.Context(), "import", newChunkedBody(file), -1, runtime.Message{}, key)
	requireNoError(t, err)
	if repeatedID := f.emit("import/emit", file, "Idempotency-Key: once"); repeatedID != id {
		t.Errorf("the repeat is %s, not %s", repeatedID, id)
	}
	status, err := f.client.Await(t.Context(), id)
	requireNoError(t, err)

	results := f.send("GET /v1/payloads/"+status.PayloadRef, "")
	results.assert(t, 200, "<script>,many,2,")
	for name, expected := range map[string]string{
		"Content-Type": "text/csv; charset=utf-8", "Content-Disposition": "attachment; filename=" + status.PayloadRef + ".csv",
		"X-Content-Type-Options": "nosniff", "Content-Security-Policy": "sandbox; default-src 'none'",
	} {
		if got := results.header.Get(name); got != expected {
			t.Errorf("%s is %q, expected %q", name, got, expected)
		}
	}
	item, err := f.client.Outcomes().Get(t.Context(), f.emit("import/emit?delay=1h", file))
	requireNoError(t, err)
	for ref, expected := range map[string]string{item.InputRef: file, status.DocumentRef: strings.Repeat(`{"sku":"`+sku+`","qty":1}`+"\n", 1500)} {
		payload, err := f.client.Outcomes().Payload(t.Context(), ref)
		requireNoError(t, err)
		got, err := io.ReadAll(payload)
		if errors.Join(err, payload.Close()) != nil || string(got) != expected || payload.Size != int64(len(expected)) {
			t.Errorf("%s: %d of %d bytes, %v", ref, len(got), len(expected), err)
		}
	}
	if _, err := f.client.Outcomes().Payload(t.Context(), id+"-other"); !errors.Is(err, runtime.ErrNotFound) {
		t.Errorf("a wrong reference: %v", err)
	}
}

func TestFailedUploadQueuesNothing(t *testing.T) {
	f := newFixture(t)
	f.send("PUT /v1/channels/import", csvSettings).assert(t, 200, "")
	readErr := errors.New("injected read error")
	file := io.MultiReader(bytes.NewReader(bytes.Repeat([]byte("a,1\n"), 400_000)), iotest.ErrReader(readErr))
	if _, err := f.client.EmitFrom(t.Context(), "import", file, -1, runtime.Message{}); !errors.Is(err, readErr) {
		t.Errorf("got %v", err)
	}
	f.httpServer.Close() // waits for the handler
	counts, err := f.rt.Outcomes().Count(t.Context(), "import")
	requireNoError(t, err)
	for queue, count := range counts {
		if count != 0 {
			t.Errorf("%s holds %d", queue, count)
		}
	}
}

func TestClientRetriesOnlySeekableStream(t *testing.T) {
	url, lostBodies := startLossyServer(t)
	c := newClient(t, url)
	if _, err := c.EmitFrom(t.Context(), "echo", newChunkedBody("pipe"), -1, runtime.Message{}); err == nil || len(lostBodies) != 1 {
		t.Fatalf("a pipe was sent %d times: %v", len(lostBodies), err)
	}
	file := strings.NewReader("-file")
	_, _ = file.ReadByte()
	id, err := c.EmitFrom(t.Context(), "echo", file, 4, runtime.Message{})
	requireNoError(t, err)
	if status, err := c.Await(t.Context(), id); err != nil || string(status.Document) != "file" {
		t.Errorf("got %+v, %v", status, err)
	}
}
