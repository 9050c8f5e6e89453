package server_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// startSmallHeaderProxy starts a reverse proxy with about the header limits of a default nginx.
func startSmallHeaderProxy(t *testing.T, upstream string) string {
	transport := &http.Transport{MaxResponseHeaderBytes: 4 << 10}
	proxy := httputil.NewSingleHostReverseProxy(must(url.Parse(upstream)))
	proxy.Transport = transport
	front := httptest.NewUnstartedServer(proxy)
	front.Config.MaxHeaderBytes = 4 << 10
	front.Start()
	t.Cleanup(transport.CloseIdleConnections)
	t.Cleanup(front.Close)
	return front.URL
}

// generateRegisters returns count registers under prefix, whose values need percent-encoding.
func generateRegisters(prefix string, count, valueBytes int) runtime.Registers {
	registers := runtime.Registers{}
	for index := range count {
		registers[fmt.Sprint(prefix, index)] = strings.Repeat("é,\n", valueBytes/4)
	}
	return registers
}

func TestLargeRegistersPassThroughAProxy(t *testing.T) {
	t.Parallel()
	for _, size := range []struct{ count, valueBytes int }{{1, 900}, {1, 5 << 10}, {510, 4}, {20_000, 40}, {1, 1<<20 - 8}} {
		sent, returned := generateRegisters("sent.", size.count, size.valueBytes), generateRegisters("", size.count, size.valueBytes)
		f := newFixtureWithRuntime(t, runtime.Config{Store: must(diskqueue.Open(t.TempDir())), Functions: map[string]runtime.Function{
			"take": {Process: func(_ context.Context, c *guest.Context) error {
				for name, value := range sent {
					if c.Register(name) != value {
						return fmt.Errorf("got %s=%.40q, expected %.40q", name, c.Register(name), value)
					}
				}
				c.SetDocument(c.Document())
				return nil
			}},
			"give": {Process: func(_ context.Context, c *guest.Context) error {
				for name, value := range returned {
					c.Return(name, value)
				}
				c.SetDocument(c.Document())
				if len(c.Document()) == 0 {
					return errors.New("no document")
				}
				return nil
			}},
		}})
		c, ctx := newClient(t, startSmallHeaderProxy(t, f.httpServer.URL)), t.Context()
		expectDocument := func(operation string, result runtime.Result, document string) {
			t.Helper()
			if !result.Succeeded() || string(result.Document) != document {
				t.Errorf("%s with %+v: got %v %q (%s), expected success %q", operation, size, result.Edges, result.Document, result.ErrorDetail, document)
			}
		}
		message := runtime.Message{Document: []byte("a\xffb"), Registers: sent}
		expectDocument("call", must(c.Call(ctx, "take", message)), "a\xffb")
		expectDocument("call without a document", must(c.Call(ctx, "take", runtime.Message{Registers: sent}, runtime.CallOptions{Logs: true})), "")
		expectDocument("emit", must(c.Await(ctx, must(c.Emit(ctx, "take", message)))).Result, "a\xffb")
		expectDocument("stream", must(c.Await(ctx, must(c.EmitFrom(ctx, "take", io.MultiReader(strings.NewReader("streamed")), -1, message)))).Result, "streamed")
		expectDocument("request", must(c.Request(ctx, "take", message, runtime.RequestOptions{Sync: true})).Result, "a\xffb")

		for _, document := range []string{"a\xffb", ""} {
			message := runtime.Message{Document: []byte(document)}
			got, expected := must(c.Call(ctx, "give", message)), must(f.rt.Call(ctx, "give", message))
			if !maps.Equal(got.Registers, expected.Registers) || got.ErrorDetail != expected.ErrorDetail || string(got.Document) != string(expected.Document) {
				t.Errorf("call with %+v: got %d registers and %q (%s), expected %d and %q (%s)",
					size, len(got.Registers), got.Document, got.ErrorDetail, len(expected.Registers), expected.Document, expected.ErrorDetail)
			}
			if document != "" && len(got.Registers) != size.count {
				t.Errorf("call with %+v: got %d registers (%s), expected %d", size, len(got.Registers), got.ErrorDetail, size.count)
			}
		}
	}
}

func TestRegistersLength(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	call := "POST /v1/channels/echo/call?json&registersLength="
	f.send(call+"10", "note=a%2Cbrest", "Sluice-Register: edge=review").assert(t, 200, `["success","review"],"document":"rest"`)
	f.send(call+"10", "note=a%2Cb").assert(t, 200, `"called.note":"a,b"`)
	f.send(call+"11", "note=a%2Cb").assertProblem(t, 400, runtime.ErrInvalid, "only 10 bytes")
	f.send(call+"-1", "").assertProblem(t, 400, runtime.ErrInvalid, "registersLength")
	f.send(call+"9223372036854775807", "").assertProblem(t, 413, runtime.ErrTooLarge, "registers")
}
