// Seeded is the echo guest with a generator that it seeds while initialising, so that it cannot start from a snapshot.
package main

import (
	"math/rand"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

var generator = rand.New(rand.NewSource(time.Now().UnixNano()))

func init() {
	guest.Handle(func(c *guest.Context) error {
		generator.Uint64()
		c.SetDocument(c.Document())
		return nil
	})
}

func main() {}
