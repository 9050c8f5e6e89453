package main

import (
	"encoding/json"
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"slices"

	extism "github.com/extism/go-sdk"

	"github.com/sluice/sluice/internal/gobuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/tasks"
	"github.com/sluice/sluice/tests/bench/guests/work"
)

// The guests here have no code that fills a cache. Extism gets the same source from a plain go build.
func init() {
	const peer = "Extism, reused instance"
	register(scenario{name: "target/untuned/go", subject: transform.asProject("untuned"), peer: peer, baseline: transform.onOnePlugin, target: 4})
	register(scenario{name: "target/untuned/plugin-warmup", subject: transform.asPluginWithWarmup, peer: peer, baseline: transform.onOnePlugin, target: 3.5})
	for _, name := range slices.Sorted(maps.Keys(tasks.ByName)) {
		w := workload{name, tasks.ByName[name], generateOrders}
		if name == "xml" {
			w.inputs = generateXMLOrders
		}
		register(scenario{name: "users/" + name, subject: w.asProject("users"), peer: peer, baseline: func(e *env) round {
			return w.measurePluginCalls(e, e.getShared("compiled users-extism", func(e *env) *extism.CompiledPlugin { return compileNamedPlugin(e, "users-extism") }))
		}})
	}
}

// asProject runs the directory of this name under guests/, built as sluice build builds it.
func (w workload) asProject(name string) setupFunc {
	return func(e *env) round {
		module := e.getShared("projects/"+name, func(e *env) []byte {
			output := filepath.Join(e.TempDir(), "guest.wasm")
			e.check(gobuild.Build(e.ctx, gobuild.Options{Directory: "guests/" + name, Output: output, Diagnostics: os.Stderr}))
			module, err := os.ReadFile(output)
			e.check(err)
			return module
		})
		return w.measureDeployment(e, runtime.Channel{Name: w.name, Module: module})
	}
}

// asPluginWithWarmup uses a sample that is not among the measured inputs.
func (w workload) asPluginWithWarmup(e *env) round {
	sample, err := json.Marshal(work.Order{ID: "sample", Customer: "sample", Items: slices.Repeat([]work.Item{{SKU: "sample", Quantity: 1, Cents: 100}}, 20)})
	e.check(err)
	return w.measureDeployment(e, runtime.Channel{Name: w.name, Module: e.buildGuest("extism"), Entry: w.name, Warmup: runtime.Warmup{{Document: sample}}})
}

func generateXMLOrders(e *env) (converted documents) {
	for _, document := range generateOrders(e) {
		var order work.Order
		e.check(json.Unmarshal(document, &order))
		encoded, err := xml.Marshal(order)
		e.check(err)
		converted = append(converted, encoded)
	}
	return converted
}
