package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

const (
	loopWaitCount = 10_000
	// loopSampleCount is the number of wake-ups that are compared at each end of the loop.
	loopSampleCount = 100
)

func init() {
	for _, c := range []struct {
		name      string
		open      func(*env) (queues.Store, error)
		nodeCount int
	}{{"disk", onDisk, 1}, {"redis-two-nodes", onSyncedRedis, 2}} {
		var latencies []time.Duration
		register(scenario{
			name: "target/workflow/wait-loop/" + c.name, peer: "the first wake-ups", target: 0.5, byLatency: true,
			subject: func(e *env) round {
				latencies = measureWaitLoop(e, c.open, c.nodeCount)
				return newRecordedRound(latencies[loopWaitCount-loopSampleCount:])
			},
			baseline: func(*env) round { return newRecordedRound(latencies[:loopSampleCount]) },
		})
	}
}

// newRecordedRound returns a round that reports latencies which were measured earlier.
func newRecordedRound(latencies []time.Duration) round {
	s := sample{latencies: slices.Clone(latencies)}
	for _, latency := range latencies {
		s.elapsed += latency
	}
	return func() sample { return s }
}

// measureWaitLoop times each wake-up of one message that waits in a loop, from Notify until the guest has passed the data on.
// The nodes send the notifications in turn. A sampled one is sent once the message is parked, which takes 50 ms.
func measureWaitLoop(e *env, open func(*env) (queues.Store, error), nodeCount int) (latencies []time.Duration) {
	fixture := newWaiterFixture(e, open)
	e.deploy(fixture.rt, runtime.Channel{Name: waiterChannel, Module: e.buildGuest("workflow")})
	nodes := []*runtime.Runtime{fixture.rt}
	for len(nodes) < nodeCount {
		nodes = append(nodes, e.openConfiguredRuntime(runtime.Config{Functions: map[string]runtime.Function{probeChannel: {
			Process: func(_ context.Context, c *guest.Context) error {
				fixture.recordArrival(c.Document())
				return nil
			},
		}}}, onRedis))
	}
	id, err := fixture.rt.Emit(e.ctx, waiterChannel, runtime.Message{Document: []byte(waiterKey)})
	e.check(err)
	for i := range loopWaitCount {
		isSampled := i < loopSampleCount || i >= loopWaitCount-loopSampleCount
		for deadline := time.Now().Add(5 * time.Second); isSampled && fixture.countParked() == 0; {
			if time.Now().After(deadline) {
				e.Fatalf("the message was not parked after %d wake-ups: %s", i, must(fixture.rt.Status(e.ctx, id)).ErrorDetail)
			}
			time.Sleep(100 * time.Microsecond)
		}
		data, start := []byte(strconv.Itoa(i)), time.Now()
		_, err := nodes[i%nodeCount].Notify(e.ctx, signalConfig, waiterKey, data)
		e.check(err)
		got := fixture.next()
		e.check(documents{data}.check(0, got.document))
		latencies = append(latencies, got.at.Sub(start))
	}
	_, err = fixture.rt.Notify(e.ctx, signalConfig, waiterKey, []byte("null"))
	e.check(err)
	status, err := fixture.rt.Await(e.ctx, id)
	e.check(err)
	if status.State != runtime.Succeeded {
		e.check(fmt.Errorf("the loop ended as %s: %s", status.State, status.ErrorDetail))
	}
	return latencies
}
