package main

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/sluice/sluice/runtime"
)

const (
	scaleChannelCount = 10_000
	scaleTenantCount  = 2000
	longPollCount     = 5000
	// constantCostTarget allows for noise, and for the deeper trees of a larger store.
	constantCostTarget = 0.67
	maxIdleCoreShare   = 0.02
)

var externalSettings = runtime.Settings{Processor: "external"}

func init() {
	register(scenario{
		name: "scale/create-channel", subject: measureCreation(scaleChannelCount, createChannel),
		peer: "Sluice, few channels", baseline: measureCreation(0, createChannel), target: constantCostTarget, byLatency: true,
	})
	register(scenario{
		name: "scale/create-tenant", subject: measureCreation(scaleTenantCount, createTenant),
		peer: "Sluice, few tenants", baseline: measureCreation(0, createTenant), target: constantCostTarget, byLatency: true,
	})
	register(scenario{name: "scale/idle-tenants", subject: measureIdleTenants})
	register(scenario{name: "scale/long-polls", subject: measureLongPolls})
	register(scenario{name: "scale/force-delete", subject: measureForceDelete})
}

func createChannel(e *env, rt *runtime.Runtime, index int) {
	_, err := rt.Channels().Put(e.ctx, fmt.Sprint("channel-", index), externalSettings)
	e.check(err)
}

func createTenant(e *env, rt *runtime.Runtime, index int) {
	_, err := rt.Tenants().Put(e.ctx, fmt.Sprint("tenant-", index), runtime.Caps{})
	e.check(err)
}

// timeCalls times count calls of operation, one after another.
func timeCalls(count int, operation func()) (s sample) {
	s.allocations = countAllocations(func() {
		for range count {
			start := time.Now()
			operation()
			s.latencies = append(s.latencies, time.Since(start))
			s.elapsed += time.Since(start)
		}
	})
	return s
}

// measureCreation times create on Redis, after calling it existingCount times.
func measureCreation(existingCount int, create func(*env, *runtime.Runtime, int)) setupFunc {
	return func(e *env) round {
		rt, index := e.openRuntime(onOwnRedis), 0
		createNext := func() {
			create(e, rt, index)
			index++
		}
		timeCalls(existingCount, createNext)
		return func() sample { return timeCalls(10, createNext) }
	}
}

// printIdleCPU prints the share of a core that this process uses while it has nothing to do.
func printIdleCPU(e *env, name, description string) {
	const warmUp, window = 5 * time.Second, 20 * time.Second
	getCPUSeconds := func() float64 {
		self, err := procfs.Self()
		e.check(err)
		stat, err := self.Stat()
		e.check(err)
		return stat.CPUTime()
	}
	time.Sleep(warmUp)
	before := getCPUSeconds()
	time.Sleep(window)
	coreShare := (getCPUSeconds() - before) / window.Seconds()
	printFigure(name, fmt.Sprintf("%s: %.2f%% of a core", description, 100*coreShare), "under 2%", coreShare < maxIdleCoreShare)
}

func measureIdleTenants(e *env) round {
	rt := e.openRuntime(onOwnRedis, "echo")
	for i := range scaleTenantCount {
		createTenant(e, rt, i)
		createChannel(e, rt.Tenant(fmt.Sprint("tenant-", i)), 0)
	}
	printIdleCPU(e, "scale/idle-tenants/cpu", fmt.Sprintf("%d idle tenants with a channel each, on Redis", scaleTenantCount))
	return echo.measureCalls(e, rt)
}

func measureLongPolls(e *env) round {
	rt := e.openRuntime(onOwnRedis, "echo")
	createChannel(e, rt, 0)
	ctx, cancel := context.WithCancel(e.ctx)
	var waiters sync.WaitGroup
	e.Cleanup(func() {
		cancel()
		waiters.Wait()
	})
	for range longPollCount {
		id, err := rt.Emit(ctx, "channel-0", runtime.Message{})
		e.check(err)
		waiters.Go(func() { _, _ = rt.Await(ctx, id) }) // No worker comes, so it ends with ctx.
	}
	printIdleCPU(e, "scale/long-polls/cpu", fmt.Sprintf("%d callers that await an outcome, on Redis", longPollCount))
	return echo.measureCalls(e, rt)
}

// measureForceDelete prints how long deleting a deep channel takes, and then times other changes during its purge.
func measureForceDelete(e *env) round {
	rt := e.openRuntime(onOwnRedis)
	createChannel(e, rt, 0)
	batch := make([]runtime.Emission, 1000)
	for i := range batch {
		batch[i].Channel = "channel-0"
	}
	for range backlog / len(batch) {
		_, err := rt.EmitAll(e.ctx, batch, "")
		e.check(err)
	}
	elapsed := timeCalls(1, func() { e.check(rt.Channels().Delete(e.ctx, "channel-0", true)) }).elapsed
	printFigure("scale/force-delete/return", fmt.Sprintf("deleting a channel with %d messages returns after %s", backlog, elapsed.Round(time.Millisecond)), "under 1 s", elapsed < time.Second)
	time.Sleep(2 * time.Second) // A worker starts the purge after one second.
	index := 0
	return func() sample {
		return timeCalls(10, func() {
			index++
			createChannel(e, rt, index)
		})
	}
}
