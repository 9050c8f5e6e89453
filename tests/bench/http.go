package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"

	echoweb "github.com/labstack/echo/v5"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/client"
)

const (
	benchToken = "bench-token"
	callPath   = "/v1/channels/echo/call"
)

func init() {
	register(scenario{
		name: "target/http/call", subject: measureHTTPCalls,
		peer: "Echo, copying the body", baseline: func(e *env) round { return measurePosts(e, e.listen(newCopyingHandler()), callPath) }, target: 0.75,
	})
	register(scenario{name: "target/http/emit", subject: measureHTTPEmits, peer: "the same through Go", baseline: emitOnSluice(onDisk), target: 0.5})
	register(scenario{name: "target/http/endpoint", subject: measureEndpointCalls, peer: "call over HTTP", baseline: measureHTTPCalls, target: 0.9})
}

func measureHTTPCalls(e *env) round {
	return measurePosts(e, e.serveAPI(e.openRuntime(onDisk, "echo")), callPath)
}

func measureEndpointCalls(e *env) round {
	rt := e.openRuntime(onDisk, "echo")
	endpoint, err := rt.Endpoints().Put(e.ctx, "echo", runtime.Endpoint{Channel: "echo"})
	e.check(err)
	return measurePosts(e, e.serveAPI(rt), endpoint.Path)
}

// listen serves on a loopback port, with the timeouts of sluice serve, and returns the URL.
func (e *env) listen(handler http.Handler) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e.check(err)
	web := &http.Server{Handler: handler, ReadHeaderTimeout: server.DefaultClientTimeout, IdleTimeout: 2 * time.Minute}
	go func() { _ = web.Serve(listener) }()
	e.Cleanup(func() { _ = web.Close() })
	return "http://" + listener.Addr().String()
}

func (e *env) serveAPI(rt *runtime.Runtime) string {
	return e.listen(server.New(rt, server.Config{Token: benchToken}))
}

func (e *env) newClient(url string) *client.Client {
	c, err := client.New(client.Config{URL: url, Token: benchToken})
	e.check(err)
	e.Cleanup(c.Close)
	return c
}

func newCopyingHandler() http.Handler {
	router := echoweb.New()
	router.POST(callPath, func(c *echoweb.Context) error {
		body := make([]byte, c.Request().ContentLength)
		if _, err := io.ReadFull(c.Request().Body, body); err != nil {
			return err
		}
		return c.Blob(http.StatusOK, echoweb.MIMEApplicationJSON, body)
	})
	return router
}

// dialProducers opens one connection per producer, and returns a function that posts input i to path on its producer's connection.
func dialProducers(e *env, url, path string, inputs documents) (post func(i int) (body []byte, err error)) {
	address := strings.TrimPrefix(url, "http://")
	var requests documents
	for _, input := range inputs {
		requests = append(requests, fmt.Appendf(nil,
			"POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
			path, address, benchToken, len(input), input))
	}
	var connections [producers]rawConnection
	for i := range connections {
		conn, err := net.Dial("tcp", address)
		e.check(err)
		context.AfterFunc(e.ctx, func() { _ = conn.Close() })
		connections[i] = rawConnection{conn, bufio.NewReader(conn)}
	}
	return func(i int) ([]byte, error) { return connections[i%producers].roundTrip(requests.at(i)) }
}

func measureHTTPEmits(e *env) round {
	rt, inputs := e.openRuntime(onDisk, "echo"), generateOrders(e)
	post := dialProducers(e, e.serveAPI(rt), "/v1/channels/echo/emit", inputs)
	return func() sample {
		return measureOutcomes(e, rt, inputs, func(i int) (id string, err error) {
			body, err := post(i)
			return string(bytes.Trim(bytes.TrimPrefix(body, []byte(`{"id":`)), "\"}\n")), err
		})
	}
}

// measurePosts times requests whose responses must equal their bodies.
func measurePosts(e *env, url, path string) round {
	inputs := generateOrders(e)
	post := dialProducers(e, url, path, inputs)
	return func() sample {
		s := sample{latencies: make([]time.Duration, roundMessages)}
		s.allocations = countAllocations(func() {
			start := time.Now()
			runRoundInParallel(e, func(i int) error {
				sent := time.Now()
				body, err := post(i)
				if s.latencies[i] = time.Since(sent); err != nil {
					return err
				}
				return inputs.check(i, body)
			})
			s.elapsed = time.Since(start)
		})
		return s
	}
}

// rawConnection is a client that allocates nothing, so that the server has most of the cores.
type rawConnection struct {
	net.Conn
	reader *bufio.Reader
}

// roundTrip returns the response body, which is valid until the next call.
func (c rawConnection) roundTrip(request []byte) (body []byte, err error) {
	if _, err := c.Write(request); err != nil {
		return nil, err
	}
	line, err := c.reader.ReadSlice('\n')
	if err == nil && !bytes.HasPrefix(line, []byte("HTTP/1.1 20")) {
		return nil, fmt.Errorf("the server answered %q", line)
	}
	length := 0
	for ; err == nil && len(line) > len("\r\n"); line, err = c.reader.ReadSlice('\n') {
		if digits, ok := bytes.CutPrefix(line, []byte("Content-Length:")); ok {
			if length, err = strconv.Atoi(string(bytes.TrimSpace(digits))); err != nil {
				return nil, err
			}
		}
	}
	if err == nil {
		body, err = c.reader.Peek(length)
	}
	if err == nil {
		_, err = c.reader.Discard(length)
	}
	return body, err
}
