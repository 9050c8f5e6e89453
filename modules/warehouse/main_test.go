package main

import (
	"fmt"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guesttest"
)

func TestActionsAreIdempotentInAnyOrder(t *testing.T) {
	var state map[string][]byte
	for index, step := range []struct{ action, id, expected string }{
		{"reserve", "a", "[success] 2"},
		{"reserve", "a", "[success] 2"},
		{"reserve", "b", "[fail_operation] 2"},
		{"release", "c", "[success] 2"},
		{"release", "a", "[success] 0"},
		{"release", "a", "[success] 0"},
		{"reserve", "c", "[fail_operation] 0"},
		{"reserve", "b", "[success] 2"},
	} {
		document := fmt.Appendf(nil, `{"action": %q, "id": %q, "sku": "DOCK", "quantity": 2}`, step.action, step.id)
		result := guesttest.Run(applyAction, guesttest.Message{Document: document, Config: map[string]string{"DOCK": "3"}, State: state}, nil)
		state = result.State
		if actual := fmt.Sprintf("%v %s", result.Edges, state["reserved/DOCK"]); actual != step.expected {
			t.Fatalf("step %d: got %q with the error %v, expected %q", index, actual, result.Err, step.expected)
		}
	}
}
