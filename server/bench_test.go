package server_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/labstack/echo/v5"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
)

const copyGuest = `(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "sluice_v1" "document_write" (func $write (param i32 i32)))
  (memory (export "memory") 1)
  (func (export "process") (result i32)
    (call $write (i32.const 0) (call $read (i32.const 0) (i32.const 65536)))
    (i32.const 0)))`

// BenchmarkCall compares the call route, with a WAT guest and a 1 KiB document,
// to an Echo handler that only copies the body.
func BenchmarkCall(b *testing.B) {
	rt := openRuntime(b)
	_, err := rt.Deploy(b.Context(), runtime.Channel{Name: "copy", Module: guestbuild.AssembleWAT(b, copyGuest)})
	requireNoError(b, err)
	baseline := echo.New()
	baseline.POST("/v1/channels/:name/call", func(c *echo.Context) error {
		body := make([]byte, c.Request().ContentLength)
		if _, err := io.ReadFull(c.Request().Body, body); err != nil {
			return err
		}
		return c.Blob(http.StatusOK, echo.MIMEOctetStream, body)
	})
	b.Run("echo", func(b *testing.B) { generateLoad(b, baseline, token) })
	b.Run("sluice", func(b *testing.B) { generateLoad(b, server.New(rt, server.Config{Token: token}), token) })
	_, issued, err := rt.Tokens().Issue(b.Context(), runtime.Grant{Role: runtime.RoleSend, Channels: []string{"copy"}})
	requireNoError(b, err)
	b.Run("issued-token", func(b *testing.B) { generateLoad(b, server.New(rt, server.Config{}), issued) })
}

// generateLoad writes pre-encoded requests, which minimizes the client's share of the measured time.
func generateLoad(b *testing.B, handler http.Handler, token string) {
	httpServer := httptest.NewServer(handler)
	defer httpServer.Close()
	request := fmt.Appendf(nil, "POST /v1/channels/copy/call HTTP/1.1\r\nHost: bench\r\nAuthorization: Bearer %s\r\nContent-Length: 1024\r\n\r\n%s", token, strings.Repeat("x", 1024))
	b.ReportAllocs()
	b.SetParallelism(4)
	b.RunParallel(func(pb *testing.PB) {
		conn, err := net.Dial("tcp", httpServer.Listener.Addr().String())
		if err != nil {
			b.Error(err)
			return
		}
		defer conn.Close()
		for reader := bufio.NewReader(conn); pb.Next(); {
			if err := roundTrip(conn, reader, request); err != nil {
				b.Error(err)
				return
			}
		}
	})
}

func roundTrip(conn net.Conn, reader *bufio.Reader, request []byte) error {
	if _, err := conn.Write(request); err != nil {
		return err
	}
	response, err := http.ReadResponse(reader, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if n, _ := io.Copy(io.Discard, response.Body); n != 1024 || response.StatusCode != http.StatusOK {
		return fmt.Errorf("got %s with %d bytes", response.Status, n)
	}
	return nil
}
