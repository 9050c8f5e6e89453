// The guest of every channel in package plan.
package main

import (
	"bytes"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/statehistory"
	"github.com/sluice/sluice/tests/faults/plan"
)

// waitTime is short, so that timeouts race with notifications.
const waitTime = 700 * time.Millisecond

func init() { guest.Handle(process) }
func main() {}

func process(c *guest.Context) error {
	label := string(c.Document())
	// The success log keeps a document only if one was written.
	c.SetDocument([]byte(label))
	switch c.Register("sys.channel") {
	case plan.Order:
		return processOrder(c, label)
	case plan.Count:
		return incrementCounter(c, plan.Shared)
	case plan.Transaction:
		return runTransaction(c, label)
	case plan.Waiter:
		return processWaiter(c, label)
	case plan.Notifier:
		key := c.Register(plan.Key)
		return errors.Join(c.Notify(plan.Signal, key, quoteLabel(label)), c.Notify(plan.Event, key, quoteLabel(label+plan.EventSuffix)))
	case plan.Record:
		// The record is {"label":"..."}.
		return c.Emit(plan.Effect, bytes.Split(c.Document(), []byte(`"`))[3])
	}
	return nil
}

func quoteLabel(label string) []byte { return []byte(strconv.Quote(label)) }

func processOrder(c *guest.Context, label string) error {
	if err := c.Emit(plan.Effect, []byte(label)); err != nil {
		return err
	}
	if key := c.Register(plan.Key); key != "" {
		if err := incrementCounter(c, key); err != nil {
			return err
		}
	}
	switch {
	case strings.HasSuffix(label, plan.FailSuffix):
		return errors.New(plan.PlannedError)
	case strings.HasSuffix(label, plan.RetrySuffix) && c.Register("sys.attempt") == "1":
		return guest.Retry(errors.New("not yet"))
	}
	return nil
}

func incrementCounter(c *guest.Context, key string) error {
	stored, err := c.State(key)
	if err != nil {
		return err
	}
	previous, _ := strconv.Atoi(string(stored)) // an absent key is 0
	value := strconv.Itoa(previous + 1)
	c.Return(plan.CounterValue, value)
	return c.SetState(key, []byte(value))
}

func runTransaction(c *guest.Context, program string) error {
	return statehistory.RunProgram(c, program, func(string) error {
		// Any reply is an outside effect, so the run leases its keys. This one is rejected, because it names no request.
		_ = c.Reply(guest.Reply{Service: plan.Transaction, ID: "none"})
		return nil
	})
}

func processWaiter(c *guest.Context, label string) error {
	if err := c.Emit(plan.Effect, []byte(label+plan.BeforeWaitSuffix)); err != nil {
		return err
	}
	data, err := c.Wait(plan.Signal, c.Register(plan.Key), waitTime)
	if err != nil && !errors.Is(err, guest.ErrTimeout) {
		return err
	}
	c.Return(plan.ReceivedLabel, string(data))
	// The request has an outcome of its own, which may be a failure.
	response := c.Request(plan.Count, []byte(label), guest.RequestOptions{Sync: true, Timeout: time.Hour})
	if response.ID() == "" && response.Err() != nil {
		return response.Err()
	}
	return c.Emit(plan.Effect, []byte(label+plan.AfterWaitSuffix))
}
