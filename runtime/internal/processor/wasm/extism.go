package wasm

import (
	"bytes"
	"io"
	"maps"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// extismLogLevelDebug is the lowest Extism log level that a plug-in is asked to send.
const extismLogLevelDebug = 1

type blockRange struct{ offset, length uint64 }

// pluginState is the per-message state of an Extism plug-in.
type pluginState struct {
	inputRange, outputRange blockRange
	errorBlock              uint64
	vars                    map[string][]byte
	varBytes                int
	// httpHead is the status and headers of the last HTTP response.
	httpHead string
}

// newExtismImports returns Extism's imports, except the loads and stores, which the kernel (rewrite.BuildKernel) implements.
func newExtismImports() importSet {
	newGetter := func(get func(*instance) uint64) hostFunction {
		return hostFunction{i64Signature(0, 1), func(inst *instance, stack []uint64) { stack[0] = get(inst) }}
	}
	getLength := hostFunction{i64Signature(1, 1), func(inst *instance, stack []uint64) { stack[0] = inst.heap.getLength(stack[0]) }}
	return importSet{
		"alloc":         {i64Signature(1, 1), extismAlloc},
		"free":          {i64Signature(1, 0), func(inst *instance, stack []uint64) { inst.heap.free(stack[0]) }},
		"length":        getLength,
		"length_unsafe": getLength,
		"reset":         {i64Signature(0, 0), extismReset},
		"memory_bytes":  newGetter(func(inst *instance) uint64 { return inst.heap.top }),

		"input_set":     {i64Signature(2, 0), func(inst *instance, stack []uint64) { inst.setInput(inst.checkBlockRange(stack[0], stack[1])) }},
		"input_offset":  newGetter(func(inst *instance) uint64 { return inst.requireInput().offset }),
		"input_length":  newGetter(func(inst *instance) uint64 { return inst.requireInput().length }),
		"output_set":    {i64Signature(2, 0), func(inst *instance, stack []uint64) { inst.outputRange = inst.checkBlockRange(stack[0], stack[1]) }},
		"output_offset": newGetter(func(inst *instance) uint64 { return inst.outputRange.offset }),
		"output_length": newGetter(func(inst *instance) uint64 { return inst.outputRange.length }),
		"error_set":     {i64Signature(1, 0), extismErrorSet},
		"error_get":     newGetter(func(inst *instance) uint64 { return inst.errorBlock }),

		"config_get":       {i64Signature(1, 1), extismConfigGet},
		"var_get":          {i64Signature(1, 1), extismVarGet},
		"var_set":          {i64Signature(2, 0), extismVarSet},
		"http_request":     {i64Signature(2, 1), extismHTTPRequest},
		"http_status_code": {i32Signature(0, 1), extismHTTPStatus},
		"http_headers":     newGetter(extismHTTPHeaders),

		"get_log_level": {i32Signature(0, 1), func(_ *instance, stack []uint64) { stack[0] = extismLogLevelDebug }},
		"log_trace":     newExtismLogger(abi.LevelDebug),
		"log_debug":     newExtismLogger(abi.LevelDebug),
		"log_info":      newExtismLogger(abi.LevelInfo),
		"log_warn":      newExtismLogger(abi.LevelWarn),
		"log_error":     newExtismLogger(abi.LevelError),
	}
}

// requireInput returns the location of the input, and traps if there is no message.
func (inst *instance) requireInput() blockRange {
	inst.requireTask()
	return inst.inputRange
}

// checkBlockRange returns the range, and traps if it is outside the heap.
func (inst *instance) checkBlockRange(offset, length uint64) blockRange {
	inst.heap.slice(offset, length)
	return blockRange{offset, length}
}

func (inst *instance) setInput(input blockRange) {
	inst.inputRange = input
	inst.heap.inputGlobal.Set(input.offset)
}

func extismAlloc(inst *instance, stack []uint64) {
	offset, err := inst.heap.alloc(stack[0])
	inst.abortOnError(err)
	stack[0] = offset
}

func extismReset(inst *instance, _ []uint64) {
	inst.chargeWork(int(inst.heap.top))
	inst.heap.clear()
	inst.inputRange, inst.outputRange, inst.errorBlock, inst.errorText = blockRange{}, blockRange{}, 0, ""
}

func extismErrorSet(inst *instance, stack []uint64) {
	inst.errorBlock = stack[0]
	inst.setErrorText(inst.heap.read(stack[0]))
}

func newExtismLogger(level abi.Level) hostFunction {
	return hostFunction{i64Signature(1, 0), func(inst *instance, stack []uint64) {
		inst.logInChunks(level, inst.heap.read(stack[0]))
		inst.heap.free(stack[0])
	}}
}

// runPlugin calls an Extism plug-in with the document as input, and stores its output and its return.* vars in the task.
func (inst *instance) runPlugin() (abi.Verdict, error) {
	if err := inst.loadInput(); err != nil {
		return 0, err
	}
	if inst.pool.initNeedsMessage {
		if err := inst.callInitializers(); err != nil {
			return 0, err
		}
	}
	status, err := inst.callEntry()
	if err != nil {
		return 0, err
	}
	if err := inst.exportReturnVars(); err != nil {
		return 0, err
	}
	if status != 0 || inst.errorText != "" {
		return inst.failWithStatus(status), nil
	}
	output := inst.outputRange
	if err := inst.task.CheckDocumentSize(int(output.length)); err != nil {
		return 0, err
	}
	return abi.Succeeded, inst.setOutput(bytes.Clone(inst.heap.data[output.offset:][:output.length]))
}

// loadInput empties the heap and copies the task's document into its first block.
func (inst *instance) loadInput() error {
	inst.heap.clear()
	body := inst.task.Body
	length := uint64(body.Size())
	offset, err := inst.heap.alloc(length)
	if err != nil {
		return err
	}
	inst.setInput(blockRange{offset, length})
	buffer := inst.heap.data[offset:][:length]
	if body.Stored == nil {
		copy(buffer, body.Bytes)
		return nil
	}
	inst.memory.Unwatch()
	_, err = io.ReadFull(body.NewReader(), buffer)
	return inst.task.Abort(err)
}

// exportReturnVars copies the plug-in's return.* vars to the task's registers.
func (inst *instance) exportReturnVars() error {
	if len(inst.vars) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(inst.vars)) {
		if abi.Namespace(name) != abi.NamespaceReturn {
			continue
		}
		if err := inst.task.SetRegister(name, string(inst.vars[name])); err != nil {
			return err
		}
	}
	return nil
}

// The exports, besides _initialize, with which Extism's PDKs initialise their runtimes.
const (
	exportConstructors = "__wasm_call_ctors"
	exportHaskell      = "hs_init"
)

// listInitializers returns the exports to call, in order, before the first message.
func (p *pool) listInitializers() []string {
	names := []string{rewrite.ExportStart}
	hasExport := func(name string, expected rewrite.Signature) bool {
		signature, ok := p.code.LookupExport(name)
		return ok && signature.Equal(expected)
	}
	switch {
	case p.entryExport == exportCommand: // _start initialises the runtime itself
	case p.code.kind != KindExtism:
		names = append(names, abi.ExportInitialize)
	case hasExport(exportHaskell, i32Signature(2, 0)):
		names = append(names, abi.ExportInitialize, exportHaskell)
	case hasExport(abi.ExportInitialize, i32Signature(0, 0)):
		names = append(names, abi.ExportInitialize)
	case hasExport(exportConstructors, i32Signature(0, 0)):
		names = append(names, exportConstructors)
	}
	return names
}
