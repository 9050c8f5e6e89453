package main

import (
	"slices"
	"time"

	"github.com/sluice/sluice/runtime"
)

// backlog is set by a flag.
var backlog = 1_000_000

const (
	// shortBacklog keeps a channel busy for a round.
	shortBacklog  = 10_000
	fillBatchSize = 1000
	pausedChannel = "paused"
)

// backlogKind describes the messages that make up a backlog.
type backlogKind struct {
	name, channel string
	options       runtime.EmitOptions
}

func init() {
	low := backlogKind{"low", probeChannel, runtime.EmitOptions{Priority: new(0)}}
	kinds := []backlogKind{{"delayed", probeChannel, runtime.EmitOptions{Delay: 24 * time.Hour}}, {name: "paused", channel: pausedChannel}, low}
	for _, store := range stores {
		newScenario := func(l backlogKind, name string, measure func(probe) sample, peer string, baselineDepth int) scenario {
			return scenario{
				name: "backlog/" + l.name + "/" + name + "/" + store.name, peer: peer, target: 0.8,
				subject:  func(e *env) round { return l.measureAtDepth(newProbe(e, store.open), backlog, measure) },
				baseline: func(e *env) round { return l.measureAtDepth(newProbe(e, store.open), baselineDepth, measure) },
			}
		}
		byLatency := func(s scenario) scenario {
			s.byLatency, s.target = true, 0.834
			return s
		}
		for _, l := range kinds {
			register(newScenario(l, "emit", probe.measureEmitRate, "Sluice, empty store", 0))
			register(byLatency(newScenario(l, "pickup", probe.measurePickupTime, "Sluice, empty store", 0)))
		}
		register(byLatency(newScenario(low, "pickup-busy", probe.measurePickupTime, "Sluice, short backlog", shortBacklog)))
	}
}

// measureAtDepth measures with depth messages queued. Between rounds the channel
// is paused, so that it does not load the baseline, and is refilled.
func (l backlogKind) measureAtDepth(p probe, depth int, measure func(probe) sample) round {
	channels := p.rt.Channels()
	check := func(_ runtime.ChannelInfo, err error) { p.check(err) }
	for _, name := range []string{probeChannel, pausedChannel} {
		check(channels.Put(p.ctx, name, runtime.Settings{Processor: probeChannel, MaxDepth: int64(backlog) + 1_000_000}))
		check(channels.Pause(p.ctx, name))
	}
	return func() sample {
		l.fill(p, depth)
		check(channels.Resume(p.ctx, probeChannel))
		s := measure(p)
		check(channels.Pause(p.ctx, probeChannel))
		return s
	}
}

func (l backlogKind) fill(p probe, depth int) {
	counts, err := p.rt.Outcomes().Count(p.ctx, l.channel)
	p.check(err)
	emissions := slices.Repeat([]runtime.Emission{{Channel: l.channel, Message: runtime.Message{Document: filler}, Options: l.options}}, fillBatchSize)
	for missing := depth - int(counts[runtime.QueueWork]); missing > 0; missing -= fillBatchSize {
		_, err := p.rt.EmitAll(p.ctx, emissions[:min(missing, fillBatchSize)], "")
		p.check(err)
	}
}

// measureEmitRate times messages until they are accepted, then checks that each arrives.
func (p probe) measureEmitRate() sample {
	s := sample{latencies: make([]time.Duration, roundMessages)}
	s.allocations = countAllocations(func() {
		start := time.Now()
		runRoundInParallel(p.env, func(i int) error {
			sent := time.Now()
			err := p.emit(p.inputs.at(0))
			s.latencies[i] = time.Since(sent)
			return err
		})
		s.elapsed = time.Since(start)
	})
	for range roundMessages {
		p.check(p.inputs.check(0, p.next().document))
	}
	return s
}

func (p probe) measurePickupTime() sample {
	return p.measurePickups(100, func() time.Duration { return 2 * time.Millisecond }, p.emit)
}
