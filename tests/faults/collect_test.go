//go:build linux

package faults

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/statehistory"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
	"github.com/sluice/sluice/tests/faults/checker"
	"github.com/sluice/sluice/tests/faults/plan"
)

// crashError is in the error of a message that failed after three crashes.
const crashError = "died or stalled 3 times"

var queuedChannels = []string{plan.Effect, plan.Routed, plan.Count, plan.Transaction, plan.Order, plan.Waiter, plan.Notifier, plan.Received, plan.File}

// startCollectors polls the queues that grow quickly. The others are read once, at the end.
func (l *loadGenerator) startCollectors() {
	for _, channel := range queuedChannels {
		for _, queue := range []runtime.Queue{runtime.QueueSuccess, runtime.QueueFailure, runtime.QueueCancelled, runtime.QueueFallout} {
			busy := slices.Contains([]string{plan.Order, plan.Routed, plan.Effect}, channel)
			switch {
			case busy && queue == runtime.QueueSuccess:
				l.collectors.Go(func() { l.collectQueue(channel, queue, 40*time.Millisecond) })
			case busy && queue == runtime.QueueFailure:
				l.collectors.Go(func() { l.collectQueue(channel, queue, lease) })
			default:
				l.collectors.Go(func() { l.collectQueue(channel, queue, 0) })
			}
		}
	}
}

// collectQueue records each entry of a queue once. With no interval it waits for the end.
func (l *loadGenerator) collectQueue(channel string, queue runtime.Queue, interval time.Duration) {
	position := queuePosition{channel: channel, queue: queue}
	for last := false; !last; {
		var next <-chan time.Time
		if interval > 0 {
			next = time.After(interval)
		}
		select {
		case <-next:
		case <-l.drained:
			last = true
		case <-l.ctx.Done():
			return
		}
		for l.readPage(&position) {
		}
	}
}

// queuePosition is a read position. The last page has no cursor, so it is a cursor plus the count of entries already read after it.
type queuePosition struct {
	channel   string
	queue     runtime.Queue
	cursor    string
	readCount int
	// stale is set if the last page had nothing new.
	stale bool
}

func (l *loadGenerator) readPage(position *queuePosition) (more bool) {
	options := runtime.PageOptions{Cursor: position.cursor, Limit: 200}
	if position.stale && position.readCount > 1 {
		// A page that stops before the last entry returns a cursor, which avoids reading the same entries again.
		options.Limit = position.readCount - 1
	}
	var page runtime.Page[runtime.Item]
	if !l.retryOnAnyNode("list "+position.channel, func(ctx context.Context, c *client.Client) (err error) {
		page, err = c.Outcomes().List(ctx, position.channel, position.queue, options)
		return err
	}) {
		return false
	}
	fresh := page.Items[min(position.readCount, len(page.Items)):]
	l.record(func(h *checker.History) {
		for _, item := range fresh {
			h.Outcomes = append(h.Outcomes, convertOutcome(item))
		}
		l.collected[position.channel] += len(fresh)
	})
	position.readCount, position.stale = position.readCount+len(fresh), len(fresh) == 0
	if page.Next != "" {
		position.cursor, position.readCount = page.Next, position.readCount-len(page.Items)
	}
	return page.Next != ""
}

// parseLabel reads a document, which is JSON if it was a notification's data.
func parseLabel(document []byte) string { return strings.Trim(string(document), `"`) }

func convertOutcome(item runtime.Item) checker.Outcome {
	outcome := checker.Outcome{
		ID: item.ID, Channel: item.Channel, Label: parseLabel(item.Input.Document), Detail: item.ErrorDetail,
		ReceivedLabel: parseLabel([]byte(item.Registers["called."+plan.ReceivedLabel])), Reads: item.Registers["called."+statehistory.ReadsRegister],
	}
	outcome.CounterValue, _ = strconv.Atoi(item.Registers["called."+plan.CounterValue]) // 0 without one
	switch {
	case slices.Equal(item.Edges, []string{abi.EdgeSuccess}):
		outcome.Label = parseLabel(item.Document)
	case strings.Contains(item.ErrorDetail, plan.PlannedError):
		outcome.ResultKind = checker.PlannedFailure
	case strings.Contains(item.ErrorDetail, crashError):
		outcome.ResultKind = checker.Crashed
	default:
		outcome.ResultKind = checker.UnexpectedFailure
	}
	return outcome
}
