// Pricing is a channel that checks and prices an order.
package main

import (
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/sluice/sluice/guest-sdk/guest"
)

const (
	jsonType = "application/json"
	// reviewThreshold is the minimum total, in minor units, of an order that needs approval.
	reviewThreshold = 5000_00
)

func init() {
	guest.Validate(func(c *guest.Context) error {
		_, err := parseOrder(c.Document())
		return err
	})
	guest.Handle(price)
}

func main() {}

func price(c *guest.Context) error {
	o, err := parseOrder(c.Document())
	if err != nil {
		return err
	}
	q := newQuote(o)
	document, err := json.Marshal(q)
	if err != nil {
		return err
	}

	c.SetRegister("order.id", o.ID)
	c.SetRegister("order.region", o.Region)
	pass := []string{"order"}
	if err := c.Call("stock", document, guest.CallOptions{Pass: pass, ContentType: jsonType}).Err(); err != nil {
		return err
	}
	available, err := strconv.ParseBool(c.Register("called.available"))
	switch {
	case err != nil:
		return fmt.Errorf("stock must return available as 0 or 1: %w", err)
	case !available:
		c.SetEdge("backorder")
		c.Return("short", c.Register("called.short"))
	case q.Total >= reviewThreshold:
		c.SetEdge("review")
	}

	c.SetDocument(document)
	c.SetContentType(jsonType)
	c.Return("total", q.Total.String())
	c.Return("warehouse", c.Register("called.warehouse"))
	return c.Emit("audit", document, guest.EmitOptions{Pass: pass, ContentType: jsonType, OrderKey: o.ID})
}
