package main

import (
	_ "embed"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

//go:embed items.json
var items []byte

func TestLinesForSameProductShareInventory(t *testing.T) {
	for region, expected := range map[string]string{"de": "0", "uk": "1", "mars": ""} {
		got := guesttest.Run(handler, guesttest.Message{Document: items, Registers: abi.Registers{"order.region": region}}, nil)
		if got.Returned["return.available"] != expected || (got.Err != nil) != (expected == "") {
			t.Errorf("%s: got %v and the error %v, expected available=%q", region, got.Returned, got.Err, expected)
		}
	}
}
