//go:build linux

package faults

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/statehistory"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
	"github.com/sluice/sluice/tests/faults/checker"
	"github.com/sluice/sluice/tests/faults/plan"
)

const (
	producers       = 3
	batchSize       = 50
	keysPerProducer = 8
	// mixedLoadCount is the number of requests, and of sets of notifications and waits, that overlap each fault.
	mixedLoadCount     = 6
	transactionsPerMix = 3
)

// sendOrders owns its ordering keys, and sends one batch at a time, so their order is known.
func (l *loadGenerator) sendOrders(producer int) {
	random := rand.New(rand.NewPCG(l.seed, uint64(producer+1)))
	for sent := 0; !l.isStopping.Load() && l.ctx.Err() == nil; {
		if l.ordered.Load() >= min(l.allowed.Load(), int64(l.countFinishedOrders()+maxOrdersInFlight)) {
			time.Sleep(5 * time.Millisecond)
			continue
		}
		l.ordered.Add(batchSize)
		batch := make([]checker.Message, batchSize)
		for i := range batch {
			sent++
			batch[i] = checker.Message{Channel: plan.Order, Label: fmt.Sprintf("order-%d-%d", producer, sent)}
			if random.IntN(8) == 0 {
				batch[i].Key = fmt.Sprintf("key-%d-%d", producer, random.IntN(keysPerProducer))
			}
			switch roll := random.IntN(200); {
			case roll == 0:
				batch[i].Label += plan.FailSuffix
			case roll <= 2:
				batch[i].Label += plan.RetrySuffix
			}
		}
		l.emit(batch...)
	}
}

// startMixedLoad starts the load other than orders, at random times around the round's fault.
func (l *loadGenerator) startMixedLoad(round int) {
	random := rand.New(rand.NewPCG(l.seed, uint64(producers+round)))
	sendAfterDelay := func(send func()) {
		delay := time.Duration(random.ExpFloat64() * float64(lease/8))
		l.senders.Go(func() { time.Sleep(delay); send() })
	}
	for i := range mixedLoadCount {
		suffix, key := fmt.Sprintf("-%d-%d", round, i), fmt.Sprintf("key-%d-%d", round, i/2)
		for index := range transactionsPerMix {
			program := statehistory.GenerateProgram(random, fmt.Sprintf("transaction%s-%d", suffix, index))
			sendAfterDelay(func() { l.emit(checker.Message{Channel: plan.Transaction, Label: program}) })
		}
		sendAfterDelay(func() { l.request("request" + suffix) })
		sendAfterDelay(func() { l.notify(plan.Signal, checker.Notification{Label: "signal" + suffix, Key: key}) })
		sendAfterDelay(func() { l.notify(plan.Event, checker.Notification{Label: "event" + suffix}) })
		sendAfterDelay(func() { l.emit(checker.Message{Channel: plan.Notifier, Label: "notifier" + suffix, Key: key}) })
		sendAfterDelay(func() { l.emit(checker.Message{Channel: plan.Waiter, Label: "waiter" + suffix, Key: key}) })
		sendAfterDelay(func() { l.wait(clientWait{name: "wait" + suffix, key: key}, time.Now().Add(lease)) })
	}
	l.startCheckouts(round, random)
	switch round % 4 {
	case 1:
		sendAfterDelay(func() {
			l.emit(checker.Message{Channel: plan.File, Label: "file-" + strconv.Itoa(round), Rows: l.ordersPerFault})
		})
	case 2:
		sendAfterDelay(func() { l.redeploy(plan.Waiter, l.modules[(round/4+1)%2]) })
	case 0:
		sendAfterDelay(func() { l.redeploy(plan.Order, l.modules[(round/4+1)%2]) })
	}
}

func newEmission(m checker.Message) runtime.Emission {
	e := runtime.Emission{Channel: m.Channel, Message: runtime.Message{Document: []byte(m.Label)}}
	if m.Key != "" {
		e.Message.Registers = runtime.Registers{plan.Key: m.Key}
	}
	switch m.Channel {
	case plan.Order:
		e.Options.OrderKey = m.Key
	case plan.File:
		var file strings.Builder
		file.WriteString("label\n")
		for row := range m.Rows {
			file.WriteString(plan.FormatRowLabel(m.Label, row) + "\n")
		}
		e.Message.Document = []byte(file.String())
	}
	return e
}

func (l *loadGenerator) emit(batch ...checker.Message) {
	emissions := make([]runtime.Emission, len(batch))
	for i, message := range batch {
		emissions[i] = newEmission(message)
	}
	l.retryOnAnyNode("emit "+batch[0].Label, func(ctx context.Context, c *client.Client) error {
		idempotencyKey, _, _ := strings.Cut(batch[0].Label, " ")
		ids, err := c.EmitAll(ctx, emissions, idempotencyKey)
		if err == nil {
			for i, id := range ids {
				batch[i].ID = id
			}
			l.record(func(h *checker.History) { h.Accepted = append(h.Accepted, batch...) })
		}
		return err
	})
}

func (l *loadGenerator) request(label string) {
	options := runtime.RequestOptions{Sync: true, Timeout: time.Hour, IdempotencyKey: label}
	l.retryOnAnyNode(label, func(ctx context.Context, c *client.Client) error {
		status, err := c.Request(ctx, plan.Count, runtime.Message{Document: []byte(label)}, options)
		if err == nil {
			response := convertOutcome(runtime.Item{Status: status, Input: runtime.Message{Document: []byte(label)}})
			l.record(func(h *checker.History) {
				h.Accepted = append(h.Accepted, checker.Message{ID: status.ID, Channel: plan.Count, Label: label})
				h.Responses = append(h.Responses, response)
			})
		}
		return err
	})
}

func (l *loadGenerator) notify(config string, n checker.Notification) {
	l.retryOnAnyNode(n.Label, func(ctx context.Context, c *client.Client) error {
		_, err := c.Notify(ctx, config, n.Key, []byte(strconv.Quote(n.Label)), runtime.NotifyOptions{IdempotencyKey: n.Label})
		if err == nil {
			l.record(func(h *checker.History) { h.Notified = append(h.Notified, n) })
		}
		return err
	})
}

// clientWait is a Wait by a client, whose name is its idempotency key.
type clientWait struct{ name, key string }

func (l *loadGenerator) wait(w clientWait, deadline time.Time) {
	l.retryOnAnyNode(w.name, func(ctx context.Context, c *client.Client) error {
		timeout := max(time.Until(deadline), 0).Round(time.Millisecond)
		taken, err := c.Wait(ctx, plan.Signal, w.key, timeout, runtime.WaitOptions{IdempotencyKey: w.name})
		if err == nil {
			l.record(func(h *checker.History) {
				if taken == nil {
					l.timedOutWaits = append(l.timedOutWaits, w)
				} else {
					h.Taken = append(h.Taken, parseLabel(taken.Data))
				}
			})
		}
		return err
	})
}

// redeploy ignores the attempt timeout, because a cancelled deployment starts again from the beginning.
func (l *loadGenerator) redeploy(channel string, module []byte) {
	l.retryOnAnyNode("deploy "+channel, func(_ context.Context, c *client.Client) error {
		_, err := c.Deploy(l.ctx, channel, module, "")
		return err
	})
}
