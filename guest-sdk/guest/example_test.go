package guest_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

// A module would register the handler with guest.Handle in init. These examples run theirs with package guesttest.
func Example() {
	greet := func(c *guest.Context) error {
		c.SetDocument(fmt.Appendf(nil, "Hello, %s!", c.Document()))
		return nil
	}

	result := guesttest.Run(greet, guesttest.Message{Document: []byte("Ada")}, nil)
	fmt.Println(string(result.Document), result.Edges)
	// Output: Hello, Ada! [success]
}

// The callee sees only the namespaces in Pass. Its return.* registers arrive as called.*.
func ExampleContext_Call() {
	checkOrder := func(c *guest.Context) error {
		stock := c.Call("stock", c.Document(), guest.CallOptions{Pass: []string{"order"}, Timeout: time.Second})
		if err := stock.Err(); err != nil {
			return err
		}
		fmt.Println(string(stock.Document()), "has", c.Register("called.available"))
		return nil
	}
	lookupStock := func(c *guest.Context) error {
		c.SetDocument([]byte("warehouse-" + c.Register("order.region")))
		c.Return("available", "12")
		return nil
	}

	message := guesttest.Message{Document: []byte("A-1"), Registers: abi.Registers{"order.region": "de"}}
	guesttest.Run(checkOrder, message, guesttest.Channels{"stock": lookupStock})
	// Output: warehouse-de has 12
}

// The message is stored only if the run succeeds.
func ExampleContext_Emit() {
	acceptOrder := func(c *guest.Context) error {
		return c.Emit("shipping", c.Document(), guest.EmitOptions{OrderKey: "customer-7", Delay: time.Minute})
	}

	result := guesttest.Run(acceptOrder, guesttest.Message{Document: []byte("A-1")}, guesttest.Channels{"shipping": nil})
	emitted := result.Emitted[0]
	fmt.Println(emitted.Channel, string(emitted.Document), emitted.OrderKey, emitted.Delay)
	// Output: shipping A-1 customer-7 1m0s
}

// With Sync, Request waits for the outcome of the queued message.
func ExampleContext_Request() {
	weighParcel := func(c *guest.Context) error {
		weight := c.Request("scale", c.Document(), guest.RequestOptions{Sync: true, Timeout: time.Minute})
		c.SetDocument(weight.Document())
		return weight.Err()
	}
	readScale := func(c *guest.Context) error {
		c.SetDocument([]byte("250 g"))
		return nil
	}

	result := guesttest.RunQueued(weighParcel, guesttest.Message{}, guesttest.Channels{"scale": readScale})
	fmt.Println(string(result.Document))
	// Output: 250 g
}

// Defer leaves the message open. The handler sends its id to the system that will reply.
func ExampleContext_Defer() {
	startPrintJob := func(c *guest.Context) error {
		id, err := c.Defer(time.Hour)
		if err != nil {
			return err
		}
		return c.Emit("printer", []byte(id))
	}

	message := guesttest.Message{Registers: abi.Registers{abi.SysID: "request-1"}}
	result := guesttest.RunQueued(startPrintJob, message, guesttest.Channels{"printer": nil})
	fmt.Println(result.Deferred, string(result.Emitted[0].Document))
	// Output: 1h0m0s request-1
}

// Reply completes a request that its channel deferred.
func ExampleContext_Reply() {
	finishPrintJob := func(c *guest.Context) error {
		return c.Reply(guest.Reply{Service: "print", ID: string(c.Document()), Data: []byte("3 pages"), IsSuccess: true})
	}

	result := guesttest.Run(finishPrintJob, guesttest.Message{Document: []byte("request-1")}, guesttest.Channels{"print": nil})
	reply := result.Replies[0]
	fmt.Println(reply.Service, reply.ID, string(reply.Data))
	// Output: print request-1 3 pages
}

func ExampleContext_Notify() {
	approveOrder := func(c *guest.Context) error {
		return c.Notify("approval", string(c.Document()), []byte(`"approved"`), guest.NotifyOptions{TTL: time.Hour})
	}

	result := guesttest.Run(approveOrder, guesttest.Message{Document: []byte("A-1")}, guesttest.Channels{guesttest.NotifyConfig("approval"): nil})
	notification := result.Notified[0]
	fmt.Println(notification.Key, string(notification.Data), notification.TTL)
	// Output: A-1 "approved" 1h0m0s
}

// A timeout is an error that matches ErrTimeout, which the handler may treat as a normal outcome.
func ExampleContext_Wait() {
	awaitApproval := func(c *guest.Context) error {
		decision, err := c.Wait("approval", string(c.Document()), 72*time.Hour)
		if errors.Is(err, guest.ErrTimeout) {
			c.SetEdge("escalate")
			return nil
		}
		c.SetDocument(decision)
		return err
	}
	approve := func(c *guest.Context) error {
		c.SetDocument([]byte(`"approved"`))
		return nil
	}

	// A nil stub makes the wait time out.
	for _, stub := range []guest.Handler{approve, nil} {
		result := guesttest.RunQueued(awaitApproval, guesttest.Message{Document: []byte("A-1")}, guesttest.Channels{guesttest.NotifyConfig("approval"): stub})
		fmt.Println(result.Edges, string(result.Document))
	}
	// Output:
	// [success] "approved"
	// [success escalate] A-1
}

// A response of any status has a nil error, so the handler decides which statuses to retry.
func ExampleContext_HTTP() {
	chargeCard := func(c *guest.Context) error {
		response, err := c.HTTP(guest.HTTPRequest{
			Method: "POST",
			URL:    "https://api.example.com/charges",
			Header: abi.Header{"Authorization": {"Bearer " + c.Secret("apiKey")}},
			Body:   c.Document(),
		})
		if err == nil && response.Status >= 500 {
			return guest.Retry(fmt.Errorf("the server returned status %d", response.Status))
		}
		c.SetDocument(response.Body)
		return err
	}
	respondUnavailable := func(c *guest.Context) error {
		c.Return("status", "503")
		return nil
	}

	message := guesttest.Message{Secrets: map[string]string{"apiKey": "test-key"}}
	result := guesttest.RunQueued(chargeCard, message, guesttest.Channels{guesttest.HTTP: respondUnavailable})
	fmt.Println(result.Err, result.Retry)
	// Output: the server returned status 503 true
}

// A read followed by a write is atomic: the run restarts if another message modifies the key first.
func ExampleContext_State() {
	countVisit := func(c *guest.Context) error {
		value, err := c.State("visits")
		if err != nil {
			return err
		}
		count, _ := strconv.Atoi(string(value)) // An absent key counts as 0.
		return c.SetState("visits", []byte(strconv.Itoa(count+1)), guest.StateOptions{TTL: time.Hour})
	}

	result := guesttest.Run(countVisit, guesttest.Message{State: map[string][]byte{"visits": []byte("41")}}, nil)
	fmt.Println(string(result.State["visits"]))
	// Output: 42
}

func ExampleJSON() {
	type order struct {
		Quantity int `json:"quantity"`
	}
	type quote struct {
		Cents int `json:"cents"`
	}
	priceOrder := guest.JSON(json.Unmarshal, json.Marshal, func(_ *guest.Context, input order) (quote, error) {
		return quote{Cents: 250 * input.Quantity}, nil
	})

	result := guesttest.Run(priceOrder, guesttest.Message{Document: []byte(`{"quantity": 3}`)}, nil)
	fmt.Println(result.ContentType, string(result.Document))
	// Output: application/json {"cents":750}
}
