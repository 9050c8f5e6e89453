package main

import (
	"fmt"

	"github.com/sluice/sluice/runtime"
)

// The same unmodified Extism plug-in runs on both sides.
func init() {
	for _, w := range []workload{echo, transform} {
		for _, size := range []struct {
			name   string
			inputs func(*env) documents
		}{{"1KB", generateOrders}, {"1MB", generateLargeOrders}} {
			w.inputs = size.inputs
			register(scenario{
				name: "plugin/" + w.name + "/" + size.name, subject: w.asPlugin,
				peer: "Extism, reused instance", baseline: w.onOnePlugin, target: 3,
			})
		}
	}
}

func (w workload) asPlugin(e *env) round {
	return w.measureDeployment(e, runtime.Channel{Name: w.name, Module: e.buildGuest("extism"), Entry: w.name})
}

// measureDeployment fails on a warning, such as one for unused samples, since it would measure another configuration.
func (w workload) measureDeployment(e *env, channel runtime.Channel) round {
	rt := e.openRuntime(onDisk)
	info, err := rt.Deploy(e.ctx, channel)
	e.check(err)
	if len(info.Warnings) > 0 {
		e.check(fmt.Errorf("the deployment has warnings: %q", info.Warnings))
	}
	return w.measureCalls(e, rt)
}
