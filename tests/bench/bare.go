package main

import (
	"bytes"
	"context"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"
)

func init() {
	for _, w := range []workload{echo, transform} {
		w.inputs = generateLargeOrders
		register(scenario{
			name: "target/call/" + w.name + "/1MB", subject: w.onSluice,
			peer: "bare wazero, reused, no timeout", baseline: w.onWazero, target: 0.5,
		})
	}
}

// onWazero copies the document in and the output out, and does nothing else.
func (w workload) onWazero(e *env) round {
	ctx := context.Background()
	engine := wazero.NewRuntime(ctx)
	e.Cleanup(func() { _ = engine.Close(ctx) })
	wasi_snapshot_preview1.MustInstantiate(ctx, engine)
	module, err := engine.InstantiateWithConfig(ctx, e.buildGuest("bare"), wazero.NewModuleConfig().WithStartFunctions("_initialize"))
	e.check(err)
	reserve, process := module.ExportedFunction("reserve"), module.ExportedFunction(w.name)
	return w.newCallRound(e, func(document []byte) ([]byte, error) {
		span, err := reserve.Call(ctx, uint64(len(document)))
		if err != nil {
			return nil, err
		}
		module.Memory().Write(uint32(span[0]>>32), document)
		if span, err = process.Call(ctx); err != nil {
			return nil, err
		}
		output, _ := module.Memory().Read(uint32(span[0]>>32), uint32(span[0]))
		return bytes.Clone(output), nil
	})
}
