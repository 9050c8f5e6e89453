package guesttest_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

func ExampleRun() {
	stock := func(c *guest.Context) error {
		fmt.Printf("stock sees %q and %q\n", c.Register("order.region"), c.Register("card.number"))
		c.Return("available", "0")
		return nil
	}
	price := func(c *guest.Context) error {
		if err := c.Call("stock", c.Document(), guest.CallOptions{Pass: []string{"order"}}).Err(); err != nil {
			return err
		}
		if c.Register("called.available") == "0" {
			c.SetEdge("backorder")
		}
		return c.Emit("audit", c.Document(), guest.EmitOptions{Priority: new(7), Delay: time.Minute})
	}
	result := guesttest.Run(price,
		guesttest.Message{Document: []byte("A-1"), Registers: abi.Registers{"order.region": "de", "card.number": "4111"}},
		guesttest.Channels{"stock": stock, "audit": nil})
	sent := result.Emitted[0]
	fmt.Println(result.Edges, sent.Channel, string(sent.Document), *sent.Priority, sent.Delay)
	// Output:
	// stock sees "de" and ""
	// [success backorder] audit A-1 7 1m0s
}

// A run that fails emits nothing, and a callee's retry request propagates to its caller.
func ExampleRun_retry() {
	result := guesttest.Run(func(c *guest.Context) error {
		fmt.Println(c.Emit("audit", nil), c.Call("missing", nil).Edges())
		return c.Call("stock", nil).Err()
	}, guesttest.Message{}, guesttest.Channels{
		"audit": nil,
		"stock": func(*guest.Context) error { return guest.Retry(errors.New("busy")) },
	})
	fmt.Println(result.Edges, result.Err, result.Retry, len(result.Emitted))
	// Output:
	// <nil> [notfound]
	// [fail_operation] call stock: busy true 0
}

// Violating a host rule ends the run, whatever the handler returns.
func ExampleRun_ruleViolation() {
	result := guesttest.Run(func(c *guest.Context) error {
		c.SetRegister("sys.id", "mine")
		fmt.Println(c.Emit("audit", nil))
		return nil
	}, guesttest.Message{}, guesttest.Channels{"audit": nil})
	fmt.Println(result.Edges)
	// Output:
	// the register "sys.id" is written by the host only: use another namespace
	// [fail_operation]
}
