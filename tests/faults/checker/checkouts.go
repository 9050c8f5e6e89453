package checker

import (
	"slices"
	"strconv"
	"strings"
)

// Checkout is one order to the checkout example, and its outcome.
type Checkout struct {
	ID, OrderID string
	// ItemCount is the number of items, each with a quantity of 1.
	ItemCount int
	// Sent has the edge that each of its notifications selects, in order of acknowledgement. The edge is also the notification's data.
	Sent []string
	// AllowedResults lists the edges, or OutOfStock, that the order may end with.
	AllowedResults []string

	// Result is the edge that the order took, OutOfStock, or else its error.
	Result string
	// Decision is the data of the notification that the order received, and Pending that of each one that is still stored.
	Decision string
	Pending  []string
	// HasCrashed is true if the order or one of its releases failed after three crashes, so that it may not have compensated.
	HasCrashed bool
}

// The results of a Checkout.
const (
	Approved   = "approved"
	Withdrawn  = "withdrawn"
	Expired    = "expired"
	OutOfStock = "out of stock"
)

// checkCheckouts verifies each order's result, its notifications and its reservations, and the warehouse's totals.
func (c *historyChecker) checkCheckouts() {
	heldCounts, heldTotal, reservedTotal := map[string]int{}, 0, 0
	for key, value := range c.WarehouseState {
		// A key is reservation/ORDER/... or reserved/SKU.
		if parts := strings.Split(key, "/"); value == "held" {
			heldCounts[parts[1]]++
			heldTotal++
		} else if parts[0] == "reserved" {
			count, _ := strconv.Atoi(value) // A malformed count makes the totals differ.
			reservedTotal += count
		}
	}
	if reservedTotal != heldTotal {
		c.report(WrongState, "the warehouse counts %d reserved items, expected one for each of its %d reservations", reservedTotal, heldTotal)
	}
	for _, order := range c.Checkouts {
		c.checkDecisions(order)
		if order.HasCrashed {
			continue
		}
		if !slices.Contains(order.AllowedResults, order.Result) || (order.Decision != "" && order.Decision != order.Result) {
			c.report(WrongOutcome, "%+v", order)
		}
		expectedCount := 0
		if order.Result == Approved {
			expectedCount = order.ItemCount
		}
		if heldCounts[order.OrderID] != expectedCount {
			c.report(WrongState, "%+v holds %d reservations, expected %d", order, heldCounts[order.OrderID], expectedCount)
		}
	}
}

// checkDecisions requires each notification of order to be either received or pending.
func (c *historyChecker) checkDecisions(order Checkout) {
	found := map[string]int{order.Decision: 1}
	for _, data := range order.Pending {
		found[data]++
	}
	for _, data := range order.Sent {
		switch count := found[data]; {
		case count == 0 && !order.HasCrashed:
			c.report(NotificationLost, "%s of %+v", data, order)
		case count > 1:
			c.report(NotificationTwice, "%s of %+v was found %d times, expected once", data, order, count)
		}
	}
}
