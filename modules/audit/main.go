// Audit is a channel that makes a record, with a digest, of each priced order.
package main

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

type quote struct {
	ID       string `json:"id"`
	Currency string `json:"currency"`
	Total    string `json:"total"`
}

type record struct {
	quote
	Message string    `json:"message"`
	At      time.Time `json:"at"`
	SHA256  string    `json:"sha256"`
}

var handler = guest.JSON(json.Unmarshal, json.Marshal, audit)

func init() { guest.Handle(handler) }

func main() {}

func audit(c *guest.Context, q quote) (record, error) {
	if q.ID == "" || q.Currency == "" || q.Total == "" {
		return record{}, errors.New("a priced order needs id, currency and total")
	}
	c.Logf("order %q priced at %s %s", q.ID, q.Total, q.Currency)
	return record{q, c.Register(abi.SysID), time.Now().UTC(), fmt.Sprintf("%x", sha256.Sum256(c.Document()))}, nil
}
