package runtime_test

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

func Example() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "sluice")
	defer os.RemoveAll(dir)

	shout := func(_ context.Context, c *guest.Context) error {
		c.SetDocument(bytes.ToUpper(c.Document()))
		c.SetEdge("loud")
		return nil
	}
	store, err := diskqueue.Open(dir)
	if err != nil {
		log.Panic(err)
	}
	rt, err := runtime.Open(ctx, runtime.Config{Store: store, Functions: map[string]runtime.Function{"shout": {Process: shout}}})
	if err != nil {
		log.Panic(err)
	}
	defer rt.Close(ctx)

	result, _ := rt.Call(ctx, "shout", runtime.Message{Document: []byte("now")})
	fmt.Println(result.Edges, string(result.Document))

	id, _ := rt.Emit(ctx, "shout", runtime.Message{Document: []byte("later")})
	status, _ := rt.Await(ctx, id)
	fmt.Println(status.State, string(status.Document))
	// Output:
	// [success loud] NOW
	// succeeded LATER
}
