// Transform is a Sluice guest that parses, changes and writes a JSON document.
package main

import (
	"encoding/json"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/tests/bench/guests/work"
)

func init() {
	guest.Handle(guest.JSON(json.Unmarshal, json.Marshal, func(_ *guest.Context, order work.Order) (work.Order, error) {
		return work.Price(order), nil
	}))
}

func main() {}
