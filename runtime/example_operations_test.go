package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// openExampleRuntime opens a runtime on a temporary disk store. Its channel "upper" returns
// its document in upper case, and its channel "approve" defers each request until a reply.
func openExampleRuntime() (rt *runtime.Runtime, cleanUp func()) {
	directory, err := os.MkdirTemp("", "sluice-example-")
	if err != nil {
		log.Fatal(err)
	}
	store, err := diskqueue.Open(directory)
	if err != nil {
		log.Fatal(err)
	}
	rt, err = runtime.Open(context.Background(), runtime.Config{Store: store, Functions: map[string]runtime.Function{
		"upper": {Process: func(_ context.Context, c *guest.Context) error {
			if len(c.Document()) == 0 {
				return errors.New("the document is empty")
			}
			c.SetDocument(bytes.ToUpper(c.Document()))
			return nil
		}},
		"approve": {Process: func(_ context.Context, c *guest.Context) error {
			_, err := c.Defer(time.Hour)
			return err
		}},
	}})
	if err != nil {
		log.Fatal(err)
	}
	return rt, func() {
		if err := errors.Join(rt.Close(context.Background()), os.RemoveAll(directory)); err != nil {
			log.Fatal(err)
		}
	}
}

// exitOnError keeps the examples short. A program would handle the error.
func exitOnError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleRuntime_Deploy() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()

	module := []byte("not WebAssembly") // Normally the contents of a .wasm file.
	settings := &runtime.Settings{Timeout: runtime.Duration(5 * time.Second)}
	_, err := rt.Deploy(context.Background(), runtime.Channel{Name: "pricing", Module: module, Settings: settings})
	fmt.Println(runtime.CodeOf(err))
	// Output: invalid_module
}

func ExampleRuntime_Call() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()

	for _, document := range []string{"hello", ""} {
		result, err := rt.Call(context.Background(), "upper", runtime.Message{Document: []byte(document)})
		exitOnError(err)
		// A channel's failure is an outcome, not an error.
		fmt.Printf("%v %q %q\n", result.Edges, result.Document, result.ErrorDetail)
	}
	// Output:
	// [success] "HELLO" ""
	// [fail_operation] "" "the document is empty"
}

func ExampleRuntime_Emit() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()
	ctx := context.Background()

	message, options := runtime.Message{Document: []byte("order 17")}, runtime.EmitOptions{IdempotencyKey: "order-17"}
	id, err := rt.Emit(ctx, "upper", message, options)
	exitOnError(err)
	repeatedID, err := rt.Emit(ctx, "upper", message, options)
	exitOnError(err)

	status, err := rt.Await(ctx, id)
	exitOnError(err)
	fmt.Println(status.State, string(status.Document), repeatedID == id)
	// Output: succeeded ORDER 17 true
}

func ExampleRuntime_EmitAll() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()

	// Messages that share an ordering key run one at a time, in order.
	ordered := runtime.EmitOptions{OrderKey: "customer-4"}
	ids, err := rt.EmitAll(context.Background(), []runtime.Emission{
		{Channel: "upper", Message: runtime.Message{Document: []byte("created")}, Options: ordered},
		{Channel: "upper", Message: runtime.Message{Document: []byte("paid")}, Options: ordered},
	}, "")
	exitOnError(err)
	fmt.Println(len(ids), "messages stored in one commit")
	// Output: 2 messages stored in one commit
}

func ExampleRuntime_Request() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()

	status, err := rt.Request(context.Background(), "upper", runtime.Message{Document: []byte("quote")}, runtime.RequestOptions{Sync: true})
	exitOnError(err)
	fmt.Println(status.State, string(status.Document))
	// Output: succeeded QUOTE
}

func ExampleRuntime_Reply() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()
	ctx := context.Background()

	status, err := rt.Request(ctx, "approve", runtime.Message{Document: []byte("expense 9")})
	exitOnError(err)
	exitOnError(rt.Reply(ctx, runtime.Reply{Service: "approve", ID: status.ID, IsSuccess: true, Data: []byte("approved")}))

	status, err = rt.Await(ctx, status.ID)
	exitOnError(err)
	fmt.Println(status.State, string(status.Document))
	// Output: succeeded approved
}

func ExampleRuntime_Notify() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()
	ctx := context.Background()

	_, err := rt.Notifications().Put(ctx, "payment", runtime.NotifyConfig{Schema: []byte(`{"required": ["cents"]}`)})
	exitOnError(err)
	// A notification is stored until it is taken, so it may come before the wait.
	_, err = rt.Notify(ctx, "payment", "order-17", []byte(`{"cents": 1250}`))
	exitOnError(err)

	notification, err := rt.Wait(ctx, "payment", "order-17", time.Minute)
	exitOnError(err)
	fmt.Println(string(notification.Data))
	// Output: {"cents": 1250}
}

func ExampleRuntime_Cancel() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()
	ctx := context.Background()

	id, err := rt.Emit(ctx, "upper", runtime.Message{Document: []byte("reminder")}, runtime.EmitOptions{Delay: 24 * time.Hour})
	exitOnError(err)
	exitOnError(rt.Cancel(ctx, id))

	status, err := rt.Status(ctx, id)
	exitOnError(err)
	fmt.Println(status.State)
	// Output: cancelled
}

func ExampleChannels_Patch() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()

	info, err := rt.Channels().Patch(context.Background(), "upper", []byte(`{"timeout": "5s", "retry": {"maxAttempts": 3}}`))
	exitOnError(err)
	fmt.Println(info.Timeout, info.Retry.MaxAttempts, info.Memory)
	// Output: 5s 3 128MiB
}

func ExampleOutcomes_RedriveAll() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()
	ctx := context.Background()

	_, err := rt.Request(ctx, "upper", runtime.Message{}, runtime.RequestOptions{Sync: true})
	exitOnError(err)
	failures, err := rt.Outcomes().List(ctx, "upper", runtime.QueueFailure)
	exitOnError(err)
	fmt.Println(failures.Items[0].ErrorDetail)

	count, err := rt.Outcomes().RedriveAll(ctx, "upper")
	exitOnError(err)
	fmt.Println(count, "redriven")
	// Output:
	// the document is empty
	// 1 redriven
}

func ExampleWorkers_Claim() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()
	ctx := context.Background()

	_, err := rt.Channels().Put(ctx, "print", runtime.Settings{Processor: "external"})
	exitOnError(err)
	id, err := rt.Emit(ctx, "print", runtime.Message{Document: []byte("label")})
	exitOnError(err)

	job, err := rt.Workers().Claim(ctx, "print", time.Minute)
	exitOnError(err)
	exitOnError(rt.Workers().Complete(ctx, job.Lease.Token, runtime.Completion{Document: []byte("printed " + string(job.Message.Document))}))

	status, err := rt.Await(ctx, id)
	exitOnError(err)
	fmt.Println(string(status.Document))
	// Output: printed label
}

func ExampleRuntime_Tenant() {
	rt, cleanUp := openExampleRuntime()
	defer cleanUp()
	ctx := context.Background()

	_, err := rt.Tenants().Put(ctx, "acme", runtime.Caps{StoredBytes: 100 * runtime.MiB})
	exitOnError(err)
	// A tenant sees only its own channels.
	_, err = rt.Tenant("acme").Emit(ctx, "upper", runtime.Message{})
	fmt.Println(errors.Is(err, runtime.ErrChannelNotFound))
	// Output: true
}
