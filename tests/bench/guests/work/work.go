// Package work is what the guests do, shared so that both sides do the same.
package work

import (
	"encoding/binary"
	"encoding/json"
	"strings"
)

// Order is the benchmarks' document.
type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Items    []Item `json:"items"`
	Note     string `json:"note"`
	Total    int    `json:"total,omitzero"`
}

// Item is one line of an Order.
type Item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
	Cents    int    `json:"cents"`
}

// Price normalises and totals an order.
func Price(order Order) Order {
	for i, item := range order.Items {
		order.Items[i].SKU = strings.ToUpper(item.SKU)
		order.Total += item.Quantity * item.Cents
	}
	return order
}

// Transform is Price from JSON to JSON.
func Transform(document []byte) ([]byte, error) {
	var order Order
	if err := json.Unmarshal(document, &order); err != nil {
		return nil, err
	}
	return json.Marshal(Price(order))
}

// Spin hashes the document a thousand times over.
func Spin(document []byte) []byte {
	sum := uint64(14695981039346656037)
	for range 1000 {
		for _, b := range document {
			sum = (sum ^ uint64(b)) * 1099511628211
		}
	}
	return binary.BigEndian.AppendUint64(nil, sum)
}
