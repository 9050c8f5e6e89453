// Checkout is a channel that reserves an order's items in parallel, and holds them until the order is approved,
// is cancelled or expires. It releases them unless the order is approved.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/guest-sdk/guest"
)

// The edges of an order whose items were all reserved.
const (
	edgeApproved  = "approved"
	edgeWithdrawn = "withdrawn"
	edgeExpired   = "expired"
)

// maxParallelRequests stays below the host's limit on pending operations, however many items an order has.
const maxParallelRequests = 256

type order struct {
	ID    string `json:"id"`
	Items []item `json:"items"`
}

type item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

// reservation is a message to the channel warehouse.
type reservation struct {
	Action string `json:"action"`
	ID     string `json:"id"`
	item
}

func init() { guest.Handle(checkOut) }
func main() {}

func checkOut(c *guest.Context) error {
	var o order
	if err := json.Unmarshal(c.Document(), &o); err != nil {
		return fmt.Errorf("read the order: %w", err)
	}
	if o.ID == "" || len(o.Items) == 0 {
		return errors.New("the order needs an id and at least one item")
	}
	timeout, err := time.ParseDuration(cmp.Or(c.Config("approvalTimeout"), "48h"))
	if err != nil {
		return fmt.Errorf("read the config value approvalTimeout: %w", err)
	}
	// A replay gets the same random text, whereas a restart gets new reservations.
	reservations, nonce := make([]reservation, len(o.Items)), rand.Text()
	for index, orderItem := range o.Items {
		reservations[index] = reservation{ID: fmt.Sprintf("%s/%s/%d", o.ID, nonce, index), item: orderItem}
	}

	var edge string
	if err = reserveAll(c, reservations); err == nil {
		edge, err = waitForDecision(c, o.ID, timeout)
	}
	if err != nil {
		if err := releaseAll(c, reservations); err != nil {
			return err
		}
		// A failure discards the emits since the last checkpoint, so the compensation needs one.
		return errors.Join(err, c.Checkpoint())
	}
	c.SetEdge(edge)
	if edge == edgeApproved {
		return nil
	}
	return releaseAll(c, reservations)
}

// reserveAll sends one request for each reservation. The first failure cancels the others.
func reserveAll(c *guest.Context, reservations []reservation) error {
	group, ctx := errgroup.WithContext(context.Background())
	group.SetLimit(maxParallelRequests)
	for _, r := range reservations {
		group.Go(func() error {
			r.Action = "reserve"
			document, err := json.Marshal(r)
			if err != nil {
				return err
			}
			return c.WithContext(ctx).Request("warehouse", document, guest.RequestOptions{Sync: true}).Err()
		})
	}
	return group.Wait()
}

// releaseAll releases every reservation, since a request that was cancelled may already have succeeded.
func releaseAll(c *guest.Context, reservations []reservation) error {
	for _, r := range reservations {
		r.Action = "release"
		document, err := json.Marshal(r)
		if err != nil {
			return err
		}
		if err := c.Emit("warehouse", document); err != nil {
			return err
		}
	}
	return nil
}

// waitForDecision returns the edge for the first of an approval, a cancellation and the timeout.
// It returns the notification's data in the register decision.
func waitForDecision(c *guest.Context, orderID string, timeout time.Duration) (edge string, err error) {
	type decision struct {
		edge string
		data []byte
		err  error
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel() // Withdraws the waits that remain, so their notifications stay stored.
	decisions := make(chan decision, 2)
	wait := func(config, edge string) {
		// The timer below expires first.
		data, err := c.WithContext(ctx).Wait(config, orderID, timeout+time.Hour)
		decisions <- decision{edge, data, err}
	}
	go wait("checkout-approval", edgeApproved)
	go wait("checkout-cancellation", edgeWithdrawn)
	select {
	case first := <-decisions:
		c.Return("decision", string(first.data))
		return first.edge, first.err
	case <-time.After(timeout):
		return edgeExpired, nil
	}
}
