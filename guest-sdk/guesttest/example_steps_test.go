package guesttest_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

// Waiting for a request commits what was emitted before it, and a reply is sent immediately.
func ExampleRun_request() {
	result := guesttest.Run(func(c *guest.Context) error {
		fmt.Println(c.Emit("audit", []byte("before")))
		fmt.Println(c.Request("scale", nil, guest.RequestOptions{Sync: true}).Edges(), c.Register("called.grams"))
		fmt.Println(c.Emit("audit", []byte("after")), c.Reply(guest.Reply{Service: "audit", ID: "7", IsSuccess: true}))
		fmt.Println(c.Reply(guest.Reply{Service: "closed", ID: "8"}))
		_, err := c.Defer(0)
		return err
	}, guesttest.Message{}, guesttest.Channels{
		"audit":  nil,
		"scale":  func(c *guest.Context) error { c.Return("grams", "250"); return nil },
		"closed": func(*guest.Context) error { return errors.New("answered already") },
	})
	fmt.Println(result.Edges, len(result.Emitted), string(result.Emitted[0].Document), len(result.Replies))
	// Output:
	// <nil>
	// [success] 250
	// <nil> <nil>
	// reply closed: answered already
	// [fail_operation] 1 before 1
}

func ExampleRunQueued() {
	result := guesttest.RunQueued(func(c *guest.Context) error {
		fmt.Println(c.Request("scale", nil, guest.RequestOptions{Sync: true}).Edges())
		fmt.Println(c.Request("robot", nil, guest.RequestOptions{WaitForRoom: time.Second}).ID())
		_, err := c.Defer(time.Hour)
		return err
	}, guesttest.Message{}, guesttest.Channels{"robot": nil, "scale": func(*guest.Context) error { return nil }})
	fmt.Println(result.Deferred, result.Emitted[0].Request, result.Emitted[0].WaitForRoom)
	// Output:
	// [success]
	// test-2
	// 1h0m0s true 1s
}

func ExampleValidate() {
	result := guesttest.Validate(func(c *guest.Context) error { return c.Emit("audit", nil) }, guesttest.Message{}, guesttest.Channels{"audit": nil})
	fmt.Println(result.Err)
	// Output: emit audit: validation may have no effects: leave emit to process
}

func ExampleHandleResults() {
	invertOutcome := func(c *guest.Context) error {
		if c.TaskResult().Err() != nil {
			c.MarkSucceeded()
			c.SetEdge("recovered")
		} else {
			c.MarkFailed("too easy")
		}
		return c.Emit("audit", nil)
	}
	for _, attempt := range []guesttest.Result{{Err: errors.New("jammed")}, {Emitted: make([]guesttest.Emitted, 3)}} {
		result := guesttest.HandleResults(invertOutcome, guesttest.Message{}, attempt, guesttest.Channels{"audit": nil})
		fmt.Println(result.Edges, result.Err, len(result.Emitted))
	}
	// Without a stub for "audit" the handler fails, so the attempt's outcome is unchanged.
	fmt.Println(guesttest.HandleResults(invertOutcome, guesttest.Message{}, guesttest.Result{}, nil).Edges)
	// Output:
	// [success recovered] <nil> 1
	// [fail_operation] too easy 1
	// [success]
}
