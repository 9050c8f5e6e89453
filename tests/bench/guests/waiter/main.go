// Waiter is a Sluice guest that waits on the key in its document, and hands the data to the probe channel.
package main

import (
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

func init() {
	guest.Handle(func(c *guest.Context) error {
		data, err := c.Wait("signal", string(c.Document()), 72*time.Hour)
		if err != nil {
			return err
		}
		return c.Call("probe", data).Err()
	})
}

func main() {}
