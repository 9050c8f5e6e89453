package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
)

// newChunkedBody returns a reader of unknown length, which net/http sends with chunked encoding.
func newChunkedBody(body string) io.Reader { return io.MultiReader(strings.NewReader(body)) }

func TestBodyIsPassedThroughUnchanged(t *testing.T) {
	f := newFixture(t)
	const form = "Content-Type: application/x-www-form-urlencoded" // what curl -d sends
	for _, body := range []string{"", "timeout=x&a=%zz+b", strings.Repeat("0123456789abcdef", 16<<10)} {
		for _, got := range []testResponse{
			f.send("POST /v1/channels/echo/call", body),
			f.send("POST /v1/channels/echo/call", body, form),
			f.sendStream("POST /v1/channels/echo/call", newChunkedBody(body), form),
		} {
			if got.status != http.StatusOK || got.body != body {
				t.Errorf("%d bytes came back as %d %.80q", len(body), got.status, got.body)
			}
		}
	}
	f.send("PATCH /v1/channels/echo", `{"timeout":"1s"}`, form).assert(t, 200, `"timeout":"1s"`)
	f.send("POST /v1/channels/echo/call", "x", "Content-Encoding: br").assertProblem(t, 400, runtime.ErrInvalid, "uncompressed")
}

func TestOversizedBodyIsRejected(t *testing.T) {
	f := newFixture(t)
	// Otherwise the body is sent immediately, and closing the connection can discard the response.
	f.httpServer.Client().Transport.(*http.Transport).ExpectContinueTimeout = time.Minute
	body := strings.Repeat("x", 256<<10+1)
	for _, line := range []string{"POST /v1/channels/echo/call", "POST /v1/channels/echo/emit"} {
		f.send(line, body, "Expect: 100-continue").assertProblem(t, 413, runtime.ErrTooLarge, "document limit of 256KiB")
		f.sendStream(line, newChunkedBody(body)).assertProblem(t, 413, runtime.ErrTooLarge, "document limit of 256KiB")
	}
	if _, err := f.client.Deploy(t.Context(), "big", make([]byte, 8<<20+1), ""); runtime.CodeOf(err) != runtime.ErrTooLarge {
		t.Errorf("a module past the limit: %v", err)
	}
}

func TestSlowClientTimesOut(t *testing.T) {
	f := newFixtureWithConfig(t, server.Config{Token: token, ClientTimeout: 100 * time.Millisecond})
	for token, expected := range map[string]int{token: http.StatusRequestTimeout, "wrong": http.StatusUnauthorized} {
		conn, err := net.Dial("tcp", f.httpServer.Listener.Addr().String())
		requireNoError(t, err)
		requireNoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
		_, err = fmt.Fprintf(conn, "POST /v1/channels/echo/call HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer %s\r\nContent-Length: 100000\r\n\r\n", token)
		requireNoError(t, err)
		go func() {
			for range time.Tick(10 * time.Millisecond) {
				if _, err := conn.Write([]byte("x")); err != nil {
					return
				}
			}
		}()
		response, err := http.ReadResponse(bufio.NewReader(conn), nil)
		requireNoError(t, err)
		if response.StatusCode != expected || !response.Close {
			t.Errorf("got %d, closing %v; expected %d and a closed connection", response.StatusCode, response.Close, expected)
		}
		response.Body.Close()
		conn.Close()
	}
}

func TestClientTimeoutDoesNotLimitCallDuration(t *testing.T) {
	f := newFixtureWithConfig(t, server.Config{Token: token, ClientTimeout: 300 * time.Millisecond})
	for _, body := range []string{"", "document"} {
		f.send("POST /v1/channels/hang/call?timeout=400ms", body).assertProblem(t, 504, abi.EdgeTimeout, "")
	}
}
