package connlimit

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"
)

const maxHeaderBytes = 256 << 10

// startServer serves /block, whose response ends when its client closes the connection, and any other path.
func startServer(t *testing.T, config Config) (address string) {
	t.Helper()
	inner, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: time.Minute}
	server.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/block" {
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		}
	})
	listener := Limit(server, inner, config)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return inner.Addr().String()
}

func sendRequest(t *testing.T, address, path string, headerBytes int) net.Conn {
	t.Helper()
	connection, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = connection.Close() })
	go fmt.Fprintf(connection, "GET %s HTTP/1.1\r\nHost: test\r\nPadding: %s\r\n\r\n", path, strings.Repeat("x", headerBytes))
	return connection
}

func expectResponse(t *testing.T, connection net.Conn) {
	t.Helper()
	_ = connection.SetReadDeadline(time.Now().Add(time.Minute))
	if line, err := bufio.NewReader(connection).ReadString('\n'); line != "HTTP/1.1 200 OK\r\n" {
		t.Fatalf("got %q and %v, expected status 200", line, err)
	}
}

func expectNoResponse(t *testing.T, connection net.Conn) {
	t.Helper()
	_ = connection.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	if data, err := io.ReadAll(connection); len(data) > 0 || !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("got %q and %v, expected the request to wait", data, err)
	}
}

func TestConnectionPastLimitWaitsForAnotherToClose(t *testing.T) {
	address := startServer(t, Config{MaxConnections: 1})
	first := sendRequest(t, address, "/block", 0)
	expectResponse(t, first)
	second := sendRequest(t, address, "/", 0)
	expectNoResponse(t, second)
	_ = first.Close()
	expectResponse(t, second)
}

func TestLargeHeaderWaitsWhileSmallHeaderIsServed(t *testing.T) {
	const largeBytes = 100 << 10
	address := startServer(t, Config{MaxConnections: 10, LargeHeaderBytes: maxHeaderBytes})
	first := sendRequest(t, address, "/block", largeBytes)
	expectResponse(t, first)
	second := sendRequest(t, address, "/", largeBytes)
	expectNoResponse(t, second)
	expectResponse(t, sendRequest(t, address, "/", smallHeaderBytes/2))
	_ = first.Close()
	expectResponse(t, second)
	// The second connection is idle now, so it holds nothing.
	expectResponse(t, sendRequest(t, address, "/", largeBytes))
}
