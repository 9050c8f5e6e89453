package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http/httptest"
	"os"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/client"
)

// emptyModule is the binary form of a guest that succeeds without doing anything:
//
//	(module
//	  (import "sluice_v1" "document_write" (func (param i32 i32)))
//	  (memory (export "memory") 1)
//	  (func (export "process") (result i32) (i32.const 0)))
const emptyModule = "\x00asm\x01\x00\x00\x00" +
	"\x01\x0a\x02\x60\x02\x7f\x7f\x00\x60\x00\x01\x7f" + // types
	"\x02\x1c\x01\x09sluice_v1\x0edocument_write\x00\x00" + // imports
	"\x03\x02\x01\x01" + // functions
	"\x05\x03\x01\x00\x01" + // memories
	"\x07\x14\x02\x06memory\x02\x00\x07process\x00\x01" + // exports
	"\x0a\x06\x01\x04\x00\x41\x00\x0b" // code

// startServer starts a server on a loopback port, with a temporary store and the channel "greet".
func startServer() (serverURL string, stop func()) {
	dataDirectory, err := os.MkdirTemp("", "sluice-example")
	if err != nil {
		log.Panic(err)
	}
	store, err := diskqueue.Open(dataDirectory)
	if err != nil {
		log.Panic(err)
	}
	greet := func(_ context.Context, c *guest.Context) error {
		c.SetDocument(fmt.Appendf(nil, "Hello, %s", c.Document()))
		return nil
	}
	rt, err := runtime.Open(context.Background(), runtime.Config{Store: store, Functions: map[string]runtime.Function{"greet": {Process: greet}}})
	if err != nil {
		log.Panic(err)
	}
	httpServer := httptest.NewServer(server.New(rt, server.Config{Token: "example-token"}))
	return httpServer.URL, func() {
		httpServer.Close()
		if err := errors.Join(rt.Close(context.Background()), os.RemoveAll(dataDirectory)); err != nil {
			log.Panic(err)
		}
	}
}

// connect returns a client of a new server.
func connect() (c *client.Client, stop func()) {
	serverURL, stopServer := startServer()
	c, err := client.New(client.Config{URL: serverURL, Token: "example-token"})
	if err != nil {
		log.Panic(err)
	}
	return c, func() {
		c.Close()
		stopServer()
	}
}
