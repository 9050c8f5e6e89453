package main

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/overload"
)

const maxProbeLatency = time.Second

func init() {
	for _, load := range overload.Loads {
		register(scenario{name: "overload/" + load.Name, subject: func(e *env) round { return measureOverload(e, load) }})
	}
}

// measureOverload sends load at full size to a process, and prints its peak resident size and the slowest call of
// another tenant to the Go echo guest. Its rounds then time that tenant's calls once the load has ended.
func measureOverload(e *env, load overload.Load) round {
	cli := newCommandLine(e, "")
	var process *env
	var url string
	e.Cleanup(func() { process.close() })
	node := overload.Node{Token: benchToken, Restart: func(memory runtime.Size) (_ string, pid int) {
		process.close()
		process = &env{ctx: e.ctx}
		url, pid = cli.startServer(process, "--memory", memory.String())
		return url, pid
	}}
	result, err := node.Measure(e.ctx, load, load.Count, e.buildGuest("echo"))
	e.check(err)
	name := "overload/" + load.Name
	printFigure(name+"/memory", fmt.Sprintf("%d requests, %d served and %d rejected with 429; peak resident %d MiB with --memory %s",
		load.Count, result.ServedCount, result.RejectedCount, result.PeakResident/runtime.MiB, load.Memory),
		"under "+load.MemoryCap().String(), result.PeakResident <= load.MemoryCap())
	printFigure(name+"/latency", fmt.Sprintf("the other tenant's slowest call took %s", roundToThreeDigits(result.SlowestProbe)),
		"under "+maxProbeLatency.String(), result.SlowestProbe < maxProbeLatency)
	caller, inputs := e.newClient(url).Tenant(overload.OtherTenant), generateOrders(e)
	return e.newSerialRound(func(i int) (runtime.Result, error) {
		return caller.Call(e.ctx, "echo", runtime.Message{Document: inputs.at(i)})
	}, func(i int, result runtime.Result) error { return inputs.check(i, result.Document) })
}
