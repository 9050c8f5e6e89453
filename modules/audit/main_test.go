package main

import (
	"bytes"
	_ "embed"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guesttest"
)

//go:embed quote.json
var priced []byte

func TestRecordsOnlyPricedOrder(t *testing.T) {
	got := guesttest.Run(handler, guesttest.Message{Document: priced}, nil)
	if !bytes.Contains(got.Document, []byte(`"total":"186.46","message":"test"`)) || len(got.Logs) != 1 {
		t.Errorf("got %s, log %v, error %v", got.Document, got.Logs, got.Err)
	}
	if got := guesttest.Run(handler, guesttest.Message{Document: []byte("{}")}, nil); got.Err == nil {
		t.Error("an empty order was recorded")
	}
}
