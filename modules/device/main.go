// Device is a channel that accepts a request for a reading, and defers the reply to the gateway channel.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

const (
	replyTimeout = time.Minute
	// wakeUpDelay simulates the time that a sleeping device takes to respond.
	wakeUpDelay = time.Second
)

func init() {
	guest.Validate(validate)
	guest.Handle(forwardToGateway)
}

func main() {}

func validate(c *guest.Context) error {
	var request struct {
		Device string `json:"device"`
	}
	if err := json.Unmarshal(c.Document(), &request); err != nil {
		return fmt.Errorf("read the request: %w", err)
	}
	if request.Device == "" {
		return errors.New("the request needs a device")
	}
	return nil
}

func forwardToGateway(c *guest.Context) error {
	id, err := c.Defer(replyTimeout)
	if err != nil {
		return err
	}
	c.SetRegister("request.id", id)
	c.SetRegister("request.service", c.Register(abi.SysChannel))
	return c.Emit("gateway", c.Document(), guest.EmitOptions{Pass: []string{"request"}, Delay: wakeUpDelay})
}
