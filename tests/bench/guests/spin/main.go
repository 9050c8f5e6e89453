// Spin is a Sluice guest that only computes.
package main

import (
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/tests/bench/guests/work"
)

func init() {
	guest.Handle(func(c *guest.Context) error {
		c.SetDocument(work.Spin(c.Document()))
		return nil
	})
}

func main() {}
