// Echo returns its input.
package main

import "github.com/sluice/sluice/guest-sdk/guest"

func init() {
	guest.Handle(func(c *guest.Context) error {
		c.SetDocument(c.Document())
		return nil
	})
}

func main() {}
