// Package connlimit bounds the memory that an HTTP server spends before it knows
// who sent a request: that of its connections, and of large request headers.
package connlimit

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"os"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// smallHeaderBytes is how much of a request's header is read without counting toward Config.LargeHeaderBytes.
const smallHeaderBytes = 32 << 10

// Config holds the limits.
type Config struct {
	// MaxConnections is how many connections may be open. Further ones wait in the listen backlog.
	MaxConnections int64
	// LargeHeaderBytes bounds the large headers of all requests together. Further ones wait for the server's ReadHeaderTimeout.
	LargeHeaderBytes int64
}

// Limit returns a listener that applies config, which server must then serve. It sets server.ConnState.
func Limit(server *http.Server, inner *net.TCPListener, config Config) net.Listener {
	maxHeaderBytes := int64(server.MaxHeaderBytes)
	l := &listener{
		TCPListener: inner, maxHeaderBytes: maxHeaderBytes, headerTimeout: server.ReadHeaderTimeout,
		connections: semaphore.NewWeighted(config.MaxConnections),
		headerBytes: semaphore.NewWeighted(max(config.LargeHeaderBytes, maxHeaderBytes)),
	}
	l.openCtx, l.cancel = context.WithCancel(context.Background())
	server.ConnState = updateState
	return l
}

type listener struct {
	*net.TCPListener
	maxHeaderBytes           int64
	headerTimeout            time.Duration
	connections, headerBytes *semaphore.Weighted
	// openCtx ends when the listener is closed.
	openCtx context.Context
	cancel  context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	if l.connections.Acquire(l.openCtx, 1) != nil {
		return nil, net.ErrClosed
	}
	accepted, err := l.AcceptTCP()
	if err != nil {
		l.connections.Release(1)
		return nil, err
	}
	return &conn{TCPConn: accepted, listener: l}, nil
}

func (l *listener) Close() error {
	l.cancel()
	return l.TCPListener.Close()
}

type conn struct {
	*net.TCPConn
	listener *listener
	// isActive is set from the end of a request's header to the end of its response.
	isActive atomic.Bool
	// readBytes counts what was read since the connection was last active.
	readBytes atomic.Int64
	// heldBytes is what the connection has acquired of listener.headerBytes.
	heldBytes atomic.Int64
	isClosed  atomic.Bool
}

func (c *conn) Read(p []byte) (int, error) {
	if c.isActive.Load() {
		return c.TCPConn.Read(p)
	}
	if c.readBytes.Load() > smallHeaderBytes && c.heldBytes.Load() == 0 {
		// The header's size is unknown, and acquiring it in parts could deadlock.
		l := c.listener
		ctx, cancel := context.WithTimeout(l.openCtx, l.headerTimeout)
		defer cancel()
		if l.headerBytes.Acquire(ctx, l.maxHeaderBytes) != nil {
			return 0, &net.OpError{Op: "read", Net: "tcp", Err: os.ErrDeadlineExceeded}
		}
		c.heldBytes.Add(l.maxHeaderBytes)
		if c.isClosed.Load() {
			c.releaseAbove(0)
		}
	}
	count, err := c.TCPConn.Read(p)
	c.readBytes.Add(int64(count))
	return count, err
}

// releaseAbove releases what the connection holds beyond keptBytes.
func (c *conn) releaseAbove(keptBytes int64) {
	for held := c.heldBytes.Load(); held > keptBytes; held = c.heldBytes.Load() {
		if c.heldBytes.CompareAndSwap(held, keptBytes) {
			c.listener.headerBytes.Release(held - keptBytes)
		}
	}
}

func (c *conn) Close() error {
	if !c.isClosed.Swap(true) {
		c.releaseAbove(0)
		c.listener.connections.Release(1)
	}
	return c.TCPConn.Close()
}

func updateState(accepted net.Conn, state http.ConnState) {
	if secure, ok := accepted.(*tls.Conn); ok {
		accepted = secure.NetConn()
	}
	c := accepted.(*conn)
	c.isActive.Store(state == http.StateActive)
	if readBytes := c.readBytes.Swap(0); state == http.StateActive {
		c.releaseAbove(readBytes)
	} else {
		c.releaseAbove(0)
	}
}
