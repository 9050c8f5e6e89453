package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/cmd/sluice/internal/connlimit"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
)

const (
	idleTimeout = 2 * time.Minute
	// connectionBytes is the memory of one connection whose request waits.
	connectionBytes = 40 * runtime.KiB
)

// httpListener is one of the node's addresses.
type httpListener struct {
	net.Listener
	newHandler func(*runtime.Runtime, server.Config) http.Handler
	// server is nil until configure is called.
	server *http.Server
}

// httpListeners has the address of --listen, followed by that of --public-listen if it is set.
type httpListeners []*httpListener

func (n *node) openListeners() (httpListeners, error) {
	listener, err := net.Listen("tcp", n.listen)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --listen, such as %s", err, defaultListen)
	}
	listeners := httpListeners{{Listener: listener, newHandler: server.New}}
	if n.publicListen == "" {
		return listeners, nil
	}
	if listener, err = net.Listen("tcp", n.publicListen); err != nil {
		listeners.close()
		return nil, fmt.Errorf("%w: choose another address with --public-listen", err)
	}
	return append(listeners, &httpListener{Listener: listener, newHandler: server.NewPublic}), nil
}

// configure creates the servers, and bounds the memory that they use for requests before those are charged to a tenant.
// Each address has its own share of that bound, so that public callers cannot use up the API's connections.
func (listeners httpListeners) configure(rt *runtime.Runtime, config server.Config, tlsConfig *tls.Config, gate startupGate) {
	_, budget := rt.MemoryUse()
	limits := connlimit.Config{
		MaxConnections:   int64((budget+heapMargin)/connectionBytes) / int64(len(listeners)),
		LargeHeaderBytes: int64(budget/4) / int64(len(listeners)),
	}
	for _, l := range listeners {
		l.server = &http.Server{
			Handler:           gate.wrap(l.newHandler(rt, config)),
			ReadHeaderTimeout: config.ClientTimeout,
			TLSConfig:         tlsConfig.Clone(),
			IdleTimeout:       idleTimeout,
			// Percent-encoding can triple the registers.
			MaxHeaderBytes: http.DefaultMaxHeaderBytes + 3*int(rt.Limits().Registers),
			ErrorLog:       slog.NewLogLogger(config.Logger.Handler(), slog.LevelWarn),
		}
		l.Listener = connlimit.Limit(l.server, l.Listener.(*net.TCPListener), limits)
	}
}

// serve starts the servers, and returns a channel that receives the error of each one that stops.
func (listeners httpListeners) serve() <-chan error {
	serveErr := make(chan error, len(listeners))
	for _, l := range listeners {
		go func() {
			if l.server.TLSConfig != nil {
				serveErr <- l.server.ServeTLS(l.Listener, "", "")
			} else {
				serveErr <- l.server.Serve(l.Listener)
			}
		}()
	}
	return serveErr
}

// shutDown stops accepting connections on every address, and waits for their requests until ctx ends.
func (listeners httpListeners) shutDown(ctx context.Context) error {
	var group errgroup.Group
	for _, l := range listeners {
		group.Go(func() error { return l.server.Shutdown(ctx) })
	}
	return group.Wait()
}

func (listeners httpListeners) close() {
	for _, l := range listeners {
		_ = l.Close() // A server that was shut down has closed it already.
	}
}
