package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// With maxPrice, these keep every sum within an int64.
const (
	maxItems    = 1000
	maxQuantity = 100_000
)

type order struct {
	ID     string `json:"id"`
	Region string `json:"region"`
	Items  []item `json:"items"`
}

// item keeps numbers as raw JSON, quoted or not, so that none is converted to a float.
type item struct {
	SKU       string          `json:"sku"`
	Quantity  json.RawMessage `json:"quantity"`
	UnitPrice json.RawMessage `json:"unitPrice"`

	quantity  int64
	unitPrice money
}

func parseOrder(document []byte) (order, error) {
	var o order
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(document, []byte("\ufeff"))))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&o); err != nil {
		return o, fmt.Errorf("the order must be UTF-8 JSON with id, region and items (sku, quantity, unitPrice): %w", err)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return o, errors.New("text follows the order: send one order per message")
	}
	o.ID, o.Region = strings.TrimSpace(o.ID), strings.ToLower(strings.TrimSpace(o.Region))
	if o.ID == "" {
		return o, errors.New("id: give the order an id")
	}
	if _, ok := regions[o.Region]; !ok {
		return o, fmt.Errorf("region: %.40q is unknown: use de, fr, uk or us", o.Region)
	}
	if len(o.Items) == 0 || len(o.Items) > maxItems {
		return o, fmt.Errorf("items: list from 1 to %d", maxItems)
	}
	for i := range o.Items {
		if err := o.Items[i].parse(); err != nil {
			return o, fmt.Errorf("items[%d].%w", i, err)
		}
	}
	return o, nil
}

func (it *item) parse() (err error) {
	it.SKU = strings.ToUpper(strings.TrimSpace(it.SKU))
	if it.SKU == "" {
		return errors.New("sku: name the product")
	}
	quantity := unquoteValue(it.Quantity)
	if it.quantity, err = strconv.ParseInt(quantity, 10, 64); err != nil || it.quantity < 1 || it.quantity > maxQuantity {
		return fmt.Errorf("quantity: %.40q must be a whole number from 1 to %d, in digits only", quantity, maxQuantity)
	}
	if it.unitPrice, err = parseMoney(unquoteValue(it.UnitPrice)); err != nil {
		return fmt.Errorf("unitPrice: %w", err)
	}
	return nil
}

// unquoteValue returns the text of a JSON value, without quotes or surrounding white space.
func unquoteValue(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) != nil {
		text = string(value)
	}
	return strings.TrimSpace(text)
}
