package rewrite

import (
	"errors"
	"slices"
)

// Interpreter adapts the rewriter to a module that the host itself supplies, and whose code it has measured. An interpreter is
// one huge function in which each iteration executes a few instructions, so the estimates for an unknown module are far too high.
type Interpreter struct {
	// Callbacks are added to the module's imports and to the end of its table, from Module.FirstCallbackIndex.
	Callbacks []Import
	// MaxFrameBytes and MaxFuelCharge cap the stack and the fuel that one call or loop iteration is charged.
	MaxFrameBytes int64
	MaxFuelCharge uint32
}

func (m *module) listCallbacks() []Import {
	if m.limits.Interpreter == nil {
		return nil
	}
	return m.limits.Interpreter.Callbacks
}

// countAddedImports returns the number of functions that the rewriter imports: ImportYield, ImportOverflow and the callbacks.
func (m *module) countAddedImports() int { return meterImportCount + len(m.listCallbacks()) }

// addCallbacks appends an element segment that puts the callbacks at the end of the table, and returns the index of the first.
func (m *module) addCallbacks() (firstIndex uint32, err error) {
	callbacks := m.listCallbacks()
	if len(callbacks) == 0 {
		return 0, nil
	}
	if len(m.tables) == 0 || m.elements == nil {
		return 0, errors.New("the interpreter has no function table")
	}
	firstIndex = m.tables[0].minSize
	m.tables[0].minSize += uint32(len(callbacks))
	segments := m.elements[len(buffer(nil).count(m.elementCount)):]
	m.elementCount++
	m.elements = buffer(nil).count(m.elementCount).raw(segments...).u32(0).i32(firstIndex).op(opEnd).count(len(callbacks))
	for i := range callbacks {
		m.elements = m.elements.count(m.importedFunctions + meterImportCount + i)
	}
	return firstIndex, nil
}

// appendCallbackImports returns imports followed by the import of each callback.
func (m *module) appendCallbackImports(imports []importEntry) []importEntry {
	imports = slices.Clip(imports)
	for _, callback := range m.listCallbacks() {
		imports = append(imports, importEntry{module: callback.Module, name: callback.Name, description: buffer(nil).u32(m.addType(callback.Signature))})
	}
	return imports
}

func (m *module) capFuelCharge(cost uint32) uint32 {
	if m.limits.Interpreter == nil {
		return cost
	}
	return min(cost, m.limits.Interpreter.MaxFuelCharge)
}

func (m *module) capFrameBytes(frameBytes int64) int64 {
	if m.limits.Interpreter == nil {
		return frameBytes
	}
	return min(frameBytes, m.limits.Interpreter.MaxFrameBytes)
}
