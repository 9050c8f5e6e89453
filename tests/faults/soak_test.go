//go:build linux

package faults

import (
	"flag"
	"slices"
	"testing"

	"github.com/prometheus/procfs"

	"github.com/sluice/sluice/tests/harness"
)

var soak = flag.Float64("soak", 0, "run the soak at this share of a million messages and 200 faults on each store")

const (
	// fullLogMessageCount is the trial size at which the busy channels' success logs reach their limit halfway through.
	fullLogMessageCount = 700_000
	// growthPercent leaves room for noise, and for what is kept for a day: idempotency keys and the quiet channels' logs.
	growthPercent = 15
)

func TestSoak(t *testing.T) {
	if *soak <= 0 {
		t.Skip("it takes minutes: run `make soak`, or pass -soak=1")
	}
	minimum := trialSize{messages: int(*soak * 1_000_000), faults: max(int(*soak*200), 12)}
	cache := t.TempDir()
	for _, kind := range storeKinds {
		t.Run(kind.name, func(t *testing.T) {
			samples := runTrial(startFleet(t, kind, cache), minimum)
			for _, g := range gauges {
				before, after, flat := g.trend(samples)
				t.Logf("%s: %d in the third quarter, %d in the last", g.name, before/g.unit, after/g.unit)
				if !flat && minimum.messages >= fullLogMessageCount {
					t.Errorf("%s grew from %d to %d, expected at most %d%%", g.name, before/g.unit, after/g.unit, growthPercent)
				}
			}
			if minimum.messages < fullLogMessageCount {
				t.Log("growth is not checked at this size, since the success logs are still filling")
			}
		})
	}
}

// sample is the first node's resources, and the store's bytes.
type sample struct{ resident, descriptors, stored int64 }

func (f *fleet) sample() sample {
	process, err := procfs.NewProc(f.nodes[0].PID())
	harness.RequireNoError(f.t, err)
	stat, err := process.Stat()
	harness.RequireNoError(f.t, err)
	descriptors, err := process.FileDescriptorsLen()
	harness.RequireNoError(f.t, err)
	return sample{int64(stat.ResidentMemory()), int64(descriptors), f.store.bytes(f)}
}

type gauge struct {
	name string
	// slack is an absolute increase that is always allowed, such as that of idle connections.
	unit, slack int64
	read        func(sample) int64
}

var gauges = []gauge{
	{"resident MiB", 1 << 20, 0, func(s sample) int64 { return s.resident }},
	{"descriptors", 1, 24, func(s sample) int64 { return s.descriptors }},
	{"store MiB", 1 << 20, 0, func(s sample) int64 { return s.stored }},
}

// trend compares the medians of the last two quarters.
func (g gauge) trend(samples []sample) (before, after int64, flat bool) {
	half := samples[len(samples)/2:]
	before, after = g.median(half[:len(half)/2]), g.median(half[len(half)/2:])
	return before, after, after-before <= max(before*growthPercent/100, g.slack)
}

func (g gauge) median(samples []sample) int64 {
	values := make([]int64, len(samples))
	for i, s := range samples {
		values[i] = g.read(s)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

func TestTrendDetectsSteadyLeak(t *testing.T) {
	var leaking, stable []sample
	for i := range int64(200) {
		leaking = append(leaking, sample{100 + i, 100 + i, 100 + i})
		warm := 100 + min(i, 80) + i%7
		stable = append(stable, sample{warm, warm, warm})
	}
	for _, g := range gauges {
		if _, _, flat := g.trend(leaking); flat {
			t.Errorf("%s: a steady leak was not detected", g.name)
		}
		if _, _, flat := g.trend(stable); !flat {
			t.Errorf("%s: warm-up and noise were reported as a leak", g.name)
		}
	}
}
