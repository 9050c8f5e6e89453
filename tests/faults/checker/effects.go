package checker

import (
	"strings"

	"github.com/sluice/sluice/tests/faults/plan"
)

func getPlannedResult(n messageName) ResultKind {
	if n.channel == plan.Order && strings.HasSuffix(n.label, plan.FailSuffix) {
		return PlannedFailure
	}
	return Succeeded
}

// listEffects returns the messages that m must have caused, and those that it may have caused, given how it ended.
// Possible effects precede a checkpoint, which a crashed message may or may not have reached.
func listEffects(m Message, end ResultKind) (certain, possible []messageName) {
	switch m.Channel {
	case plan.Order:
		certain = []messageName{{plan.Routed, m.Label}}
		if end == Succeeded {
			certain = append(certain, messageName{plan.Effect, m.Label})
		}
		return certain, nil
	case plan.Waiter:
		possible = []messageName{{plan.Effect, m.Label + plan.BeforeWaitSuffix}, {plan.Count, m.Label}}
		certain = []messageName{{plan.Effect, m.Label + plan.AfterWaitSuffix}}
	case plan.File:
		for row := range m.Rows {
			possible = append(possible, messageName{plan.Effect, plan.FormatRowLabel(m.Label, row)})
		}
	}
	if end == Succeeded {
		return append(certain, possible...), nil
	}
	return nil, possible
}
