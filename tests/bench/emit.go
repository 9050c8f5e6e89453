package main

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

const (
	producers     = 64
	roundMessages = 200 * producers
)

func init() {
	for _, c := range []struct {
		name, peer string
		baseline   setupFunc
		// A target of 0 is none.
		syncedTarget, relaxedTarget float64
	}{
		{"asynq", "Asynq, native handler", emitOn(startAsynqQueue, roundMessages), 15, 6},
		{"watermill", "Watermill, native handler", emitOn(startWatermillQueue, roundMessages), 0, 2},
		{"streams", "hand-batched XADD, XREADGROUP, XACK", emitOn(startBatchedStream, roundMessages), 0, 0.45},
	} {
		register(scenario{name: "target/emit/redis/synced/" + c.name, subject: emitOnSluice(onSyncedRedis), peer: c.peer, baseline: c.baseline, target: c.syncedTarget})
		register(scenario{name: "target/emit/redis/relaxed/" + c.name, subject: emitOnSluice(onRedis), peer: c.peer, baseline: c.baseline, target: c.relaxedTarget})
	}
}

// runRoundInParallel calls do with the index of each message of a round, divided among the producers.
func runRoundInParallel(e *env, do func(i int) error) { runOnProducers(e, roundMessages, do) }

func runOnProducers(e *env, count int, do func(i int) error) {
	var group errgroup.Group
	for first := range producers {
		group.Go(func() (err error) {
			for i := first; i < count && err == nil; i += producers {
				err = do(i)
			}
			return err
		})
	}
	e.check(group.Wait())
}

// cycle times each message of a round, from before it is sent until it is processed.
type cycle struct{ sent, processed []time.Time }

func newCycle(count int) *cycle { return &cycle{make([]time.Time, count), make([]time.Time, count)} }

func (c *cycle) sample(end time.Time, allocations uint64) sample {
	s := sample{allocations: allocations}
	for i, processed := range c.processed {
		s.latencies = append(s.latencies, max(0, processed.Sub(c.sent[i])))
		if processed.After(end) {
			end = processed
		}
	}
	s.elapsed = end.Sub(slices.MinFunc(c.sent, time.Time.Compare))
	return s
}

// emitOnSluice counts a message as processed once its outcome, with the echoed document, is stored.
func emitOnSluice(open func(*env) (queues.Store, error)) setupFunc {
	return func(e *env) round {
		rt, inputs := e.openRuntime(open, "echo"), generateOrders(e)
		return func() sample { return measureEmitRound(e, rt, inputs) }
	}
}

// measureEmitRound emits inputs to the echo guest, until every outcome is stored.
func measureEmitRound(e *env, rt *runtime.Runtime, inputs documents) sample {
	return measureOutcomes(e, rt, inputs, func(i int) (string, error) {
		return rt.Emit(e.ctx, "echo", runtime.Message{Document: inputs.at(i)})
	})
}

// measureOutcomes is measureEmitRound with a function that emits input i.
func measureOutcomes(e *env, rt *runtime.Runtime, inputs documents, emit func(i int) (id string, err error)) sample {
	c := newCycle(roundMessages)
	var end time.Time
	ids := make([]string, roundMessages)
	allocations := countAllocations(func() {
		runRoundInParallel(e, func(i int) (err error) {
			c.sent[i] = time.Now()
			ids[i], err = emit(i)
			if err == nil && i >= roundMessages-producers {
				_, err = rt.Await(e.ctx, ids[i])
			}
			return err
		})
		end = time.Now()
	})
	// Reading the outcomes is not timed, but a message that finishes late extends the round.
	runRoundInParallel(e, func(i int) error {
		status, err := rt.Await(e.ctx, ids[i])
		if err != nil {
			return err
		}
		if status.State != runtime.Succeeded {
			return fmt.Errorf("message %d %s: %s", i, status.State, status.ErrorDetail)
		}
		c.processed[i] = status.Finished
		return inputs.check(i, status.Document)
	})
	return c.sample(end, allocations)
}

// peerQueue starts a peer's consumers, which end with e. A message is a document and its
// number in decimal; send returns once the peer has accepted it.
type peerQueue func(e *env, handle func(number string, document []byte)) (send func(number string, document []byte) error)

// emitOn gives a peer its best case: no stored outcome, and a clock that stops in the handler, before the acknowledgement.
func emitOn(start peerQueue, count int) setupFunc {
	return func(e *env) round {
		inputs := generateOrders(e)
		return func() sample {
			// A peer runs for one round, so that its polling does not load Sluice's.
			peer := &env{ctx: e.ctx, server: e.server}
			defer peer.close()
			c, handled := newCycle(count), make(chan error, 2*count)
			send := start(peer, func(number string, document []byte) {
				i, err := strconv.Atoi(number)
				if err == nil {
					c.processed[i], err = time.Now(), inputs.check(i, document)
				}
				handled <- err
			})
			allocations := countAllocations(func() {
				runOnProducers(e, count, func(i int) error {
					c.sent[i] = time.Now()
					return send(strconv.Itoa(i), inputs.at(i))
				})
				for range count {
					select {
					case err := <-handled:
						e.check(err)
					case <-e.ctx.Done():
						e.check(e.ctx.Err())
					}
				}
			})
			if lost := slices.IndexFunc(c.processed, time.Time.IsZero); lost >= 0 {
				e.Fatalf("the peer never handled message %d", lost)
			}
			return c.sample(time.Time{}, allocations)
		}
	}
}
