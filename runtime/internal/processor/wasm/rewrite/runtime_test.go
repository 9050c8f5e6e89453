package rewrite

import (
	"context"
	"errors"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sluice/sluice/internal/guestbuild"
)

var (
	errStopped  = errors.New("stopped")
	errOverflow = errors.New("call depth exceeded")
)

// testRuntime provides the injected imports. It stops the guest when yieldCount reaches stopAtYield.
type testRuntime struct {
	wazero.Runtime
	yieldCount, stopAtYield int
}

func newCompilerRuntime(t testing.TB) *testRuntime {
	t.Helper()
	return newTestRuntime(t, wazero.NewRuntimeConfig())
}

// newInterpreterRuntime returns a reference implementation, which also loads a large module much faster than the compiler.
func newInterpreterRuntime(t testing.TB) *testRuntime {
	t.Helper()
	return newTestRuntime(t, wazero.NewRuntimeConfigInterpreter())
}

func newTestRuntime(t testing.TB, config wazero.RuntimeConfig) *testRuntime {
	t.Helper()
	h := &testRuntime{Runtime: wazero.NewRuntimeWithConfig(t.Context(), config)}
	t.Cleanup(func() { _ = h.Close(context.Background()) })
	wasi_snapshot_preview1.MustInstantiate(t.Context(), h)
	yield := api.GoFunc(func(context.Context, []uint64) {
		h.yieldCount++
		if h.yieldCount == h.stopAtYield {
			panic(errStopped)
		}
	})
	overflow := api.GoFunc(func(context.Context, []uint64) { panic(errOverflow) })
	_, err := h.NewHostModuleBuilder(ImportModule).
		NewFunctionBuilder().WithGoFunction(yield, nil, nil).Export(ImportYield).
		NewFunctionBuilder().WithGoFunction(overflow, nil, nil).Export(ImportOverflow).
		Instantiate(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return h
}

func (h *testRuntime) instantiateBinary(t testing.TB, wasm []byte) api.Module {
	t.Helper()
	instance, err := h.InstantiateWithConfig(t.Context(), wasm, wazero.NewModuleConfig().WithName("").WithStartFunctions("_initialize"))
	if err != nil {
		t.Fatal(err)
	}
	return instance
}

func (h *testRuntime) instantiateRewritten(t testing.TB, text string) api.Module {
	t.Helper()
	return h.instantiateBinary(t, mustRewrite(t, guestbuild.AssembleWAT(t, text)).Binary)
}

func mustRewrite(t testing.TB, wasm []byte) *Module {
	t.Helper()
	m, err := Rewrite(wasm, DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func callExport(t testing.TB, instance api.Module, name string, args ...uint64) []uint64 {
	t.Helper()
	results, err := instance.ExportedFunction(name).Call(t.Context(), args...)
	if err != nil {
		t.Fatal(err)
	}
	return results
}
