// Untuned is the transform guest with no code that fills a cache: it calls json.Unmarshal in its handler.
package main

import (
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/tests/bench/guests/work"
)

func init() {
	guest.Handle(func(c *guest.Context) error {
		document, err := work.Transform(c.Document())
		if err != nil {
			return err
		}
		c.SetDocument(document)
		return nil
	})
}

func main() {}
