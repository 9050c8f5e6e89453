package main

import (
	"flag"
	"fmt"
	goruntime "runtime"
	"runtime/debug"
	"strconv"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

const (
	waiterChannel = "waiter"
	// warmParked are parked before the first reading, so that it includes the compiled guest and its instances.
	warmParked       = 100
	parkedBytesLimit = 50e6
)

var parkedCount = flag.Int("parked", 100_000, "how many messages wait in the parked scenarios")

func init() {
	for _, store := range []struct {
		name string
		open func(*env) (queues.Store, error)
		// memory is the line of /proc/self/status that leaves out the store itself.
		memory string
	}{{"redis", onOwnRedis, "VmRSS"}, {"disk", onDisk, "RssAnon"}} {
		name := "parked/" + store.name
		register(scenario{
			name: name, peer: "Sluice, none parked", target: 0.8,
			subject: func(e *env) round {
				l := newWaiterFixture(e, store.open, "echo")
				l.park(warmParked)
				l.reportGrowth(name, store.memory, *parkedCount)
				return l.measureEchoRate
			},
			baseline: func(e *env) round { return newWaiterFixture(e, store.open, "echo").measureEchoRate },
		})
	}
}

// waiterFixture is a probe with a guest that waits for a notification.
type waiterFixture struct {
	probe
	store queues.Store
}

func newWaiterFixture(e *env, open func(*env) (queues.Store, error), guests ...string) (l waiterFixture) {
	l.probe = newProbe(e, func(e *env) (_ queues.Store, err error) {
		l.store, err = open(e)
		return l.store, err
	})
	putSignal(e, l.rt)
	for _, name := range append(guests, waiterChannel) {
		_, err := l.rt.Deploy(e.ctx, runtime.Channel{Name: name, Module: e.buildGuest(name)})
		e.check(err)
	}
	_, err := l.rt.Channels().Patch(e.ctx, waiterChannel, fmt.Appendf(nil, `{"maxDepth":%d}`, *parkedCount+1_000_000))
	e.check(err)
	return l
}

// countParked returns the number of parked messages.
func (fixture waiterFixture) countParked() int {
	usage, err := fixture.store.Measure(fixture.ctx, runtime.DefaultTenant, queues.Queue{Name: string(runtime.QueueWork) + "/" + waiterChannel})
	fixture.check(err)
	return int(usage.Queues[0].Delayed)
}

// park adds waiters, whose keys continue the sequence of those already parked.
func (fixture waiterFixture) park(count int) {
	first := fixture.countParked()
	var emissions []runtime.Emission
	for i := range count {
		emissions = append(emissions, runtime.Emission{Channel: waiterChannel, Message: runtime.Message{Document: []byte(strconv.Itoa(first + i))}})
		if len(emissions) == fillBatchSize || i == count-1 {
			_, err := fixture.rt.EmitAll(fixture.ctx, emissions, "")
			fixture.check(err)
			emissions = nil
		}
	}
	for fixture.countParked() < first+count {
		fixture.check(fixture.ctx.Err())
		time.Sleep(20 * time.Millisecond)
	}
}

// reportGrowth prints the memory and goroutines that count parked messages add, and checks that the last one resumes.
func (fixture waiterFixture) reportGrowth(name, memory string, count int) {
	goroutines, before := fixture.measureAtRest(memory)
	start := time.Now()
	fixture.park(count)
	rate, beforeGC := float64(count)/time.Since(start).Seconds(), fixture.readResidentBytes(memory)
	goroutinesAfter, after := fixture.measureAtRest(memory)
	printFigure(name+"/memory", fmt.Sprintf("%d parked, %.0f a second: %s %+.1f MB (%+.1f MB before collecting), goroutines %+d",
		count, rate, memory, (after-before)/1e6, (beforeGC-before)/1e6, goroutinesAfter-goroutines),
		"under 50 MB, no goroutine", max(after, beforeGC)-before < parkedBytesLimit && goroutinesAfter <= goroutines)

	_, err := fixture.rt.Notify(fixture.ctx, signalConfig, strconv.Itoa(fixture.countParked()-1), fixture.inputs.at(0))
	fixture.check(err)
	fixture.check(fixture.inputs.check(0, fixture.next().document))
}

// measureAtRest returns the resident bytes and the lowest goroutine count of several samples, which excludes transient maintenance tasks.
func (fixture waiterFixture) measureAtRest(memory string) (goroutines int, bytes float64) {
	goroutines = goruntime.NumGoroutine()
	for range 20 {
		time.Sleep(50 * time.Millisecond)
		goroutines = min(goroutines, goruntime.NumGoroutine())
	}
	debug.FreeOSMemory()
	return goroutines, fixture.readResidentBytes(memory)
}

// measureEchoRate times messages to another channel, each until its outcome is stored.
func (fixture waiterFixture) measureEchoRate() sample {
	s := sample{latencies: make([]time.Duration, roundMessages)}
	s.allocations = countAllocations(func() {
		start := time.Now()
		runRoundInParallel(fixture.env, func(i int) error {
			sent := time.Now()
			id, err := fixture.rt.Emit(fixture.ctx, "echo", runtime.Message{Document: fixture.inputs.at(i)})
			if err != nil {
				return err
			}
			status, err := fixture.rt.Await(fixture.ctx, id)
			if s.latencies[i] = time.Since(sent); err != nil {
				return err
			}
			return fixture.inputs.check(i, status.Document)
		})
		s.elapsed = time.Since(start)
	})
	return s
}
