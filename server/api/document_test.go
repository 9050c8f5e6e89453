package api

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestEncodeReadableRoundTripsAnyNestingDepth(t *testing.T) {
	for _, depth := range []int{maxNesting, maxNesting + 1, 9_999, 10_000, 10_001} {
		document := `{"a":[],"a":"\ud83d","b":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
		encoded, err := json.Marshal(NewList([]Document{EncodeReadable([]byte(document), "")}))
		if err != nil {
			t.Fatalf("depth %d: %v", depth, err)
		}
		var list List[Document]
		if err := json.Unmarshal(encoded, &list); err != nil {
			t.Fatalf("depth %d: %v", depth, err)
		}
		if got, _, err := list.Items[0].Decode(); string(got) != document || err != nil {
			t.Errorf("depth %d: got %.40q, %v", depth, got, err)
		}
		if depth == maxNesting && list.Items[0].Value == nil {
			t.Errorf("depth %d is not readable", depth)
		}
	}
}
