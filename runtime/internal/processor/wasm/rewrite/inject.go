package rewrite

import "strconv"

// injectedItems are the types, globals and functions that the rewriter adds. Each is appended to its index space. The added
// imports are the exception: they shift the indices of the module's own functions.
type injectedItems struct {
	addedTypes     []Signature
	addedGlobals   []global
	addedFunctions []addedFunction

	typeIndices      map[string]uint32 // of addedTypes, by signature
	referenceGlobals map[uint32]uint32 // by function index

	meterGlobal, dirtyGlobal                                            uint32
	refuelFunction, chargeLengthFunction, saveFunction, restoreFunction uint32
	copyFunction, fillFunction                                          uint32

	// saltGlobal is the index of ExportRandomSalt, or 0 if the module does not need it.
	saltGlobal uint32

	maxFrameBytes int64
}

type addedFunction struct {
	typeIndex uint32
	body      buffer
}

const meterImportCount = 2

func (m *module) yieldImport() uint32    { return uint32(m.importedFunctions) }
func (m *module) overflowImport() uint32 { return uint32(m.importedFunctions) + 1 }

// remapFunction converts a function index of the original to one of the rewritten module.
func (m *module) remapFunction(function uint32) uint32 {
	if int(function) < m.importedFunctions {
		return function
	}
	return function + uint32(m.countAddedImports())
}

func (m *module) addType(s Signature) uint32 {
	key := s.String()
	index, ok := m.typeIndices[key]
	if !ok {
		index = uint32(len(m.types) + len(m.addedTypes))
		m.typeIndices[key] = index
		m.addedTypes = append(m.addedTypes, s)
	}
	return index
}

func (m *module) addGlobal(typ ValueType, mutable bool, value buffer) uint32 {
	m.addedGlobals = append(m.addedGlobals, global{typ, mutable, value.op(opEnd)})
	return uint32(len(m.globals) + len(m.addedGlobals) - 1)
}

func (m *module) addFunction(s Signature, body buffer) uint32 {
	m.addedFunctions = append(m.addedFunctions, addedFunction{m.addType(s), body})
	return uint32(m.countAddedImports() + len(m.functions) + len(m.addedFunctions) - 1)
}

// getReferenceGlobal returns the index of a constant global that holds a reference to function. It replaces ref.func, for which
// wazero retains host memory on every execution.
func (m *module) getReferenceGlobal(function uint32) uint32 {
	index, ok := m.referenceGlobals[function]
	if !ok {
		index = m.addGlobal(FuncRef, false, buffer(nil).indexOp(opRefFunc, m.remapFunction(function)))
		m.referenceGlobals[function] = index
	}
	return index
}

// newFunctionBody returns the start of a function body that declares no locals.
func newFunctionBody() buffer { return buffer{0} }

// addSupportFunctions adds the globals and functions for metering, and for saving and restoring the mutable globals.
func (m *module) addSupportFunctions() {
	m.typeIndices, m.referenceGlobals = map[string]uint32{}, map[uint32]uint32{}
	m.meterGlobal = m.addGlobal(I64, true, buffer(nil).i64(m.getInitialMeter()))
	m.dirtyGlobal = m.addGlobal(I32, true, buffer(nil).i32(0))
	m.refuelFunction = m.addFunction(Signature{}, m.buildRefuelBody())
	m.chargeLengthFunction = m.addFunction(Signature{Params: []ValueType{I32}, Results: []ValueType{I32}}, m.buildChargeLengthBody())
	if m.memory != nil {
		bulk := Signature{Params: []ValueType{I32, I32, I32}}
		m.copyFunction = m.addFunction(bulk, m.buildBulkBody(opMemoryCopy))
		m.fillFunction = m.addFunction(bulk, m.buildBulkBody(opMemoryFill))
	}

	save := newFunctionBody().i32(0).indexOp(opGlobalSet, m.dirtyGlobal)
	restore := newFunctionBody().i64(m.getInitialMeter()).indexOp(opGlobalSet, m.meterGlobal)
	for _, index := range m.mutableGlobals {
		typ := m.globals[index].typ
		shadow := m.addGlobal(typ, true, buffer(nil).zeroValue(typ))
		save = save.indexOp(opGlobalGet, index).indexOp(opGlobalSet, shadow)
		restore = restore.indexOp(opGlobalGet, shadow).indexOp(opGlobalSet, index)
	}
	m.saveFunction = m.addFunction(Signature{}, save.op(opEnd))
	m.restoreFunction = m.addFunction(Signature{}, restore.op(opEnd))
}

func getGlobalExportName(index uint32) string {
	return reservedPrefix + "global:" + strconv.Itoa(int(index))
}

func (m *module) listAddedExports() []exportEntry {
	exports := []exportEntry{
		{ExportSave, kindFunction, m.saveFunction},
		{ExportRestore, kindFunction, m.restoreFunction},
		{ExportDirty, kindGlobal, m.dirtyGlobal},
	}
	if m.saltGlobal != 0 {
		exports = append(exports, exportEntry{ExportRandomSalt, kindGlobal, m.saltGlobal})
	}
	if m.hasStart {
		exports = append(exports, exportEntry{ExportStart, kindFunction, m.remapFunction(m.startFunction)})
	}
	for _, index := range m.mutableGlobals {
		if m.globals[index].typ.isNumber() {
			exports = append(exports, exportEntry{getGlobalExportName(index), kindGlobal, index})
		}
	}
	return exports
}
