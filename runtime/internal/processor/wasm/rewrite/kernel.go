package rewrite

import "slices"

// An Extism plug-in transfers data one word per import call. A call to the host costs about twenty times as much as a call to
// another module, so those imports are redirected to a generated module, the kernel.
const (
	// ExtismModule is the module name of Extism's imports.
	ExtismModule = "extism:host/env"
	// KernelModule is the name under which a rewritten module imports an instance of [Kernel].
	KernelModule = reservedPrefix + "kernel"
	// ImportBadOffset, of type (i64) -> () in [ImportModule], is called with an out-of-bounds offset. It should panic.
	ImportBadOffset = "bad_offset"

	// KernelTop is an i64 global: the end of the memory that may be read and written. It is never below 8.
	KernelTop = "top"
	// KernelInput is an i64 global: the offset of the input.
	KernelInput = "input"
)

// kernelFunction is a load or store that the kernel exports.
type kernelFunction struct {
	name            string
	op              opcode
	accessBytes     int64
	valueType       ValueType
	isInputRelative bool
}

var kernelFunctions = []kernelFunction{
	{"load_u8", opI32Load8U, 1, I32, false},
	{"load_u64", opI64Load, 8, I64, false},
	{"input_load_u8", opI32Load8U, 1, I32, true},
	{"input_load_u64", opI64Load, 8, I64, true},
	{"store_u8", opI32Store8, 1, I32, false},
	{"store_u64", opI64Store, 8, I64, false},
}

// LookupKernelSignature returns the signature of an import, and whether the kernel implements it.
func LookupKernelSignature(module, name string) (Signature, bool) {
	index := slices.IndexFunc(kernelFunctions, func(function kernelFunction) bool { return function.name == name })
	if module != ExtismModule || index < 0 {
		return Signature{}, false
	}
	return kernelFunctions[index].signature(), true
}

func (function kernelFunction) isStore() bool { return function.op >= opFirstStore }

func (function kernelFunction) signature() Signature {
	if function.isStore() {
		return Signature{Params: []ValueType{I64, function.valueType}}
	}
	return Signature{Params: []ValueType{I64}, Results: []ValueType{function.valueType}}
}

// Indices of the kernel's globals, parameters and imported function.
const (
	kernelTop, kernelInput  = 0, 1
	paramOffset, paramValue = 0, 1
	kernelBadOffset         = 0
)

func (function kernelFunction) buildBody() buffer {
	b := newFunctionBody()
	if function.isInputRelative {
		b = b.indexOp(opLocalGet, paramOffset).indexOp(opGlobalGet, kernelInput).op(opI64Add).indexOp(opLocalSet, paramOffset)
	}
	b = b.indexOp(opLocalGet, paramOffset).indexOp(opGlobalGet, kernelTop).i64(function.accessBytes).op(opI64Sub, opI64GtU).
		openBlock(opIf).indexOp(opLocalGet, paramOffset).indexOp(opCall, kernelBadOffset).op(opUnreachable, opEnd).
		indexOp(opLocalGet, paramOffset).op(opI32WrapI64)
	if function.isStore() {
		b = b.indexOp(opLocalGet, paramValue)
	}
	return b.op(function.op).raw(0, 0).op(opEnd)
}

// BuildKernel returns a module that exports kernelFunctions, [KernelTop], [KernelInput] and a memory of one page. It has no
// loops, so it needs no meter.
func BuildKernel() []byte {
	types := []Signature{{Params: []ValueType{I64}}}
	exports := []exportEntry{{"memory", kindMemory, 0}, {KernelTop, kindGlobal, kernelTop}, {KernelInput, kindGlobal, kernelInput}}
	var functions []uint32
	for _, function := range kernelFunctions {
		index := uint32(len(types)) // of both the function and its type
		types, functions = append(types, function.signature()), append(functions, index)
		exports = append(exports, exportEntry{function.name, kindFunction, index})
	}
	offset := global{I64, true, buffer(nil).i64(8).op(opEnd)}
	const moduleNameID = 0
	return buffer(binaryHeader).
		section(sectionType, encodeVector(types, buffer.signature)).
		section(sectionImport, buffer{1}.name(ImportModule).name(ImportBadOffset).raw(kindFunction, 0)).
		section(sectionFunction, encodeVector(functions, buffer.u32)).
		section(sectionMemory, buffer{1}.memoryType(&Memory{MinPages: 1, MaxPages: maxPages})).
		section(sectionGlobal, encodeVector([]global{offset, offset}, buffer.global)).
		section(sectionExport, encodeVector(exports, buffer.export)).
		section(sectionCode, encodeVector(kernelFunctions, func(b buffer, function kernelFunction) buffer { return b.lengthPrefixed(function.buildBody()) })).
		// With this module name, stack traces treat the kernel's frames as host frames.
		section(sectionCustom, buffer(nil).name("name").section(moduleNameID, buffer(nil).name(ImportModule)))
}
