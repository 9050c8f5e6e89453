package rewrite

import "slices"

// encode returns the rewritten module, with code as its code section.
func (m *module) encode(code buffer) []byte {
	imports := m.encodeImports() // first, because it may add a type
	out := buffer(binaryHeader).
		section(sectionType, encodeVector(slices.Concat(m.types, m.addedTypes), buffer.signature)).
		section(sectionImport, imports).
		section(sectionFunction, m.encodeFunctions()).
		section(sectionTable, encodeVector(m.tables[m.importedTables:], buffer.tableType))
	if m.memory != nil && !m.importedMemory {
		out = out.section(sectionMemory, buffer{1}.memoryType(m.memory))
	}
	out = out.section(sectionGlobal, encodeVector(slices.Concat(m.globals[m.importedGlobals:], m.addedGlobals), buffer.global)).
		section(sectionExport, m.encodeExports())

	const sectionHeaders = 32
	out = slices.Grow(out, len(m.elements)+len(code)+len(m.data)+len(m.names)+sectionHeaders)
	if m.elements != nil {
		out = out.section(sectionElement, m.elements)
	}
	if m.hasDataCount {
		out = out.section(sectionDataCount, buffer(nil).count(m.dataCount))
	}
	out = out.section(sectionCode, code)
	if m.data != nil {
		out = out.section(sectionData, m.data)
	}
	if m.names != nil {
		out = out.section(sectionCustom, m.names)
	}
	return out
}

func encodeVector[T any](items []T, write func(buffer, T) buffer) buffer {
	b := buffer(nil).count(len(items))
	for _, item := range items {
		b = write(b, item)
	}
	return b
}

func (m *module) encodeImports() buffer {
	voidType := buffer(nil).u32(m.addType(Signature{}))
	imports := slices.Concat(m.imports, []importEntry{
		{module: ImportModule, name: ImportYield, description: voidType},
		{module: ImportModule, name: ImportOverflow, description: voidType},
	})
	return encodeVector(m.appendCallbackImports(imports), func(b buffer, imp importEntry) buffer {
		if _, ok := LookupKernelSignature(imp.module, imp.name); ok {
			imp.module = KernelModule
		}
		return b.name(imp.module).name(imp.name).raw(imp.kind).raw(imp.description...)
	})
}

func (m *module) encodeFunctions() buffer {
	types := slices.Clone(m.functions[m.importedFunctions:])
	for _, f := range m.addedFunctions {
		types = append(types, f.typeIndex)
	}
	return encodeVector(types, buffer.u32)
}

func (m *module) encodeExports() buffer {
	exports := slices.Clone(m.exports)
	for i, exp := range exports {
		if exp.kind == kindFunction {
			exports[i].index = m.remapFunction(exp.index)
		}
	}
	return encodeVector(append(exports, m.listAddedExports()...), buffer.export)
}

func (b buffer) export(exp exportEntry) buffer { return b.name(exp.name).raw(exp.kind).u32(exp.index) }

func (b buffer) signature(s Signature) buffer {
	return b.raw(functionTypeTag).types(s.Params).types(s.Results)
}

func (b buffer) tableType(t table) buffer { return b.raw(byte(t.typ), 1).u32(t.minSize).u32(t.maxSize) }

func (b buffer) memoryType(memory *Memory) buffer {
	if memory.MaxPages == maxPages {
		return b.raw(0).u32(memory.MinPages)
	}
	return b.raw(1).u32(memory.MinPages).u32(memory.MaxPages + 1)
}

func (b buffer) global(g global) buffer {
	var mutability byte
	if g.mutable {
		mutability = 1
	}
	return b.raw(byte(g.typ), mutability).raw(g.init...)
}
