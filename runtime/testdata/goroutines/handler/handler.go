// Package handler uses goroutines, timers and contexts. It runs both as a module and as a Go function.
package handler

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/guest-sdk/guest"
)

// ParallelCount is the number of operations in a fan-out.
const ParallelCount = 200

// Process performs the action that the document names. The text after a space is a notification key.
func Process(c *guest.Context) error {
	action, key, _ := strings.Cut(string(c.Document()), " ")
	switch action {
	case "requests":
		return sumInParallel(c, func(c *guest.Context, document []byte) guest.Result {
			return c.Request("child", document, guest.RequestOptions{Sync: true, Timeout: time.Hour})
		})
	case "calls":
		return sumInParallel(c, func(c *guest.Context, document []byte) guest.Result { return c.Call("child", document) })
	case "race":
		c.SetDocument([]byte(raceWaits(c, key)))
	case "reminder":
		time.AfterFunc(24*time.Hour, func() { c.Return("reminder", "sent") })
		_, err := c.Wait("approval", key, 72*time.Hour)
		return err
	case "deadline":
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
		defer cancel()
		_, err := c.WithContext(ctx).Wait("approval", key, 72*time.Hour)
		c.SetDocument(fmt.Append(nil, errors.Is(err, context.DeadlineExceeded)))
	case "outlive":
		go func() { _, _ = c.Wait("cancellation", key, 72*time.Hour) }()
		_, err := c.Wait("approval", key, 72*time.Hour)
		return err
	case "deadlock":
		ctx, cancel := context.WithCancel(context.Background())
		time.AfterFunc(time.Millisecond, cancel)
		_, _ = c.WithContext(ctx).Wait("approval", key, time.Hour)
		select {}
	case "panic":
		go panic("in a goroutine")
		_, err := c.Wait("approval", key, time.Hour)
		return err
	case "replay":
		schedule := recordSchedule(c)
		if err := c.Emit("sink", schedule); err != nil {
			return err
		}
		c.SetDocument(append(schedule, raceWaits(c, key)...))
	}
	return nil
}

// sumInParallel sends each index to the channel child, and sums the register value of the results.
func sumInParallel(c *guest.Context, send func(*guest.Context, []byte) guest.Result) error {
	group, ctx := errgroup.WithContext(context.Background())
	var mu sync.Mutex
	sum := 0
	for index := range ParallelCount {
		group.Go(func() error {
			result := send(c.WithContext(ctx), []byte(strconv.Itoa(index)))
			value, _ := strconv.Atoi(result.Register("value"))
			mu.Lock()
			defer mu.Unlock()
			sum += value
			return result.Err()
		})
	}
	err := group.Wait()
	c.SetDocument([]byte(strconv.Itoa(sum)))
	return err
}

// raceWaits returns the name of the first of an approval, a cancellation and a timer of 48 hours.
func raceWaits(c *guest.Context, key string) string {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	approved, cancelled := make(chan error, 1), make(chan error, 1)
	go func() { _, err := c.WithContext(ctx).Wait("approval", key, 72*time.Hour); approved <- err }()
	go func() { _, err := c.WithContext(ctx).Wait("cancellation", key, 72*time.Hour); cancelled <- err }()
	select {
	case err := <-approved:
		return fmt.Sprint("approval ", err)
	case err := <-cancelled:
		return fmt.Sprint("cancellation ", err)
	case <-time.After(48 * time.Hour):
		return "timer"
	}
}

var garbage []byte

// recordSchedule returns text that depends on select's choices, timers, the garbage collector and the order in which calls complete.
func recordSchedule(c *guest.Context) (schedule []byte) {
	ready := make(chan struct{})
	close(ready)
	var group sync.WaitGroup
	for index := range 32 {
		group.Go(func() {
			time.Sleep(time.Duration(index%4) * 100 * time.Microsecond)
			garbage = make([]byte, 512<<10)
			runtime.Gosched()
			c.Call("child", []byte(strconv.Itoa(index)))
			select {
			case <-ready:
				schedule = fmt.Appendf(schedule, "%da ", index)
			case <-ready: //nolint:gocritic // two ready cases make the runtime choose at random
				schedule = fmt.Appendf(schedule, "%db ", index)
			}
		})
	}
	group.Wait()
	return schedule
}
