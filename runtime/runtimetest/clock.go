package runtimetest

import (
	"context"
	"strings"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

const (
	// idleTimeout is how long Advance waits for the runtime to become idle, each time.
	idleTimeout  = 2 * time.Minute
	pollInterval = 2 * time.Millisecond
	// maxRounding is the most that a due time is rounded up by.
	maxRounding = time.Millisecond
)

// Now is the time that the runtime and its guests see. It also passes at the usual rate.
func (rt *Runtime) Now() time.Time { return rt.store.now() }

// Advance moves the clock on by d. It stops at each time when a wait, sleep,
// delay, retry, deferral or ttl is due, and runs all that follows from it before
// going on. Advance(0) only waits until the runtime is idle.
//
// It does not wait for calls, paused channels or external workers, and does not
// shorten a timeout that is kept in memory, such as that of Runtime.Wait.
func (rt *Runtime) Advance(d time.Duration) {
	rt.t.Helper()
	if d < 0 {
		rt.t.Fatalf("runtimetest: the clock cannot go back by %s", -d)
	}
	for left := d + maxRounding; left > 0; {
		left -= rt.stepWhenIdle(left)
	}
	rt.stepWhenIdle(0)
}

func (rt *Runtime) stepWhenIdle(limit time.Duration) time.Duration {
	rt.t.Helper()
	for started := time.Now(); ; time.Sleep(pollInterval) {
		moved, busyQueue, err := rt.step(context.Background(), limit)
		rt.requireNoError(err)
		if busyQueue == "" {
			return moved
		}
		if time.Since(started) > idleTimeout {
			rt.t.Fatalf("runtimetest: the queue %q is still busy after %s: a handler is stuck, or messages are emitted in a loop with no delay", busyQueue, idleTimeout)
		}
		// The runtime's timers run on the real clock.
		rt.store.wake(queues.Wakeup{})
	}
}

// step moves the clock to the next due time, by at most limit, or else names a queue that is busy.
func (rt *Runtime) step(ctx context.Context, limit time.Duration) (moved time.Duration, busyQueue string, err error) {
	isServed, err := rt.newServedFilter(ctx)
	if err != nil {
		return 0, "", err
	}
	rt.store.pauseLock.Lock()
	defer rt.store.pauseLock.Unlock()
	now := rt.Now()
	next, busyQueue, err := rt.store.findNextDue(ctx, isServed, now, now.Add(limit))
	if err != nil {
		return 0, "", err
	}
	if busyQueue == "" {
		moved = min(next.Sub(now), limit)
		rt.store.clockOffset.Add(int64(moved))
	}
	// Health makes the runtime read the store's clock, before it can claim anything.
	_, err = rt.Health(ctx)
	return moved, busyQueue, err
}

// newServedFilter returns a predicate for the queues that the runtime empties by itself.
func (rt *Runtime) newServedFilter(ctx context.Context) (func(queues.Queue) bool, error) {
	channels, err := rt.Channels().List(ctx)
	runs := map[string]bool{}
	for _, channel := range channels {
		_, function := rt.config.Functions[channel.Processor]
		runs[channel.Name] = !channel.Paused && (function || (channel.Version != "" && channel.Processor != "external"))
	}
	return func(queue queues.Queue) bool {
		channel, messages := strings.CutPrefix(queue.Name, string(runtime.QueueWork)+"/")
		return queue.Kind == queues.Work && (!messages || runs[channel])
	}, err
}
