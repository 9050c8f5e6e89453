package main

import (
	"runtime"
	"strings"
	"time"
)

// scenario is one piece of work, done by Sluice and by a peer.
type scenario struct {
	// name is "group/case", which -only matches.
	name    string
	subject setupFunc
	// peer describes baseline. Both are optional.
	peer     string
	baseline setupFunc
	// target is the minimum ratio of subject's rate to baseline's, or 0 for none.
	target float64
	// byLatency uses the ratio of baseline's median latency to subject's instead.
	byLatency bool
	// series, if set, names the scenarios that differ only in size, which are registered smallest first.
	series string
	size   int
}

// setupFunc sets up one side of a comparison, and returns the function that runs a round of it.
type setupFunc func(*env) round

// round runs some operations, checks their outputs, and returns their timings.
type round func() sample

type sample struct {
	elapsed     time.Duration
	latencies   []time.Duration // one for each operation
	allocations uint64
	// peakBytes is filled in by measure.
	peakBytes float64
}

var scenarios []scenario

// register adds a scenario, from a group's init.
func register(s scenario) { scenarios = append(scenarios, s) }

// getGroup is the name's first part. A group's scenarios run together, and may share set-up.
func (s scenario) getGroup() string {
	group, _, _ := strings.Cut(s.name, "/")
	return group
}

// measure alternates the sides, so that a change in the machine's load falls on both.
func (s scenario) measure(common *env, rounds int) (subject, baseline []sample, err error) {
	if s.baseline == nil {
		rounds = max(rounds/3, 1)
	}
	err = withEnv(common.ctx, func(e *env) {
		e.common = common
		sides := []round{s.subject(e)}
		if s.baseline != nil {
			sides = append(sides, s.baseline(e))
		}
		var samples [2][]sample
		var peaks [2]float64
		// Measuring memory first returns free pages to the OS, which would slow a timed round.
		for c, run := range sides {
			peaks[c] = e.measurePeakGrowth(func() { run() })
		}
		for range rounds {
			for c, run := range sides {
				runtime.GC() // Excludes the other side's garbage from this round.
				measured := run()
				measured.peakBytes = peaks[c]
				samples[c] = append(samples[c], measured)
			}
		}
		subject, baseline = samples[0], samples[1]
	})
	return subject, baseline, err
}

const serialRoundDuration = 300 * time.Millisecond

// newSerialRound makes a round of one operation after another. Only operation is
// timed; check gets its index and its result.
func (e *env) newSerialRound[T any](operation func(i int) (T, error), check func(i int, result T) error) round {
	return func() (s sample) {
		s.allocations = countAllocations(func() {
			for i := 0; s.elapsed < serialRoundDuration; i++ {
				start := time.Now()
				result, err := operation(i)
				elapsed := time.Since(start)
				e.check(err)
				e.check(check(i, result))
				s.elapsed, s.latencies = s.elapsed+elapsed, append(s.latencies, elapsed)
			}
		})
		return s
	}
}

// countAllocations counts the allocations of the whole process while work runs.
func countAllocations(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.Mallocs - before.Mallocs
}
