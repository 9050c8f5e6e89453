package runtime_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
	"github.com/sluice/sluice/runtime/testdata/goroutines/handler"
)

// prepareGoroutineChannels deploys package handler as the channel module, and creates its notify configurations.
func (n testNode) prepareGoroutineChannels() {
	n.Helper()
	n.deploy("module", guestbuild.BuildGo(n, "testdata/goroutines"), runtime.Settings{Timeout: runtime.Duration(waitTimeout)})
	for _, config := range []string{"approval", "cancellation"} {
		n.must(errorOf(n.rt.Notifications().Put(n.Context(), config, runtime.NotifyConfig{})))
	}
}

// runOnGoroutineGuests runs test for each way to run package handler. The parameter start begins an action, and returns a function that waits for the result.
func runOnGoroutineGuests(t *testing.T, newChild func() runtime.Function, test func(n testNode, start func(action string) func() runtime.Result)) {
	runOnBothStores(t, func(s storeFixture) {
		for _, mode := range []string{"queued module", "called module", "called function"} {
			s.Run(mode, func(t *testing.T) {
				fixture := newDiskFixture(t)
				if s.redis != nil {
					fixture = newRedisFixture(t)
				}
				n := fixture.openNode(runtime.Config{Functions: functions{"function": newFunction(handler.Process), "child": newChild()}})
				n.prepareGoroutineChannels()
				n.patchChannel("function", `{"timeout": "5m"}`)
				n.patchChannel("child", `{"timeout": "5m", "concurrency": 256, "allow": {"state": true}}`)
				test(n, func(action string) func() runtime.Result {
					if mode == "queued module" {
						id := n.emit("module", action)
						return func() runtime.Result { return n.await(id).Result }
					}
					results := make(chan runtime.Result, 1)
					go func() {
						result, err := n.rt.Call(n.Context(), mode[len("called "):], newMessage(action))
						if err != nil {
							result.ErrorDetail = err.Error()
						}
						results <- result
					}()
					return func() runtime.Result { return receive(n, results) }
				})
			})
		}
	})
}

func newEchoFunction() runtime.Function {
	return newFunction(func(*guest.Context) error { return nil })
}

func (n testNode) countWaitersOn(config string) int {
	n.Helper()
	page, err := n.rt.Notifications().Waiters(n.Context(), config)
	n.must(err)
	return len(page.Items)
}

func (n testNode) waitUntilBothWaitsBegin() {
	n.Helper()
	n.waitUntil("both waits have begun", func() bool { return n.countWaitersOn("approval")+n.countWaitersOn("cancellation") == 2 })
}

func (n testNode) waitUntilNoWaiters() {
	n.Helper()
	n.waitUntil("no waiter remains", func() bool { return n.countWaitersOn("approval")+n.countWaitersOn("cancellation") == 0 })
}

func (n testNode) sendEmptyNotification(config, key string) {
	n.Helper()
	n.must(errorOf(n.rt.Notify(n.Context(), config, key, nil)))
}

func TestGoroutinesSendRequestsInParallel(t *testing.T) {
	// No request finishes until all are running.
	newBarrier := func() runtime.Function {
		var arrivedCount atomic.Int32
		allArrived := make(chan struct{})
		return runtime.Function{Process: func(ctx context.Context, c *guest.Context) error {
			if arrivedCount.Add(1) == handler.ParallelCount {
				close(allArrived)
			}
			c.Return("value", string(c.Document()))
			select {
			case <-allArrived:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		}}
	}
	runOnGoroutineGuests(t, newBarrier, func(n testNode, start func(string) func() runtime.Result) {
		n.expectResult(start("requests")(), "success", strconv.Itoa(handler.ParallelCount*(handler.ParallelCount-1)/2))
	})
}

func TestGoroutinesIncrementOneKeySerializably(t *testing.T) {
	newCounter := func() runtime.Function {
		return newFunction(func(c *guest.Context) error {
			stored, err := c.State("count")
			count, _ := strconv.Atoi(string(stored)) // An absent key is 0.
			time.Sleep(100 * time.Microsecond)       // Lets a sibling read the same value, if the host allows that.
			c.Return("value", strconv.Itoa(count+1))
			return errors.Join(err, c.SetState("count", []byte(strconv.Itoa(count+1))))
		})
	}
	runOnGoroutineGuests(t, newCounter, func(n testNode, start func(string) func() runtime.Result) {
		n.expectResult(start("calls")(), "success", strconv.Itoa(handler.ParallelCount*(handler.ParallelCount+1)/2))
		expectEqual(n, "the next count", n.call("child", "").Registers["called.value"], strconv.Itoa(handler.ParallelCount+1))
	})
}

func TestGoroutinesSelectFirstNotification(t *testing.T) {
	runOnGoroutineGuests(t, newEchoFunction, func(n testNode, start func(string) func() runtime.Result) {
		for _, first := range []string{"approval", "cancellation"} {
			getResult := start("race " + first)
			n.waitUntilBothWaitsBegin()
			n.sendEmptyNotification(first, first)
			n.expectResult(getResult(), "success", first+" <nil>")
			n.waitUntilNoWaiters()
		}
	})
}

func TestGoroutineOperationsEndWithContextOrHandler(t *testing.T) {
	runOnGoroutineGuests(t, newEchoFunction, func(n testNode, start func(string) func() runtime.Result) {
		n.expectResult(start("deadline k")(), "success", "true")
		n.waitUntilNoWaiters()
		getResult := start("outlive k")
		n.waitUntilBothWaitsBegin()
		n.sendEmptyNotification("approval", "k")
		expectEqual(n, "the error", getResult().ErrorDetail, "")
		n.waitUntilNoWaiters()
	})
}

func TestGoroutinesReplayDeterministically(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		schedules := newSink()
		config := runtime.Config{Functions: functions{"child": newEchoFunction(), "sink": schedules.newFunction()}}
		n := s.openNode(config)
		n.prepareGoroutineChannels()
		id := n.emit("module", "replay k")
		schedule := string(receive(n, schedules).Document)
		n.waitUntilBothWaitsBegin()
		n.closeNow()
		n = s.openNode(config)
		n.sendEmptyNotification("cancellation", "k")
		n.expectResult(n.await(id).Result, "success", schedule+"cancellation <nil>")
	})
}

func TestGoroutinesOnSimulatedClock(t *testing.T) {
	t.Parallel()
	rt := runtimetest.New(t, runtime.Config{CacheDir: cacheDir})
	n := testNode{storeFixture{T: t}, rt.Runtime}
	n.prepareGoroutineChannels()
	// Each event occurs while the channel is paused, so the guest finds all of them when it resumes.
	for index, test := range []struct {
		events   []string
		expected string
	}{
		{[]string{"approval", "cancellation"}, "approval <nil>"},
		{[]string{"cancellation", "approval"}, "cancellation <nil>"},
		{[]string{"cancellation", "timer"}, "cancellation <nil>"},
		{[]string{"timer", "approval"}, "timer"},
	} {
		key := strconv.Itoa(index)
		id := n.emit("module", "race "+key)
		rt.Advance(time.Hour)
		n.must(errorOf(rt.Channels().Pause(t.Context(), "module")))
		for _, event := range test.events {
			if event == "timer" {
				rt.Advance(48 * time.Hour)
			} else {
				n.sendEmptyNotification(event, key)
				rt.Advance(time.Minute)
			}
		}
		n.must(errorOf(rt.Channels().Resume(t.Context(), "module")))
		n.expectResult(n.await(id).Result, "success", test.expected)
	}

	// Both notifications are stored before the waits begin.
	for _, configs := range [][2]string{{"approval", "cancellation"}, {"cancellation", "approval"}} {
		for _, config := range configs {
			n.sendEmptyNotification(config, configs[0])
			rt.Advance(time.Minute)
		}
		n.expectResult(n.await(n.emit("module", "race "+configs[0])).Result, "success", configs[0]+" <nil>")
	}

	id := n.emit("module", "reminder k")
	rt.Advance(25 * time.Hour)
	n.sendEmptyNotification("approval", "k")
	expectEqual(t, "the register that the timer's function set", n.await(id).Registers["called.reminder"], "sent")

	n.expectResult(n.await(n.emit("module", "deadlock k")).Result, "fail_operation", "all goroutines are asleep - deadlock")
	n.expectResult(n.await(n.emit("module", "panic k")).Result, "fail_operation", "panic: in a goroutine")
}
