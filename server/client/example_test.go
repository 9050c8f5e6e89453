package client_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/client"
)

func ExampleNew() {
	serverURL, stopServer := startServer()
	defer stopServer()

	c, err := client.New(client.Config{URL: serverURL, Token: "example-token"})
	if err != nil {
		log.Panic(err)
	}
	defer c.Close()

	identity, err := c.WhoAmI(context.Background())
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(identity.Tenant, identity.Role)
	// Output: default admin
}

func ExampleClient_Deploy() {
	c, stop := connect()
	defer stop()

	// A program would read the module from a file, with os.ReadFile("orders.wasm").
	info, err := c.Deploy(context.Background(), "orders", []byte(emptyModule), "")
	if err != nil {
		log.Panic(err)
	}
	fmt.Println(info.Name, info.Processor)
	// Output: orders wasm
}

func ExampleClient_Call() {
	c, stop := connect()
	defer stop()

	result, err := c.Call(context.Background(), "greet", model.Message{Document: []byte("Ada")})
	if err != nil {
		log.Panic(err)
	}
	// A processing failure is an edge, not an error.
	if !result.Succeeded() {
		log.Panic(result.ErrorDetail)
	}
	fmt.Printf("%s\n", result.Document)
	// Output: Hello, Ada
}

func ExampleClient_Emit() {
	c, stop := connect()
	defer stop()
	ctx := context.Background()

	// Emit returns once the message is stored. Repeating it with the same key returns the same ID.
	id, err := c.Emit(ctx, "greet", model.Message{Document: []byte("Ada")}, model.EmitOptions{IdempotencyKey: "greeting-1"})
	if err != nil {
		log.Panic(err)
	}
	status, err := c.Await(ctx, id)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s: %s\n", status.State, status.Document)
	// Output: succeeded: Hello, Ada
}

func ExampleClient_Request() {
	c, stop := connect()
	defer stop()

	options := model.RequestOptions{Sync: true, Timeout: time.Minute}
	status, err := c.Request(context.Background(), "greet", model.Message{Document: []byte("Ada")}, options)
	if err != nil {
		log.Panic(err)
	}
	// If the timeout expires first, the state is not final, and c.Await(ctx, status.ID) continues to wait.
	fmt.Printf("%s: %s\n", status.State, status.Document)
	// Output: succeeded: Hello, Ada
}

func ExampleClient_Notify() {
	c, stop := connect()
	defer stop()
	ctx := context.Background()

	if _, err := c.Notifications().Put(ctx, "approval", model.NotifyConfig{Schema: []byte(`{"type":"object"}`)}); err != nil {
		log.Panic(err)
	}
	// The notification is stored until a wait for the same key consumes it.
	if _, err := c.Notify(ctx, "approval", "order-17", []byte(`{"approved":true}`)); err != nil {
		log.Panic(err)
	}
	notification, err := c.Wait(ctx, "approval", "order-17", time.Minute)
	if err != nil {
		log.Panic(err)
	}
	if notification == nil {
		log.Panic("the wait timed out")
	}
	fmt.Printf("%s\n", notification.Data)
	// Output: {"approved":true}
}

// An external worker claims a message, processes it outside Sluice, and reports the result.
func ExampleWorkers() {
	c, stop := connect()
	defer stop()
	ctx := context.Background()

	if _, err := c.Channels().Put(ctx, "labels", model.Settings{Processor: "external"}); err != nil {
		log.Panic(err)
	}
	id, err := c.Emit(ctx, "labels", model.Message{Document: []byte("parcel 17")})
	if err != nil {
		log.Panic(err)
	}

	job, err := c.Workers().Claim(ctx, "labels", time.Minute)
	if err != nil {
		log.Panic(err)
	}
	if job == nil {
		log.Panic("no message was available")
	}
	// A job that takes longer than job.Lease.Duration must renew its lease with Heartbeat.
	result := model.Completion{Document: fmt.Appendf(nil, "printed %s", job.Message.Document)}
	if err := c.Workers().Complete(ctx, job.Lease.Token, result); err != nil {
		log.Panic(err)
	}

	status, err := c.Await(ctx, id)
	if err != nil {
		log.Panic(err)
	}
	fmt.Printf("%s: %s\n", status.State, status.Document)
	// Output: succeeded: printed parcel 17
}
