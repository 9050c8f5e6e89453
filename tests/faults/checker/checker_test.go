package checker

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/tests/faults/plan"
)

// newValidHistory returns a small history that has every kind of message, and no violation.
func newValidHistory() *History {
	h := &History{
		Notified: []Notification{{"to-client", "a"}, {"undelivered", "b"}},
		Taken:    []string{"to-client"}, Pending: []string{"undelivered"},
		State: map[string]int{"k": 2, plan.Shared: 2},
	}
	accept := func(m Message, o Outcome) {
		m.ID = "id-" + m.Label
		o.ID, o.Channel, o.Label = m.ID, m.Channel, m.Label
		h.Accepted, h.Outcomes = append(h.Accepted, m), append(h.Outcomes, o)
	}
	accept(Message{Channel: plan.Order, Label: "first", Key: "k"}, Outcome{CounterValue: 1})
	accept(Message{Channel: plan.Order, Label: "bad" + plan.FailSuffix, Key: "k"}, Outcome{ResultKind: PlannedFailure})
	accept(Message{Channel: plan.Order, Label: "crashed", Key: "k"}, Outcome{ResultKind: Crashed})
	accept(Message{Channel: plan.Order, Label: "second", Key: "k"}, Outcome{CounterValue: 2})
	accept(Message{Channel: plan.Count, Label: "request"}, Outcome{CounterValue: 2})
	accept(Message{Channel: plan.Notifier, Label: "notify", Key: "a"}, Outcome{})
	accept(Message{Channel: plan.Waiter, Label: "wait", Key: "a"}, Outcome{ReceivedLabel: "notify"})
	accept(Message{Channel: plan.File, Label: "rows", Rows: 2}, Outcome{})
	h.Responses = []Outcome{*h.find(plan.Count, "request")}
	h.Outcomes = append(h.Outcomes, Outcome{Channel: plan.Count, Label: "wait", CounterValue: 1})
	h.add(plan.Routed, "first", "bad"+plan.FailSuffix, "crashed", "second")
	h.add(plan.Effect, "first", "second", "wait"+plan.BeforeWaitSuffix, "wait"+plan.AfterWaitSuffix, plan.FormatRowLabel("rows", 0), plan.FormatRowLabel("rows", 1))
	h.add(plan.Received, "notify"+plan.EventSuffix)
	return h
}

func (h *History) add(channel string, labels ...string) {
	for _, label := range labels {
		h.Outcomes = append(h.Outcomes, Outcome{Channel: channel, Label: label})
	}
}

func (h *History) findIndex(channel, label string) int {
	return slices.IndexFunc(h.Outcomes, func(o Outcome) bool { return o.Channel == channel && o.Label == label })
}

func (h *History) find(channel, label string) *Outcome {
	return &h.Outcomes[h.findIndex(channel, label)]
}

func (h *History) drop(channel, label string) {
	i := h.findIndex(channel, label)
	h.Outcomes = slices.Delete(h.Outcomes, i, i+1)
}

func (h *History) crashWaiter() {
	waiter := h.find(plan.Waiter, "wait")
	waiter.ResultKind, waiter.ReceivedLabel = Crashed, ""
	h.drop(plan.Effect, "wait"+plan.AfterWaitSuffix)
}

func TestValidHistoriesPass(t *testing.T) {
	crashed := newValidHistory()
	crashed.crashWaiter()
	crashed.find(plan.File, "rows").ResultKind = Crashed
	crashed.drop(plan.Effect, plan.FormatRowLabel("rows", 1))
	for _, history := range []*History{newValidHistory(), crashed} {
		if violations := Check(history); len(violations) > 0 {
			t.Error(violations)
		}
	}
}

func TestInjectedViolationsAreReported(t *testing.T) {
	for _, c := range []struct {
		fault    string
		expected Kind
		inject   func(*History)
	}{
		{"no outcome", MessageLost, func(h *History) { h.Accepted = append(h.Accepted, Message{Channel: plan.Order, Label: "gone"}) }},
		{"two outcomes", OutcomeTwice, func(h *History) { h.Outcomes = append(h.Outcomes, *h.find(plan.Order, "first")) }},
		{"a repeat that was queued again", OutcomeTwice, func(h *History) { h.add(plan.Notifier, "notify") }},
		{"another id", WrongOutcome, func(h *History) { h.find(plan.Order, "first").ID = "other" }},
		{"a failure without reason", WrongOutcome, func(h *History) { h.find(plan.Effect, "first").ResultKind = UnexpectedFailure }},
		{"a response from a discarded run", WrongResponse, func(h *History) { h.Responses[0].CounterValue = 1 }},
		{"an emit lost", EffectLost, func(h *History) { h.drop(plan.Effect, "second") }},
		{"a failure not routed", EffectLost, func(h *History) { h.drop(plan.Routed, "crashed") }},
		{"a record skipped", EffectLost, func(h *History) { h.drop(plan.Effect, plan.FormatRowLabel("rows", 1)) }},
		{"an emit repeated", EffectTwice, func(h *History) { h.add(plan.Effect, "first") }},
		{"a route repeated", EffectTwice, func(h *History) { h.add(plan.Routed, "first") }},
		{"a replay that emits", EffectTwice, func(h *History) { h.crashWaiter(); h.add(plan.Effect, "wait"+plan.BeforeWaitSuffix) }},
		{"a failed run's emit", UnexpectedEffect, func(h *History) { h.add(plan.Effect, "bad"+plan.FailSuffix) }},
		{"a notification that nobody sent", UnexpectedEffect, func(h *History) { h.Taken = append(h.Taken, "stray") }},
		{"a lost update", WrongState, func(h *History) { h.find(plan.Count, "wait").CounterValue = 2 }},
		{"a failed run's update", WrongState, func(h *History) { h.State["k"]++ }},
		{"runs out of order", OutOfOrder, func(h *History) {
			h.find(plan.Order, "first").CounterValue, h.find(plan.Order, "second").CounterValue = 2, 1
		}},
		{"a routed copy out of order", OutOfOrder, func(h *History) { h.drop(plan.Routed, "first"); h.add(plan.Routed, "first") }},
		{"a client's notification lost", NotificationLost, func(h *History) { h.Taken = nil }},
		{"a guest's notification lost", NotificationLost, func(h *History) { h.drop(plan.Received, "notify"+plan.EventSuffix) }},
		{"more lost than a crash hides", NotificationLost, func(h *History) { h.crashWaiter(); h.Taken = nil }},
		{"two receivers", NotificationTwice, func(h *History) { h.Taken = append(h.Taken, "notify") }},
		{"taken and still stored", NotificationTwice, func(h *History) { h.Pending = append(h.Pending, "to-client") }},
		{"received twice", NotificationTwice, func(h *History) { h.add(plan.Received, "notify"+plan.EventSuffix) }},
	} {
		t.Run(c.fault, func(t *testing.T) {
			history := newValidHistory()
			c.inject(history)
			if got := Check(history); len(got) != 1 || got[0].Kind != c.expected {
				t.Errorf("got %v, expected one violation: %s", got, c.expected)
			}
		})
	}
}
