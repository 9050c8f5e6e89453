package main

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

type arrival struct {
	at       time.Time
	document []byte
}

// arrivals times messages from before they are sent until a handler starts on them.
type arrivals struct {
	*env
	inputs documents
	seen   chan arrival
}

func newArrivals(e *env) arrivals {
	return arrivals{e, generateOrders(e), make(chan arrival, roundMessages)}
}

func (a arrivals) recordArrival(document []byte) {
	a.seen <- arrival{time.Now(), bytes.Clone(document)}
}

func (a arrivals) next() (got arrival) {
	select {
	case got = <-a.seen:
	case <-a.ctx.Done():
		a.check(a.ctx.Err())
	}
	return got
}

// measurePickups sends messages one at a time, each after a pause.
func (a arrivals) measurePickups(count int, pause func() time.Duration, send func([]byte) error) (s sample) {
	s.allocations = countAllocations(func() {
		for i := range count {
			time.Sleep(pause())
			start := time.Now()
			a.check(send(a.inputs.at(i)))
			got := a.next()
			a.check(a.inputs.check(i, got.document))
			s.elapsed, s.latencies = s.elapsed+got.at.Sub(start), append(s.latencies, got.at.Sub(start))
		}
	})
	return s
}

const probeChannel = "probe"

// filler is the document of a backlog's messages, each of which runs for a millisecond.
var filler = []byte(`{"filler":true}`)

// probe is a runtime with one channel, a Go function that records arrivals.
type probe struct {
	arrivals
	rt *runtime.Runtime
}

func newProbe(e *env, open func(*env) (queues.Store, error)) probe {
	a := newArrivals(e)
	process := func(_ context.Context, c *guest.Context) error {
		if bytes.Equal(c.Document(), filler) {
			time.Sleep(time.Millisecond)
		} else {
			a.recordArrival(c.Document())
		}
		return nil
	}
	// Some features fail messages on purpose, and each failure is a warning.
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	return probe{a, e.openConfiguredRuntime(runtime.Config{Logger: logger, Functions: map[string]runtime.Function{probeChannel: {Process: process}}}, open)}
}

func (p probe) emit(document []byte) error {
	_, err := p.rt.Emit(p.ctx, probeChannel, runtime.Message{Document: document})
	return err
}
