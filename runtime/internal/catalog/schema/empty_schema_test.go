package schema

import (
	"strings"
	"testing"
)

func TestEmptySchemaBuildsNoValues(t *testing.T) {
	document := []byte("[" + strings.Repeat(`{"sku":"a-1","cents":1250},`, 10_000) + "null]")
	schema := NewLazy([]byte("{}\n"))
	allocationCount := testing.AllocsPerRun(1, func() {
		if err := schema.evaluate(document, newCheckLimits(t.Context(), nil, 0)); err != nil {
			t.Fatal(err)
		}
	})
	if allocationCount > 100 {
		t.Errorf("got %.0f allocations for 10,000 objects, expected at most 100", allocationCount)
	}
}

func FuzzScanAcceptsOnlyWhatParses(f *testing.F) {
	for _, seed := range []string{
		"", "7", "{}", "[1,", "1 2", "[]]", "1e401", "[1e400]", `{"a":1,"a":2}`, `{"a":{"a":[true]}}`, "\"\xff\"", `"\ud83d"`, ByteOrderMark + "{}",
		strings.Repeat("9", maxDigits+1),
		strings.Repeat("[", maxNesting) + "1" + strings.Repeat("]", maxNesting),
		strings.Repeat("[", maxNesting+1) + "1" + strings.Repeat("]", maxNesting+1),
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if _, _, err := parseJSON(text, nil); err != nil && scanJSON(text) {
			t.Errorf("%q: the scan accepts it, but parsing fails with %v", text, err)
		}
	})
}
