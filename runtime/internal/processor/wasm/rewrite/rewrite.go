// Package rewrite decodes an uploaded WebAssembly module, enforces size limits and instruments it, so that it is safe to
// compile, can always be interrupted, and can be restored to a saved state. It accepts only the features of WebAssembly 2.0. It
// does not check types: compile the result to do that. An invalid module stays invalid, unless it claims to come from Go's compiler.
//
// # Running a rewritten module
//
// Provide [ImportYield] and [ImportOverflow] in [ImportModule]. Instantiation
// runs no guest code. Then call [ExportStart] if [Module.HasStart], the guest's
// own initialisation, and [ExportSave]. After each message, discard the instance
// if [ExportDirty] is not zero; otherwise call [ExportRestore] and reset its memory.
//
// A module that imports from [ExtismModule] also needs an instance of [Kernel].
//
// Time spent in the host is not metered, so an import that can be slow must
// check for cancellation itself.
//
// # Further instances
//
// If [Module.GlobalsPortable], and [ExportDirty] was zero just before the first
// instance's [ExportSave], the state after initialisation is only the memory and
// the values of [Module.Globals]: instantiate, map the image, set those globals
// and call [ExportSave]. Otherwise run the initialisation again, with the same
// results from the host's imports.
package rewrite

import "slices"

// The imports and exports that the rewriter adds. An upload may not use these names.
const (
	// ImportModule is the module name of the injected imports.
	ImportModule = "sluice:meter"
	// ImportYield, of type () -> (), is called each time the guest has used up
	// its fuel: typically after tens of microseconds of work, so it must be
	// cheap. Returning refills the fuel; panicking stops the guest.
	ImportYield = "yield"
	// ImportOverflow, of type () -> (), is called when the guest's calls nest
	// past [Limits.StackBytes]. It should panic; if it returns, the guest traps,
	// unless [Limits.CanGrowStack] is set.
	ImportOverflow = "stack_overflow"

	// ExportStart, of type () -> (), is the module's start function, if it has one.
	ExportStart = reservedPrefix + "start"
	// ExportSave, of type () -> (), saves every mutable global inside the
	// instance and clears [ExportDirty].
	ExportSave = reservedPrefix + "save"
	// ExportRestore, of type () -> (), restores the globals that [ExportSave] saved
	// and resets the fuel and the call depth.
	ExportRestore = reservedPrefix + "restore"
	// ExportDirty is an i32 global that is not zero once the guest has changed a
	// table or dropped a segment, which [ExportRestore] cannot undo.
	ExportDirty = reservedPrefix + "dirty"

	reservedPrefix = "sluice:"
)

// Module is a rewritten module with a description of the original.
type Module struct {
	// Binary is the module to compile. It shares no memory with the upload.
	Binary []byte
	// Imports are the functions that the original imports, in order.
	Imports []Import
	// Exports are the functions that the original exports, in order.
	Exports []Export
	// Memory is nil if the module has none.
	Memory *Memory
	// HasStart reports whether the module exports [ExportStart].
	HasStart bool
	// Globals are the export names given to the mutable i32, i64, f32 and f64 globals.
	Globals []string
	// HasPortableGlobals reports whether Globals lists every mutable global. It omits vectors and references, which the host
	// cannot copy between instances.
	HasPortableGlobals bool
	// HasRandomSalt reports whether the module exports [ExportRandomSalt].
	HasRandomSalt bool
	// HasGeneratorCode reports whether the module contains a known generator whose state can be an unmixed seed.
	HasGeneratorCode bool
	// OverheadBytes is the host memory to reserve for one instance's tables,
	// globals and native stack, on top of its linear memory.
	OverheadBytes int64
	// FirstCallbackIndex is the table index of the first of Interpreter.Callbacks.
	FirstCallbackIndex uint32
	// Cost is not limited by Rewrite: check it before compiling.
	Cost Cost
}

// LookupExport returns the signature of the exported function name, and whether it exists.
func (m *Module) LookupExport(name string) (Signature, bool) {
	index := slices.IndexFunc(m.Exports, func(e Export) bool { return e.Name == name })
	if index < 0 {
		return Signature{}, false
	}
	return m.Exports[index].Signature, true
}

// HasExport reports whether the original exports the function name.
func (m *Module) HasExport(name string) bool {
	_, ok := m.LookupExport(name)
	return ok
}

// Import is an imported function.
type Import struct {
	Module, Name string
	Signature    Signature
}

// Export is an exported function.
type Export struct {
	Name      string
	Signature Signature
}

// Memory is a linear memory as the original declares it, in pages of 64 KiB.
type Memory struct {
	MinPages uint32
	// MaxPages is 65,536 if the original declares no maximum. The allocator must enforce it: the rewritten module declares one
	// page more, for the Grow call with which the host makes wazero pick up a smaller memory.
	MaxPages uint32
	// IsExported reports whether the memory is exported under the name "memory".
	IsExported bool
}

// Rewrite checks wasm against limits and instruments it, in time and memory proportional to its size. Every error is caused by
// wasm, and is worded for the module's author.
func Rewrite(wasm []byte, limits Limits) (*Module, error) {
	m, err := decode(wasm, limits)
	if err != nil {
		return nil, err
	}
	firstCallbackIndex, err := m.addCallbacks()
	if err != nil {
		return nil, err
	}
	code, err := m.instrumentCode()
	if err != nil {
		return nil, err
	}
	m.limitTableGrowth()
	// An Extism plug-in may use only the kernel's memory, but every instance needs a memory for its image.
	if m.memory == nil && slices.ContainsFunc(m.imports, func(i importEntry) bool { return i.module == ExtismModule }) {
		m.memory = &Memory{MinPages: 1, MaxPages: 1}
	}
	result := m.buildDescription()
	result.Binary, result.FirstCallbackIndex = m.encode(code), firstCallbackIndex
	return result, nil
}

// buildDescription returns the module's imports, exports, mutable globals and estimated costs as a Module.
func (m *module) buildDescription() *Module {
	result := &Module{Memory: m.memory, HasStart: m.hasStart, HasPortableGlobals: true}
	for _, imp := range m.imports {
		if imp.kind == kindFunction {
			result.Imports = append(result.Imports, Import{imp.module, imp.name, m.types[imp.typeIndex]})
		}
	}
	result.Imports = append(result.Imports, m.listCallbacks()...)
	for _, exp := range m.exports {
		if exp.kind == kindFunction {
			result.Exports = append(result.Exports, Export{exp.name, m.getSignature(exp.index)})
		}
	}
	for _, index := range m.mutableGlobals {
		if m.globals[index].typ.isNumber() {
			result.Globals = append(result.Globals, getGlobalExportName(index))
		} else {
			result.HasPortableGlobals = false
		}
	}
	result.HasRandomSalt, result.HasGeneratorCode = m.saltGlobal != 0, m.hasGeneratorCode()
	result.OverheadBytes, result.Cost = m.estimateOverheadBytes(), m.cost
	return result
}
