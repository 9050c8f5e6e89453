// Stock is a channel that reports whether a region's warehouse can fill an order.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/guest-sdk/guest"
)

var warehouses = map[string]string{"de": "hamburg", "fr": "hamburg", "uk": "leeds", "us": "reno"}

var inventory = map[string]map[string]int{
	"hamburg": {"CABLE": 900, "DOCK": 3, "KEYBOARD": 140, "MONITOR": 25},
	"leeds":   {"CABLE": 400, "DOCK": 12, "KEYBOARD": 60, "MONITOR": 45},
	"reno":    {"CABLE": 1500, "KEYBOARD": 200, "MONITOR": 80},
}

type order struct {
	Items []struct {
		SKU      string `json:"sku"`
		Quantity int    `json:"quantity"`
	} `json:"items"`
}

type report struct {
	Warehouse string   `json:"warehouse"`
	Short     []string `json:"short"`
}

var handler = guest.JSON(json.Unmarshal, json.Marshal, checkStock)

func init() { guest.Handle(handler) }

func main() {}

func checkStock(c *guest.Context, o order) (report, error) {
	region := c.Register("order.region")
	r := report{Warehouse: warehouses[region], Short: []string{}}
	if r.Warehouse == "" {
		return r, fmt.Errorf("the register order.region is %.40q: set it to de, fr, uk or us", region)
	}
	if len(o.Items) == 0 {
		return r, errors.New("items: list at least one")
	}
	reserved := map[string]int{}
	for i, item := range o.Items {
		switch {
		case item.SKU == "" || item.Quantity < 1:
			return r, fmt.Errorf("items[%d]: give a sku and a quantity of at least 1", i)
		case item.Quantity > inventory[r.Warehouse][item.SKU]-reserved[item.SKU]:
			r.Short = append(r.Short, item.SKU)
		default:
			reserved[item.SKU] += item.Quantity
		}
	}
	slices.Sort(r.Short)
	r.Short = slices.Compact(r.Short)

	available := "1"
	if len(r.Short) > 0 {
		available = "0"
	}
	c.Return("available", available)
	c.Return("short", strings.Join(r.Short, ","))
	c.Return("warehouse", r.Warehouse)
	return r, nil
}
