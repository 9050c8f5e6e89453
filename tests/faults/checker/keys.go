package checker

import (
	"slices"

	"github.com/sluice/sluice/tests/faults/plan"
)

// checkCounters requires the successful messages to have written 1, 2, 3 and so on, up to the stored value.
func (c *historyChecker) checkCounters() {
	valuesByKey := map[string][]int{}
	for key := range c.State {
		valuesByKey[key] = nil
	}
	for _, e := range c.outcomeGroups {
		if e.first.Channel == plan.Count && e.first.ResultKind == Succeeded {
			valuesByKey[plan.Shared] = append(valuesByKey[plan.Shared], e.first.CounterValue)
		}
	}
	for key, groups := range c.groupByOrderKey(plan.Order) {
		for _, e := range groups {
			valuesByKey[key] = append(valuesByKey[key], e.first.CounterValue)
		}
	}
	for key, values := range valuesByKey {
		slices.Sort(values)
		for i, value := range values {
			if value != i+1 {
				c.report(WrongState, "%s: got the counter value %d, expected %d", key, value, i+1)
				break
			}
		}
		if c.State[key] != len(values) {
			c.report(WrongState, "%s is %d after %d updates", key, c.State[key], len(values))
		}
	}
}

// checkOrder requires messages with one ordering key, and their routed copies, to run and finish in the order of acceptance.
func (c *historyChecker) checkOrder() {
	for _, channel := range []string{plan.Order, plan.Routed} {
		for key, groups := range c.groupByOrderKey(channel) {
			for i, e := range groups[1:] {
				if earlier := groups[i]; e.position < earlier.position || e.first.CounterValue < earlier.first.CounterValue {
					c.report(OutOfOrder, "on the key %s, %+v finished before %+v", key, *e.first, *earlier.first)
				}
			}
		}
	}
}

// groupByOrderKey lists, for each ordering key, a channel's successes in the order of their acceptance.
func (c *historyChecker) groupByOrderKey(channel string) map[string][]*outcomeGroup {
	groupsByKey := map[string][]*outcomeGroup{}
	for _, message := range c.Accepted {
		if message.Channel != plan.Order || message.Key == "" {
			continue
		}
		if e := c.outcomeGroups[messageName{channel, message.Label}]; e != nil && e.first.ResultKind == Succeeded {
			groupsByKey[message.Key] = append(groupsByKey[message.Key], e)
		}
	}
	return groupsByKey
}
