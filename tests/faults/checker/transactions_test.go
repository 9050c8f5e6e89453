package checker

import (
	"testing"

	"github.com/sluice/sluice/tests/faults/plan"
)

func TestCheckReportsWriteSkew(t *testing.T) {
	for secondReads, expectedCount := range map[string]int{"a=t1 b=": 0, "a= b=": 1} {
		history := History{TransactionState: map[string]string{"a": "t1", "b": "t2"}}
		for program, reads := range map[string]string{"t1 write:a read:b": "a= b=", "t2 read:a write:b": secondReads} {
			history.Accepted = append(history.Accepted, Message{ID: program, Channel: plan.Transaction, Label: program})
			history.Outcomes = append(history.Outcomes, Outcome{ID: program, Channel: plan.Transaction, Label: program, Reads: reads})
		}
		if violations := Check(&history); len(violations) != expectedCount || expectedCount > 0 && violations[0].Kind != NotSerializable {
			t.Errorf("with the reads %q: got %v, expected %d of the kind %q", secondReads, violations, expectedCount, NotSerializable)
		}
	}
}
