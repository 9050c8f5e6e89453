// Features is a Sluice guest that uses the feature that its channel is named after.
package main

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/tests/bench/guests/steps"
)

// valueBytes is the most that one key of state holds.
const valueBytes = 256 << 10

func init() { guest.Handle(handle) }

func main() {}

func handle(c *guest.Context) (err error) {
	switch c.Register(abi.SysChannel) {
	case "nested":
		called := c.Call("echo", c.Document())
		c.SetDocument(called.Document())
		return called.Err()
	case "defer":
		_, err = c.Defer(time.Hour)
	case "resume":
		_, err = c.Wait("signal", "resume", time.Hour)
		c.SetDocument(c.Document())
	case "state":
		err = swapState(c)
	case "fan-out":
		err = requestConcurrently(c)
	case "checkpoint":
		err = repeatStep(c.Checkpoint)
		c.SetDocument(c.Document())
	case "repeated-wait":
		err = repeatStep(func() error {
			data, err := c.Wait("signal", "repeated-wait", time.Hour)
			if err != nil {
				return err
			}
			return c.Call("probe", data).Err()
		})
		c.SetDocument(c.Document())
	case "log":
		for index := range steps.Count {
			c.Log(abi.LevelDebug, fmt.Sprint("line ", index))
		}
	default:
		err = errors.New("failed on purpose")
	}
	return err
}

func repeatStep(step func() error) (err error) {
	for index := 0; index < steps.Count && err == nil; index++ {
		err = step()
	}
	return err
}

// requestConcurrently sends the document to the echo channel steps.Count times at once, and returns the last response.
func requestConcurrently(c *guest.Context) error {
	var results [steps.Count]guest.Result
	var requests sync.WaitGroup
	for index := range results {
		requests.Go(func() { results[index] = c.Request("echo", c.Document(), guest.RequestOptions{Sync: true}) })
	}
	requests.Wait()
	for _, result := range results {
		if err := result.Err(); err != nil {
			return err
		}
	}
	c.SetDocument(results[steps.Count-1].Document())
	return nil
}

// swapState stores the document, and returns the previous document of the same size.
func swapState(c *guest.Context) error {
	previous := make([]byte, 0, len(c.Document()))
	for part := range slices.Chunk(c.Document(), valueBytes) {
		key := fmt.Sprint(len(c.Document()), "/", len(previous))
		value, err := c.State(key)
		if err != nil {
			return err
		}
		if value == nil {
			value = part
		}
		if err := c.SetState(key, part); err != nil {
			return err
		}
		previous = append(previous, value...)
	}
	c.SetDocument(previous)
	return nil
}
