package main

import (
	"fmt"
	"strconv"
	"strings"
)

// money is an amount in minor units, never negative.
type money int64

const maxPrice money = 1_000_000_00

// parseMoney rejects a third decimal place, since 1.234 may also mean 1234.
func parseMoney(text string) (money, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	if whole+fraction != "" && len(fraction) <= 2 {
		if minor, err := strconv.ParseUint(whole+(fraction + "00")[:2], 10, 63); err == nil && money(minor) <= maxPrice {
			return money(minor), nil
		}
	}
	return 0, fmt.Errorf("%.40q must be an amount from 0 to %s written like 1234.50: at most two decimals, no commas or symbols", text, maxPrice)
}

// percent returns rate percent of m, rounded half up.
func (m money) percent(rate int64) money { return (m*money(rate) + 50) / 100 }

func (m money) String() string { return fmt.Sprintf("%d.%02d", int64(m/100), int64(m%100)) }

// MarshalText encodes an amount as a JSON string, so that no parser rounds it.
//
//nolint:unparam // encoding.TextMarshaler has this signature.
func (m money) MarshalText() ([]byte, error) { return []byte(m.String()), nil }
