//go:build linux

package faults

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
	"github.com/sluice/sluice/tests/faults/checker"
	"github.com/sluice/sluice/tests/faults/plan"
	"github.com/sluice/sluice/tests/harness"
)

func (l *loadGenerator) getChannelStats() (channels []runtime.ChannelStats) {
	l.retryOnAnyNode("stats", func(ctx context.Context, c *client.Client) error {
		stats, err := c.Stats(ctx)
		channels = stats.Channels
		return err
	})
	return channels
}

// isIdle reports whether every message has ended. Events come first, since each becomes a message.
func (l *loadGenerator) isIdle() bool {
	return len(l.listPending(plan.Event)) == 0 && l.areQueuesEmpty()
}

func (l *loadGenerator) areQueuesEmpty() bool {
	return !slices.ContainsFunc(l.getChannelStats(), func(c runtime.ChannelStats) bool { return c.Queues[runtime.QueueWork] > 0 })
}

func (l *loadGenerator) listPendingNotifications(config string) []runtime.Notification {
	return listAllPages(l, "list "+config, func(ctx context.Context, c *client.Client, cursor string) (runtime.Page[runtime.Notification], error) {
		return c.Notifications().Pending(ctx, config, runtime.ListOptions{Limit: 1000, Cursor: cursor})
	})
}

func (l *loadGenerator) listPending(config string) (labels []string) {
	for _, n := range l.listPendingNotifications(config) {
		labels = append(labels, parseLabel(n.Data))
	}
	return labels
}

// finish stops the load, waits until every message has finished, and returns the history without its Pending list.
func (l *loadGenerator) finish(t *testing.T) *checker.History {
	l.isStopping.Store(true)
	l.waitForGroup(t, "the clients to finish", &l.senders)
	// The second check finds the events that the last messages sent.
	l.waitFor(t, "the work queues to drain", func() bool { return l.isIdle() && len(l.listPending(plan.Event)) == 0 && l.isIdle() })
	// An abandoned attempt may have consumed a notification, which a repeat of the wait returns.
	for _, w := range slices.Clone(l.timedOutWaits) {
		l.wait(w, time.Now())
	}
	close(l.drained)
	l.waitForGroup(t, "the collectors to finish", &l.collectors)
	l.history.State = map[string]int{}
	for _, channel := range []string{plan.Order, plan.Count} {
		l.retryOnAnyNode("state of "+channel, func(ctx context.Context, c *client.Client) error {
			page, err := c.Channels().State(ctx, channel, "")
			for _, item := range page.Items {
				l.history.State[item.Key], _ = strconv.Atoi(string(item.Value)) // The checker reports a 0.
			}
			return err
		})
	}
	l.history.TransactionState = map[string]string{}
	l.retryOnAnyNode("state of "+plan.Transaction, func(ctx context.Context, c *client.Client) error {
		page, err := c.Channels().State(ctx, plan.Transaction, "")
		for _, item := range page.Items {
			l.history.TransactionState[item.Key] = string(item.Value)
		}
		return err
	})
	l.collectCheckouts()
	return &l.history
}

// checkHistory runs the checker, and retries while a notification offered to a crashed caller may still return to the pending queue.
func (l *loadGenerator) checkHistory(t *testing.T, history *checker.History) (violations []checker.Violation) {
	waitUntil(harness.Timeout/4, func() bool {
		history.Pending = l.listPending(plan.Signal)
		violations = checker.Check(history)
		return !slices.ContainsFunc(violations, func(v checker.Violation) bool { return v.Kind == checker.NotificationLost })
	})
	harness.RequireNoError(t, context.Cause(l.ctx))
	return violations
}
