package main

import (
	"fmt"
	"time"

	extism "github.com/extism/go-sdk"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/work"
)

// callTimeout is Sluice's default.
const callTimeout = 30 * time.Second

// workload names a Sluice guest and the matching export of the Extism plug-in.
type workload struct {
	name string
	// native computes the expected output.
	native func([]byte) ([]byte, error)
	inputs func(*env) documents
}

var (
	echo      = workload{"echo", func(b []byte) ([]byte, error) { return b, nil }, generateOrders}
	transform = workload{"transform", work.Transform, generateOrders}
)

func init() {
	for _, c := range []struct {
		workload
		newInstanceTarget, reusedInstanceTarget float64
	}{
		{echo, 500, 15},
		{transform, 20, 4},
		{workload{"spin", func(b []byte) ([]byte, error) { return work.Spin(b), nil }, generateOrders}, 5, 3.5},
	} {
		register(scenario{
			name: "target/call/" + c.name + "/new", subject: c.onSluice,
			peer: "Extism, new instance", baseline: c.onNewPlugins, target: c.newInstanceTarget,
		})
		register(scenario{
			name: "target/call/" + c.name + "/reused", subject: c.onSluice,
			peer: "Extism, reused instance", baseline: c.onOnePlugin, target: c.reusedInstanceTarget,
		})
	}
}

func (w workload) newCallRound(e *env, call func(document []byte) ([]byte, error)) round {
	inputs := w.inputs(e)
	var outputs documents
	for _, input := range inputs {
		output, err := w.native(input)
		e.check(err)
		outputs = append(outputs, output)
	}
	return e.newSerialRound(func(i int) ([]byte, error) { return call(inputs.at(i)) }, outputs.check)
}

func (w workload) onSluice(e *env) round { return w.measureCalls(e, e.openRuntime(onDisk, w.name)) }

func (w workload) measureCalls(e *env, rt *runtime.Runtime) round {
	return w.newCallRound(e, func(document []byte) ([]byte, error) {
		result, err := rt.Call(e.ctx, w.name, runtime.Message{Document: document})
		if err == nil && !result.Succeeded() {
			err = fmt.Errorf("%v: %s", result.Edges, result.ErrorDetail)
		}
		return result.Document, err
	})
}

func (w workload) onNewPlugins(e *env) round {
	compiled := compilePlugin(e)
	return w.newCallRound(e, func(document []byte) ([]byte, error) {
		plugin, err := compiled.Instance(e.ctx, extism.PluginInstanceConfig{})
		if err != nil {
			return nil, err
		}
		defer plugin.Close(e.ctx)
		_, output, err := plugin.Call(w.name, document)
		return output, err
	})
}

func (w workload) onOnePlugin(e *env) round { return w.measurePluginCalls(e, compilePlugin(e)) }

func (w workload) measurePluginCalls(e *env, compiled *extism.CompiledPlugin) round {
	plugin, err := compiled.Instance(e.ctx, extism.PluginInstanceConfig{})
	e.check(err)
	return w.newCallRound(e, func(document []byte) ([]byte, error) {
		_, output, err := plugin.Call(w.name, document)
		return output, err
	})
}

func compilePlugin(e *env) *extism.CompiledPlugin { return compileNamedPlugin(e, "extism") }

// compileNamedPlugin compiles the directory of this name under guests/.
func compileNamedPlugin(e *env, name string) *extism.CompiledPlugin {
	manifest := extism.Manifest{
		Wasm:    []extism.Wasm{extism.WasmData{Data: e.buildGuest(name)}},
		Timeout: uint64(callTimeout.Milliseconds()),
	}
	compiled, err := extism.NewCompiledPlugin(e.ctx, manifest, extism.PluginConfig{EnableWasi: true}, nil)
	e.check(err)
	e.Cleanup(func() { _ = compiled.Close(e.ctx) })
	return compiled
}
