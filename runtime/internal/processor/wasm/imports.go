package wasm

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// hostFunction is one import. handler reads the parameters from stack and writes the result to stack[0].
type hostFunction struct {
	signature rewrite.Signature
	handler   func(inst *instance, stack []uint64)
}

// importSet is the functions of one import module, by name.
type importSet map[string]hostFunction

// importSets holds everything that a module can import, by import module name.
var importSets = map[string]importSet{
	abi.Module:           newSluiceImports(),
	wasiModule:           newWASIImports(),
	rewrite.ExtismModule: newExtismImports(),
	extismUserModule:     nil, // any name: see resolveImport
	rewrite.ImportModule: {
		rewrite.ImportYield:     {handler: func(inst *instance, _ []uint64) { inst.yield() }},
		rewrite.ImportOverflow:  {handler: func(inst *instance, _ []uint64) { inst.handleStackOverflow() }},
		rewrite.ImportBadOffset: {i64Signature(1, 0), func(inst *instance, stack []uint64) { inst.trap(newBadOffsetError(stack[0])) }},
	},
}

// resolveImport returns the host function for an import. Its handler is nil if the Extism kernel implements it.
func resolveImport(imported rewrite.Import) (hostFunction, bool) {
	if signature, ok := rewrite.LookupKernelSignature(imported.Module, imported.Name); ok {
		return hostFunction{signature: signature}, true
	}
	if imported.Module == extismUserModule {
		return newUserFunction(imported), true
	}
	if imported.Module == rewrite.ImportModule && scriptCallbacks[imported.Name].handler != nil {
		return scriptCallbacks[imported.Name], true
	}
	function, ok := importSets[imported.Module][imported.Name]
	return function, ok
}

func i32Signature(paramCount, resultCount int) rewrite.Signature {
	return newUniformSignature(rewrite.I32, paramCount, resultCount)
}

func i64Signature(paramCount, resultCount int) rewrite.Signature {
	return newUniformSignature(rewrite.I64, paramCount, resultCount)
}

// newUniformSignature returns a signature whose parameters and results all have valueType.
func newUniformSignature(valueType rewrite.ValueType, paramCount, resultCount int) rewrite.Signature {
	types := []rewrite.ValueType{valueType}
	return rewrite.Signature{Params: slices.Repeat(types, paramCount), Results: slices.Repeat(types, resultCount)}
}

// checkImports returns an error if an import is unknown or has the wrong signature.
func checkImports(imports []rewrite.Import) error {
	for _, imported := range imports {
		function, ok := resolveImport(imported)
		name := imported.Module + "." + imported.Name
		switch {
		case !ok:
			return wrapRejected(fmt.Errorf("it imports %.128q, %s", name, explainUnknownImport(imported)))
		case !imported.Signature.Equal(function.signature):
			return wrapRejected(fmt.Errorf("it imports %q with the type %s: declare it as %s", name, imported.Signature, function.signature))
		}
	}
	return nil
}

// linkImports instantiates, in r, the host functions for imports and for the imports that the rewriter adds.
func linkImports(ctx context.Context, r wazero.Runtime, imports []rewrite.Import) error {
	builders := map[string]wazero.HostModuleBuilder{}
	for _, imported := range slices.Concat(imports, []rewrite.Import{
		{Module: rewrite.ImportModule, Name: rewrite.ImportYield},
		{Module: rewrite.ImportModule, Name: rewrite.ImportOverflow},
		{Module: rewrite.ImportModule, Name: rewrite.ImportBadOffset},
	}) {
		function, _ := resolveImport(imported)
		if function.handler == nil {
			continue
		}
		if builders[imported.Module] == nil {
			builders[imported.Module] = r.NewHostModuleBuilder(imported.Module)
		}
		adapter := api.GoFunc(func(ctx context.Context, stack []uint64) {
			inst := ctx.(*callContext).instance
			inst.chargeWork(workPerCall)
			function.handler(inst, stack)
		})
		builders[imported.Module].NewFunctionBuilder().
			WithGoFunction(adapter, convertValueTypes(function.signature.Params), convertValueTypes(function.signature.Results)).Export(imported.Name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}

func convertValueTypes(types []rewrite.ValueType) []api.ValueType {
	converted := make([]api.ValueType, len(types))
	for i, t := range types {
		converted[i] = api.ValueType(t)
	}
	return converted
}

const (
	// Fuel does not cover time spent in imports. That is metered as work, in bytes processed.
	workPerCall  = 1 << 10
	workPerYield = 256 << 10
	// yieldsPerGosched lets other goroutines run about once a millisecond.
	yieldsPerGosched = 16
)

// yield aborts the run if it was interrupted, and periodically lets other goroutines run.
func (inst *instance) yield() {
	inst.workSinceYield = 0
	inst.yieldCount++
	if inst.yieldCount%yieldsPerGosched == 0 {
		inst.memory.Unwatch()
		runtime.Gosched()
	}
	inst.abortOnError(inst.host.CheckInterrupt())
}

// chargeWork records that an import processed byteCount bytes, and yields after every workPerYield.
func (inst *instance) chargeWork(byteCount int) {
	inst.workSinceYield += byteCount
	if inst.workSinceYield > workPerYield {
		inst.yield()
	}
}

// getGuestBuffer returns the memory range that two i32 parameters describe, ignoring their undefined upper halves. The slice is
// valid until the import returns.
func (inst *instance) getGuestBuffer(pointer, length uint64) []byte {
	return inst.sliceMemory(pointer, uint64(uint32(length)))
}

// sliceMemory is getGuestBuffer for a 64-bit length that the host computed. It traps if the range is out of bounds.
func (inst *instance) sliceMemory(pointer, length uint64) []byte {
	memory, start := inst.memory.Bytes(), uint64(uint32(pointer))
	if start+length > uint64(len(memory)) {
		inst.trap(fmt.Errorf("the module passed a pointer outside its memory: %d bytes at %d, in a memory of %d", length, start, len(memory)))
	}
	inst.chargeWork(int(length))
	return memory[start : start+length]
}
