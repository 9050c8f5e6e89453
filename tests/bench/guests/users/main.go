// Users is a Sluice guest that runs the task after which its channel is named.
package main

import (
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/tests/bench/guests/tasks"
)

func init() {
	guest.Handle(func(c *guest.Context) error {
		document, err := tasks.ByName[c.Register("sys.channel")](c.Document())
		if err != nil {
			return err
		}
		c.SetDocument(document)
		return nil
	})
}

func main() {}
