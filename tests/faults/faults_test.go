//go:build linux

// Package faults runs real servers under a mixed load and random faults, and
// verifies the results with package checker.
package faults

import (
	"cmp"
	"context"
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice/sluice/tests/faults/checker"
	"github.com/sluice/sluice/tests/harness"
)

var seed = flag.Uint64("seed", 0, "the seed that chooses the load and the faults (default: a new one)")

func TestMain(m *testing.M) { harness.Main(m) }

// trialSize is the minimum size of a trial. messages counts those that clients send and those that they cause.
type trialSize struct{ messages, faults int }

func TestGuaranteesHoldUnderFaults(t *testing.T) {
	cache := t.TempDir()
	for _, kind := range []storeKind{disk, standalone} {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			runTrial(startFleet(t, kind, cache), trialSize{messages: 6_000, faults: 12})
		})
	}
}

func chooseSeed(t *testing.T) uint64 {
	trialSeed := cmp.Or(*seed, rand.Uint64())
	t.Logf("-seed=%d repeats these choices, though not their timing", trialSeed)
	return trialSeed
}

// runTrial returns the resource samples taken before each fault.
func runTrial(f *fleet, minimum trialSize) []sample {
	t, trialSeed := f.t, chooseSeed(f.t)
	ctx, stop := context.WithCancelCause(t.Context())
	l := &loadGenerator{clients: f.newClients(), modules: f.modules, seed: trialSeed, ordersPerFault: minimum.messages/minimum.faults/outcomesPerOrder + 1, ctx: ctx, fail: stop}
	defer l.collectors.Wait()
	defer l.senders.Wait()
	defer stop(nil)
	started := time.Now()
	l.start()

	// Each fault waits for progress since the previous one, so that the system has recovered and is under load.
	injector := newInjector(f, rand.New(rand.NewPCG(trialSeed, 0)))
	var samples []sample
	for round := 1; round <= minimum.faults; round++ {
		goal := max(round*l.ordersPerFault, l.countFinishedOrders()+l.ordersPerFault/4)
		l.allowed.Store(int64(goal + maxOrdersInFlight))
		l.waitFor(t, "progress", func() bool { return l.countFinishedOrders() >= goal })
		samples = append(samples, f.sample())
		l.startMixedLoad(round)
		// The first node is not killed in the second half, so that a leak can accumulate.
		injector.injectNext(round > minimum.faults*2/5)
	}
	history := l.finish(t)
	elapsed := time.Since(started)

	violations := l.checkHistory(t, history)
	for _, violation := range violations[:min(len(violations), 20)] {
		t.Errorf("%s: %s", violation.Kind, violation.Detail)
	}
	resultCounts := map[checker.ResultKind]int{}
	for _, outcome := range history.Outcomes {
		resultCounts[outcome.ResultKind]++
	}
	t.Logf("%d messages (%d from clients) and %d faults in %s: %d violations", len(history.Outcomes), len(history.Accepted), minimum.faults, elapsed.Round(time.Second), len(violations))
	t.Logf("%d failed as planned and %d after three crashes; %d sends were repeated", resultCounts[checker.PlannedFailure], resultCounts[checker.Crashed], l.retryCount.Load())
	t.Logf("faults: %v", injector.counts)
	// The checker allows each such failure, so it would pass a node that failed every message.
	if resultCounts[checker.Crashed] > len(history.Outcomes)/100 {
		t.Errorf("got %d failures after three crashes in %d messages, expected at most 1%%", resultCounts[checker.Crashed], len(history.Outcomes))
	}
	if len(history.Outcomes) < minimum.messages {
		t.Errorf("got %d messages, expected at least %d", len(history.Outcomes), minimum.messages)
	}
	return samples
}
