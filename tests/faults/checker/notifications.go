package checker

import (
	"slices"

	"github.com/sluice/sluice/tests/faults/plan"
)

// checkNotifications requires each notification to be pending, or delivered exactly once to a client, a Waiter or the receiving channel.
func (c *historyChecker) checkNotifications() {
	sent, found := slices.Clone(c.Notified), map[string]int{}
	for _, label := range slices.Concat(c.Taken, c.Pending) {
		found[label]++
	}
	// A crashed Waiter may hold a notification in its journal, which is not observable until a redrive.
	unobservableCounts := map[string]int{}
	for _, message := range c.Accepted {
		switch outcome := c.findOutcome(message.Channel, message.Label); {
		case outcome == nil:
		case message.Channel == plan.Notifier && outcome.ResultKind == Succeeded:
			sent = append(sent, Notification{message.Label, message.Key}, Notification{Label: message.Label + plan.EventSuffix})
		case message.Channel == plan.Waiter && outcome.ResultKind == Crashed:
			unobservableCounts[message.Key]++
		case outcome.ReceivedLabel != "":
			found[outcome.ReceivedLabel]++
		}
	}
	for _, n := range sent {
		switch count := found[n.Label] + c.markExpected(messageName{plan.Received, n.Label}); {
		case count == 0 && unobservableCounts[n.Key] > 0:
			unobservableCounts[n.Key]--
		case count == 0:
			c.report(NotificationLost, "%+v", n)
		case count > 1:
			c.report(NotificationTwice, "%+v was found %d times, expected once", n, count)
		}
		delete(found, n.Label)
	}
	for label := range found {
		c.report(UnexpectedEffect, "the notification %s", label)
	}
}
