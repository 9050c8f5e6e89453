// Echo is a Sluice guest that reads its document and writes it back.
package main

import "github.com/sluice/sluice/guest-sdk/guest"

func init() {
	guest.Handle(func(c *guest.Context) error {
		c.SetDocument(c.Document())
		return nil
	})
}

func main() {}
