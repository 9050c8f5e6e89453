// Workflow is a Sluice guest that runs the kind of durable steps that its channel is named after.
package main

import (
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/tests/bench/guests/steps"
)

func init() { guest.Handle(handle) }

func main() {}

func handle(c *guest.Context) (err error) {
	var result string
	switch c.Register(abi.SysChannel) {
	case "checkpoint":
		result, err = steps.RunAll(string(c.Document()), func(value string) (string, error) {
			return steps.Transform(value), c.Checkpoint()
		})
	case "request":
		result, err = steps.RunAll(string(c.Document()), func(value string) (string, error) {
			outcome := c.Request("step", []byte(value), guest.RequestOptions{Sync: true})
			return string(outcome.Document()), outcome.Err()
		})
	case "step":
		result = steps.Transform(string(c.Document()))
	default:
		return forwardNotifications(c)
	}
	c.SetDocument([]byte(result))
	return err
}

// forwardNotifications passes the data of each notification to the probe channel, until one is null.
func forwardNotifications(c *guest.Context) error {
	for {
		data, err := c.Wait("signal", string(c.Document()), time.Hour)
		if err != nil || string(data) == "null" {
			return err
		}
		if err := c.Call("probe", data).Err(); err != nil {
			return err
		}
	}
}
