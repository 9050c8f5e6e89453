// Warehouse is a channel that reserves and releases stock. Its config gives the stock of each SKU.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

// retention is how long a reservation's record is kept, and therefore how long it can be released.
const retention = 30 * 24 * time.Hour

// The values of a reservation's record.
const (
	statusHeld     = "held"
	statusReleased = "released"
)

type reservation struct {
	Action   string `json:"action"`
	ID       string `json:"id"`
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

func init() { guest.Handle(applyAction) }
func main() {}

func applyAction(c *guest.Context) error {
	var r reservation
	if err := json.Unmarshal(c.Document(), &r); err != nil {
		return fmt.Errorf("read the reservation: %w", err)
	}
	if r.ID == "" || (r.Action != "reserve" && r.Action != "release") {
		return errors.New("the reservation needs an id, and the action reserve or release")
	}
	key := "reservation/" + r.ID
	status, err := c.State(key)
	if err != nil {
		return err
	}
	newStatus := statusReleased
	switch {
	case r.Action == "release" && string(status) == statusHeld:
		err = addReserved(c, r.SKU, -r.Quantity)
	case r.Action == "release":
		// The record makes a reserve that arrives later fail.
	case string(status) == statusHeld:
		return nil
	case string(status) == statusReleased:
		return fmt.Errorf("the reservation %s was already released", r.ID)
	case r.Quantity < 1:
		return fmt.Errorf("the quantity of %q is %d: give at least 1", r.SKU, r.Quantity)
	default:
		newStatus, err = statusHeld, addReserved(c, r.SKU, r.Quantity)
	}
	if err != nil {
		return err
	}
	return c.SetState(key, []byte(newStatus), guest.StateOptions{TTL: retention})
}

// addReserved adds quantity to the reserved count of sku, unless that would exceed its stock.
func addReserved(c *guest.Context, sku string, quantity int) error {
	key := "reserved/" + sku
	stored, err := c.State(key)
	if err != nil {
		return err
	}
	reserved, _ := strconv.Atoi(string(stored)) // An absent key is 0.
	stock, _ := strconv.Atoi(c.Config(sku))     // An unknown SKU has no stock.
	if quantity > max(stock-reserved, 0) {
		return fmt.Errorf("%q is out of stock: %d requested, %d available", sku, quantity, stock-reserved)
	}
	return c.SetState(key, []byte(strconv.Itoa(reserved+quantity)))
}
