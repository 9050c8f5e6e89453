// Package faultproxy is a loopback TCP proxy that breaks connections at chosen
// moments, for tests of clients that must survive a lost request or reply.
package faultproxy

import (
	"bytes"
	"net"
	"slices"
	"sync"
)

// TB is the part of testing.TB that a Proxy uses.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
}

// Proxy forwards connections to one server. It is safe for concurrent use.
type Proxy struct {
	listener net.Listener
	workers  sync.WaitGroup

	mu          sync.Mutex
	target      string
	connections map[*connection]struct{}
	replyDrops  []*replyDrop
	closed      bool
}

type replyDrop struct {
	marker  []byte
	request chan []byte
}

type connection struct {
	client, server net.Conn

	mu sync.Mutex
	// request is what the client has sent since the last reply.
	request []byte
}

// Start forwards to the server at target, a host and port, until the test ends.
func Start(t TB, target string) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatalf("cannot start the proxy: %v", err)
	}
	p := &Proxy{listener: listener, target: target, connections: map[*connection]struct{}{}}
	p.workers.Go(p.acceptConnections)
	t.Cleanup(p.close)
	return p
}

// Addr is the host and port for clients.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// SetTarget sends new connections to another server. With an empty target they are closed immediately.
func (p *Proxy) SetTarget(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// DropReply lets the next request that contains marker reach the server, and
// closes its connection instead of replying. The channel then receives the
// request's bytes, which a test can send again as a delayed duplicate.
func (p *Proxy) DropReply(marker string) <-chan []byte {
	drop := &replyDrop{marker: []byte(marker), request: make(chan []byte, 1)}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.replyDrops = append(p.replyDrops, drop)
	return drop.request
}

// CloseConnections closes every open connection. New ones are still accepted.
func (p *Proxy) CloseConnections() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for c := range p.connections {
		c.close()
	}
}

func (p *Proxy) close() {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.listener.Close()
	p.CloseConnections()
	p.workers.Wait()
}

func (p *Proxy) acceptConnections() {
	for {
		client, err := p.listener.Accept()
		if err != nil {
			return
		}
		p.workers.Go(func() { p.serve(client) })
	}
}

// serve forwards data in both directions between client and the current target, until the connection closes.
func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		client.Close()
		return
	}
	c := &connection{client: client, server: server}
	p.mu.Lock()
	p.connections[c] = struct{}{}
	if p.closed {
		c.close()
	}
	p.mu.Unlock()

	p.workers.Go(func() { c.forward(client, server, c.recordRequest) })
	c.forward(server, client, func([]byte) bool { return !p.shouldDropReply(c.takeRequest()) })

	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.connections, c)
}

// shouldDropReply reports whether request matches a pending replyDrop, and consumes the first that does.
func (p *Proxy) shouldDropReply(request []byte) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.IndexFunc(p.replyDrops, func(f *replyDrop) bool { return bytes.Contains(request, f.marker) })
	if i < 0 {
		return false
	}
	p.replyDrops[i].request <- request
	p.replyDrops = slices.Delete(p.replyDrops, i, i+1)
	return true
}

// forward copies data until shouldForward returns false or an error occurs, and then closes the connection.
func (c *connection) forward(from, to net.Conn, shouldForward func([]byte) bool) {
	defer c.close()
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !shouldForward(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}

func (c *connection) recordRequest(sent []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.request = append(c.request, sent...)
	return true
}

func (c *connection) takeRequest() []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	request := c.request
	c.request = nil
	return request
}

func (c *connection) close() {
	c.client.Close()
	c.server.Close()
}
