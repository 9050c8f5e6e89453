package main

import (
	"context"
	"net/http"
)

// startupGate lets a server answer probes before its manifest has been applied.
type startupGate struct {
	// opened is closed when the start-up has succeeded, and failed when it has not.
	opened, failed chan struct{}
}

func newStartupGate() startupGate { return startupGate{make(chan struct{}), make(chan struct{})} }

// finish ends the start-up, which has succeeded if err is nil.
func (g startupGate) finish(err error) {
	if err == nil {
		close(g.opened)
	} else {
		close(g.failed)
	}
}

// wrap returns a handler that, during the start-up, passes /healthz to next, fails /readyz, and delays every other request.
func (g startupGate) wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if g.isOpen() || r.URL.Path == "/healthz" || (r.URL.Path != "/readyz" && g.waitUntilOpen(r.Context())) {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
		// An error means that the client has disconnected.
		_, _ = w.Write([]byte(`{"status":503,"title":"Service Unavailable","code":"unavailable","detail":"this node has not applied its manifest yet: try again"}` + "\n"))
	})
}

func (g startupGate) isOpen() bool {
	select {
	case <-g.opened:
		return true
	default:
		return false
	}
}

func (g startupGate) waitUntilOpen(ctx context.Context) bool {
	select {
	case <-g.opened:
	case <-g.failed:
	case <-ctx.Done():
	}
	return g.isOpen()
}
