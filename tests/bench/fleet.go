package main

import (
	"fmt"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

const (
	restartChannels = 100
	idleChannels    = 1000
	idleBytesLimit  = 200e6
	idleTime        = 15 * time.Second
)

func init() {
	register(scenario{name: "target/restart", subject: measureRestart, peer: "the first start", baseline: measureFirstStart, target: 10, byLatency: true})
	// The target allows for the noise between two identical runtimes.
	register(scenario{name: "target/idle", subject: measureWithIdleChannels, peer: "Sluice, no other channel", baseline: echo.onSluice, target: 0.95})
}

// deployFleet gives each of count channels a Rust module of its own.
func deployFleet(e *env, rt *runtime.Runtime, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("fleet-", i))
		e.deploy(rt, runtime.Channel{Name: names[i], Module: e.buildUniqueModule(0)})
	}
	return names
}

func (e *env) checkEcho(rt *runtime.Runtime, channel string, document []byte) {
	result, err := rt.Call(e.ctx, channel, runtime.Message{Document: document})
	e.check(err)
	e.check(documents{document}.check(0, result.Document))
}

// measureStart times a runtime from opening its data directory to the Go guest's first result.
func measureStart(e *env, data string, deploy bool) (s sample) {
	document, module := generateOrders(e).at(0), e.buildGuest("echo")
	e.buildGuest("rust-echo") // Building is not part of a start.
	var rt *runtime.Runtime
	defer func() {
		if rt != nil {
			_ = rt.Close(e.ctx)
		}
	}()
	s.allocations = countAllocations(func() {
		start := time.Now()
		store, err := diskqueue.Open(filepath.Join(data, "store"))
		e.check(err)
		rt, err = runtime.Open(e.ctx, runtime.Config{Store: store, CacheDir: filepath.Join(data, "cache")})
		e.check(err)
		if deploy {
			deployFleet(e, rt, restartChannels-1)
			e.deploy(rt, runtime.Channel{Name: "echo", Module: module})
		}
		e.checkEcho(rt, "echo", document)
		s.elapsed = time.Since(start)
	})
	s.latencies = []time.Duration{s.elapsed}
	return s
}

func measureFirstStart(e *env) round {
	return func() sample { return measureStart(e, e.TempDir(), true) }
}

func measureRestart(e *env) round {
	data := e.TempDir()
	measureStart(e, data, true)
	return func() sample { return measureStart(e, data, false) }
}

// measureWithIdleChannels prints the memory that the channels add, just after a call to each and once they are idle.
func measureWithIdleChannels(e *env) round {
	rt, document := e.openRuntime(onDisk, "echo"), generateOrders(e).at(0)
	e.buildGuest("rust-echo")
	resident := func() float64 {
		debug.FreeOSMemory()
		return e.readResidentBytes("VmRSS")
	}
	before := resident()
	names := deployFleet(e, rt, idleChannels)
	for _, name := range names {
		e.checkEcho(rt, name, document)
	}
	busy := resident() - before
	time.Sleep(idleTime)
	resident() // wazero unmaps code from a finalizer, which takes a collection.
	idle := resident() - before
	start := time.Now()
	e.checkEcho(rt, names[0], document)
	printFigure("target/idle/memory", fmt.Sprintf("%d channels: resident %+.0f MB just after a call to each, %+.0f MB %s later; the next call to the longest idle took %s",
		idleChannels, busy/1e6, idle/1e6, idleTime, time.Since(start).Round(10*time.Microsecond)), "under 200 MB", idle < idleBytesLimit)
	return echo.measureCalls(e, rt)
}
