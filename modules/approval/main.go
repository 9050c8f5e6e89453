// Approval is a channel that holds an order until a manager decides on it or, after a timeout, a director does.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

type order struct {
	ID    string `json:"id"`
	Cents int64  `json:"cents"`
}

type approvalRequest struct {
	To    string `json:"to"`
	Order order  `json:"order"`
}

type decision struct {
	Approved bool `json:"approved"`
}

var approvers = []struct {
	role    string
	timeout time.Duration
}{{"manager", 72 * time.Hour}, {"director", 24 * time.Hour}}

func init() { guest.Handle(approve) }
func main() {}

func approve(c *guest.Context) error {
	var o order
	if err := json.Unmarshal(c.Document(), &o); err != nil {
		return fmt.Errorf("read the order: %w", err)
	}
	if o.ID == "" {
		return errors.New("the order needs an id")
	}
	for _, approver := range approvers {
		if err := requestApproval(c, approvalRequest{approver.role, o}); err != nil {
			return err
		}
		data, err := c.Wait("approval", o.ID, approver.timeout)
		if errors.Is(err, guest.ErrTimeout) {
			continue
		}
		if err != nil {
			return err
		}
		return applyDecision(c, o, data)
	}
	return fmt.Errorf("nobody decided on the order %s", o.ID)
}

func requestApproval(c *guest.Context, request approvalRequest) error {
	document, err := json.Marshal(request)
	if err != nil {
		return err
	}
	return c.Emit("inbox", document)
}

func applyDecision(c *guest.Context, o order, data []byte) error {
	var d decision
	if err := json.Unmarshal(data, &d); err != nil {
		return fmt.Errorf("read the decision: %w", err)
	}
	if !d.Approved {
		c.SetEdge("rejected")
		return nil
	}
	c.SetEdge("approved")
	return c.Notify("approved", o.ID, c.Document())
}
