package contenttype_test

import (
	"testing"

	"github.com/sluice/sluice/internal/contenttype"
)

func TestDetect(t *testing.T) {
	for _, testCase := range []struct{ fileName, document, expected string }{
		{"in/ORDERS.CSV", "17", "text/csv"},
		{"one-line.jsonl", "{}", "application/jsonl"},
		{"truncated.json", "{", "application/json"},
		{"order.dat", "\uFEFF{}", "application/json"},
		{"", "[]", "application/json"},
		{"export.csv/order", "text", ""},
	} {
		if got := contenttype.Detect(testCase.fileName, []byte(testCase.document)); got != testCase.expected {
			t.Errorf("%+v: got %q", testCase, got)
		}
	}
}
