package server_test

import (
	"bytes"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime"
)

func TestFailureEdgesAreProblems(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct {
		target, edge string
		status       int
	}{{"fail/call", abi.EdgeFail, 422}, {"unknown/call", abi.EdgeNotFound, 404}, {"hang/call?timeout=5ms", abi.EdgeTimeout, 504}} {
		got := f.send("POST /v1/channels/"+c.target, "why")
		got.assertProblem(t, c.status, runtime.Code(c.edge), "")
		if edges := got.header.Get("Sluice-Edges"); edges != c.edge {
			t.Errorf("%s: edges %q", c.target, edges)
		}
	}
}

func TestLineBreaksInRegistersAndEdgesAreEscaped(t *testing.T) {
	got := newFixture(t).send("POST /v1/channels/echo/call?into=got", "", "Sluice-Register: note=a%0D%0AX-New:%201+1", "Sluice-Register: edge=b%0AX-New:%202%2Ctimeout")
	expectedRegisters := []string{"got.edgename=b%0AX-New%3A%202%2Ctimeout", "got.note=a%0D%0AX-New%3A%201%2B1"}
	if got.header.Get("X-New") != "" || got.header.Get("Sluice-Edges") != "success, b%0AX-New%3A%202%2Ctimeout" ||
		!slices.Equal(got.header["Sluice-Register"], expectedRegisters) {
		t.Errorf("got %+v", got)
	}
}

func TestRegisterHeaders(t *testing.T) {
	f := newFixture(t)
	const call = "POST /v1/channels/echo/call"
	if got := f.send(call, "", "Sluice-Register: note=a=b, edge=joined"); got.header.Get("Sluice-Edges") != "success, joined" {
		t.Errorf("lines that a proxy joined: %+v", got)
	}
	for header, detail := range map[string]string{"note": "name=value", "note=a,b": "%2C", "note=5%": "%25", "a=1,a=2": "twice", "sys.id=1": "sys.id", "a=%ff": "UTF-8"} {
		f.send(call, "", "Sluice-Register: "+header).assertProblem(t, 400, runtime.ErrInvalid, detail)
	}
}

func TestMessageRoundTrips(t *testing.T) {
	f := newFixture(t)
	rapid.Check(t, func(p *rapid.T) {
		note, edge := rapid.String().Draw(p, "note"), "e"+rapid.StringN(0, -1, 200).Draw(p, "edge")
		message := runtime.Message{Document: rapid.SliceOf(rapid.Byte()).Draw(p, "document"), Registers: runtime.Registers{"note": note, "edge": edge}}
		called, err := f.client.Call(t.Context(), "echo", message)
		if err != nil {
			p.Fatal(err)
		}
		id, err := f.client.Emit(t.Context(), "echo", message)
		if err != nil {
			p.Fatal(err)
		}
		status, err := f.client.Await(t.Context(), id)
		for _, got := range []runtime.Result{called, status.Result} {
			if !bytes.Equal(got.Document, message.Document) || got.Registers["called.note"] != note || !slices.Equal(got.Edges, abi.Edges{"success", edge}) {
				p.Fatalf("got %+v, %v", got, err)
			}
		}
	})
}

func TestResponseHeadersStopBrowserExecutingGuestOutput(t *testing.T) {
	f := newFixture(t)
	for _, channel := range []string{"echo", "fail"} {
		got := f.send("POST /v1/channels/"+channel+"/call", "<script>1</script>", "Content-Type: text/html")
		if got.header.Get("X-Content-Type-Options") != "nosniff" || got.header.Get("Content-Security-Policy") != "sandbox; default-src 'none'" {
			t.Errorf("%s: %v", channel, got.header)
		}
	}
	if got := f.send("POST /v1/channels/echo/call", "<html>"); got.header.Get("Content-Type") != "application/octet-stream" {
		t.Errorf("an untyped document was served as %s", got.header.Get("Content-Type"))
	}
}

func TestDocumentsInJSON(t *testing.T) {
	f := newFixture(t)
	for _, c := range []struct{ document, contentType, query, expected string }{
		{`{"n": 12345678901234567890}`, "application/json", "", `"document":{"n":12345678901234567890}`},
		{`[1]`, "application/x-www-form-urlencoded", "", `"document":[1]`},
		{`42`, "text/plain", "", `"document":"42"`},
		{"café\n", "", "", `"document":"café\n"`},
		{"\"\xff\"", "application/json", "", `"documentBase64":"Iv8i"`},
		{`[1]`, "application/json", "&base64", `"documentBase64":"WzFd"`},
	} {
		id := f.emit("echo/emit", c.document, "Content-Type: "+c.contentType)
		f.send("GET /v1/messages/"+id+"?wait=1m"+c.query, "").assert(t, 200, c.expected)
	}
}

func TestEmitErrors(t *testing.T) {
	f := newFixture(t)
	f.send("PATCH /v1/channels/echo", `{"maxDepth":1}`).assert(t, 200, "")
	id := f.emit("echo/emit?delay=1h", "a", "Idempotency-Key: k")
	f.send("GET /v1/messages/"+id+"?wait=10ms", "").assert(t, 200, `"state":"queued"`)
	f.send("POST /v1/channels/echo/emit?delay=1h", "b", "Idempotency-Key: k").assertProblem(t, 422, runtime.ErrIdempotencyMismatch, "")
	f.send("POST /v1/channels/unknown/emit", "").assertProblem(t, 404, runtime.ErrChannelNotFound, "unknown")
	f.send("GET /v1/messages/unknown?wait=1h", "").assertProblem(t, 404, runtime.ErrNotFound, "")

	full := f.send("POST /v1/channels/echo/emit", "")
	full.assertProblem(t, 429, runtime.ErrQueueFull, "maxDepth")
	if full.header.Get("Retry-After") == "" {
		t.Error("429 without Retry-After")
	}

	f.send("GET /readyz", "", "Authorization: ").assert(t, 200, "durability")
	requireNoError(t, f.rt.Close(t.Context()))
	f.send("POST /v1/channels/echo/emit", "").assertProblem(t, 503, runtime.ErrClosed, "")
	f.send("GET /readyz", "", "Authorization: ").assertProblem(t, 503, runtime.ErrClosed, "")
	f.send("GET /healthz", "", "Authorization: ").assert(t, 200, "alive")
}
