package main

import (
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

func runPricing(document, available string) guesttest.Result {
	stock := func(c *guest.Context) error {
		c.Return("available", available)
		return nil
	}
	return guesttest.Run(price, guesttest.Message{Document: []byte(document)}, guesttest.Channels{"stock": stock, "audit": nil})
}

func readSample(t *testing.T, name string) string {
	t.Helper()
	document, err := os.ReadFile(name + ".json")
	if err != nil {
		t.Fatal(err)
	}
	return string(document)
}

func TestSamples(t *testing.T) {
	for _, expected := range []struct{ name, available, edges, total string }{
		{"order", "1", "success", "186.46"},
		{"backorder", "0", "success backorder", "1306.67"},
		{"review", "1", "success review", "7569.47"},
	} {
		got := runPricing(readSample(t, expected.name), expected.available)
		if strings.Join(got.Edges, " ") != expected.edges || got.Returned["return.total"] != expected.total || len(got.Emitted) != 1 {
			t.Errorf("%s: got %v, %v, %d emitted, error %v", expected.name, got.Edges, got.Returned, len(got.Emitted), got.Err)
		}
	}
}

func TestInvalidOrderErrorNamesField(t *testing.T) {
	for _, bad := range []struct{ from, to, expected string }{
		{"49.90", "49,90", "items[0].unitPrice"},
		{"49.90", "1.234", "items[0].unitPrice"},
		{"4.99", "-4.99", "items[1].unitPrice"},
		{"12", "1.5", "items[1].quantity"},
		{"KEYBOARD", " ", "items[0].sku"},
		{"A-1001", "", "id:"},
		{`"de"`, `"mars"`, "region:"},
		{"quantity", "qty", "qty"},
	} {
		got := runPricing(strings.Replace(readSample(t, "order"), bad.from, bad.to, 1), "1")
		if got.Err == nil || !strings.Contains(got.Err.Error(), bad.expected) {
			t.Errorf("%q: got %v, expected an error about %s", bad.to, got.Err, bad.expected)
		}
	}
}
