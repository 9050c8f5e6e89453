package checker

import (
	"fmt"

	"github.com/sluice/sluice/tests/faults/plan"
)

// Kind is a type of guarantee violation.
type Kind string

// The kinds.
const (
	MessageLost       Kind = "message lost"
	OutcomeTwice      Kind = "more than one outcome"
	WrongOutcome      Kind = "wrong outcome"
	WrongResponse     Kind = "response differs from outcome"
	EffectLost        Kind = "effect lost"
	EffectTwice       Kind = "effect committed twice"
	UnexpectedEffect  Kind = "effect without a cause"
	WrongState        Kind = "state update lost or repeated"
	NotSerializable   Kind = "state not serializable"
	OutOfOrder        Kind = "out of order"
	NotificationLost  Kind = "notification lost"
	NotificationTwice Kind = "notification delivered twice"
)

// Violation is one violated guarantee.
type Violation struct {
	Kind   Kind
	Detail string
}

// messageName identifies a message independently of its id.
type messageName struct{ channel, label string }

// outcomeGroup summarises the outcomes that share a messageName.
type outcomeGroup struct {
	first *Outcome
	// position is the first one's index in the history.
	position, count int
	expected        bool
}

type historyChecker struct {
	*History
	outcomeGroups map[messageName]*outcomeGroup
	violations    []Violation
}

// Check returns the guarantees that history violates.
func Check(history *History) []Violation {
	c := &historyChecker{History: history}
	c.indexOutcomes()
	for _, message := range c.Accepted {
		c.checkMessage(message)
	}
	c.checkNotifications()
	c.checkCounters()
	c.checkTransactions()
	c.checkOrder()
	c.checkCheckouts()
	for _, response := range c.Responses {
		if outcome := c.findOutcome(response.Channel, response.Label); outcome != nil && *outcome != response {
			c.report(WrongResponse, "the caller got %+v, and the queue has %+v", response, *outcome)
		}
	}
	for _, e := range c.outcomeGroups {
		if !e.expected {
			c.report(UnexpectedEffect, "%+v", *e.first)
		}
	}
	return c.violations
}

func (c *historyChecker) report(kind Kind, format string, args ...any) {
	c.violations = append(c.violations, Violation{kind, fmt.Sprintf(format, args...)})
}

// indexOutcomes groups c.Outcomes by channel and label, and reports each whose result is neither the planned one nor Crashed.
func (c *historyChecker) indexOutcomes() {
	files := map[string]string{}
	for _, message := range c.Accepted {
		if message.Channel == plan.File {
			files[message.ID] = message.Label
		}
	}
	c.outcomeGroups = make(map[messageName]*outcomeGroup, len(c.Outcomes))
	for i := range c.Outcomes {
		outcome := &c.Outcomes[i]
		n := messageName{outcome.Channel, outcome.Label}
		if outcome.Channel == plan.File {
			n.label = files[outcome.ID]
		}
		if c.outcomeGroups[n] == nil {
			c.outcomeGroups[n] = &outcomeGroup{first: outcome, position: i}
		}
		c.outcomeGroups[n].count++
		if outcome.ResultKind != Crashed && outcome.ResultKind != getPlannedResult(n) {
			c.report(WrongOutcome, "%+v", *outcome)
		}
	}
}

// findOutcome returns the message's first outcome, or nil.
func (c *historyChecker) findOutcome(channel, label string) *Outcome {
	if e := c.outcomeGroups[messageName{channel, label}]; e != nil {
		return e.first
	}
	return nil
}

// markExpected marks the outcomes of n as expected, and returns their count.
func (c *historyChecker) markExpected(n messageName) int {
	e := c.outcomeGroups[n]
	if e == nil {
		return 0
	}
	e.expected = true
	return e.count
}

// checkMessage reports a violation unless message has exactly one outcome, each of its certain effects
// happened exactly once, and each of its possible effects happened at most once.
func (c *historyChecker) checkMessage(message Message) {
	count, outcome := c.markExpected(messageName{message.Channel, message.Label}), c.findOutcome(message.Channel, message.Label)
	switch {
	case count == 0:
		c.report(MessageLost, "%+v", message)
		return
	case count > 1:
		c.report(OutcomeTwice, "%+v has %d", message, count)
	case outcome.ID != message.ID:
		c.report(WrongOutcome, "%+v ended under the id %s", message, outcome.ID)
	}
	certain, possible := listEffects(message, outcome.ResultKind)
	for i, effect := range append(certain, possible...) {
		switch count := c.markExpected(effect); {
		case count == 0 && i < len(certain):
			c.report(EffectLost, "%v of %+v", effect, message)
		case count > 1:
			c.report(EffectTwice, "%v of %+v has %d outcomes", effect, message, count)
		}
	}
}
