// Shipping is a channel that is triggered by notifications: it writes a label for each approved order.
package main

import (
	"encoding/json"
	"errors"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// insuranceThreshold is the minimum value, in cents, of an insured parcel.
const insuranceThreshold = 100_000

type order struct {
	Cents int64 `json:"cents"`
}

type label struct {
	Order   string `json:"order"`
	Insured bool   `json:"insured"`
}

func init() { guest.Handle(guest.JSON(json.Unmarshal, json.Marshal, ship)) }
func main() {}

func ship(c *guest.Context, o order) (label, error) {
	key := c.Register(abi.SysKey)
	if key == "" {
		return label{}, errors.New("the message has no key: notify approved, with the order's id as the key")
	}
	return label{Order: key, Insured: o.Cents >= insuranceThreshold}, nil
}
