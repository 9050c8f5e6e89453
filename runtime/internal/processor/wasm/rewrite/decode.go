package rewrite

import (
	"bytes"
	"errors"
	"slices"
)

const binaryHeader = "\x00asm\x01\x00\x00\x00"

const (
	sectionCustom byte = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionTag
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

// The kinds of import and export.
const (
	kindFunction byte = iota
	kindTable
	kindMemory
	kindGlobal
	kindTag
)

// module is a decoded upload. Each index space lists its imports first.
type module struct {
	limits Limits

	types         []Signature
	imports       []importEntry
	functions     []uint32 // type index of each function
	tables        []table
	memory        *Memory
	globals       []global
	exports       []exportEntry
	startFunction uint32
	bodies        []reader

	importedFunctions, importedTables, importedGlobals int
	importedMemory, hasStart, hasDataCount             bool
	isFromGoCompiler                                   bool

	elementCount, dataCount int
	elementEntries          uint64
	elements, data, names   buffer // encoded section contents

	// declaredFunctions is the set of functions that ref.func may refer to.
	declaredFunctions map[uint32]bool
	// mutableGlobals lists the indices of the mutable globals that the module defines.
	mutableGlobals []uint32
	// cost is complete once the code is instrumented.
	cost Cost

	injectedItems
}

type importEntry struct {
	module, name string
	kind         byte
	typeIndex    uint32 // of a function
	description  []byte // encoded import descriptor
}

type exportEntry struct {
	name  string
	kind  byte
	index uint32
}

type table struct {
	minSize, maxSize uint32 // in entries
	typ              ValueType
	canGrow          bool // a table.grow instruction refers to it
}

type global struct {
	typ     ValueType
	mutable bool
	init    buffer
}

func (m *module) getSignature(function uint32) Signature { return m.types[m.functions[function]] }

// decode parses a WebAssembly binary and enforces limits. Of the custom sections, it retains only "name".
func decode(wasm []byte, limits Limits) (*module, error) {
	if err := checkHeader(wasm); err != nil {
		return nil, err
	}
	m := &module{limits: limits, declaredFunctions: map[uint32]bool{}}
	r := reader{data: wasm, pos: len(binaryHeader)}
	var names reader
	for previousRank := -1; r.remaining() > 0; {
		id := r.readByte()
		section := r.readSubsection()
		switch rank := slices.Index(sectionOrder, id); {
		case id == sectionCustom:
			switch section.readName() {
			case "name":
				names = section
			case "producers":
				m.isFromGoCompiler = bytes.Contains(section.data[section.pos:], []byte("Go cmd/compile"))
			}
			section.pos = len(section.data)
		case id == sectionTag:
			section.failUnsupported("exception handling")
		case rank <= previousRank:
			section.failMalformed("section %d is unknown, repeated or out of order", id)
		default:
			previousRank = rank
			m.decodeSection(id, &section)
		}
		if err := section.finish(); err != nil {
			return nil, err
		}
	}
	if defined := len(m.functions) - m.importedFunctions; defined != len(m.bodies) {
		r.failMalformed("it is truncated or damaged, with %d functions and %d bodies", defined, len(m.bodies))
	}
	if m.dataCount > 0 && m.data == nil {
		r.failMalformed("it is truncated before its data")
	}
	m.names = m.reindexNames(names)
	return m, r.err
}

// checkHeader returns an error that identifies the file type unless wasm starts with binaryHeader.
func checkHeader(wasm []byte) error {
	magic := []byte(binaryHeader[:4])
	text := bytes.TrimSpace(wasm)
	switch {
	case bytes.HasPrefix(wasm, []byte(binaryHeader)):
		return nil
	case len(wasm) == 0:
		return errors.New("the module is empty: upload a compiled .wasm file")
	case bytes.HasPrefix(text, []byte("(")), bytes.HasPrefix(text, []byte(";;")):
		return errors.New("this is WebAssembly text: compile it to a binary first, for example with wat2wasm")
	case !bytes.HasPrefix(wasm, magic):
		return errors.New("this is not a WebAssembly module: upload a .wasm file (for Go, build with GOOS=wasip1 GOARCH=wasm)")
	case len(wasm) < len(binaryHeader):
		return errors.New("the module is truncated: upload the whole file")
	case wasm[6] == 1:
		return errors.New("this is a WebAssembly component: build a core module instead (target wasip1, not wasip2)")
	default:
		return errors.New("the module has an unknown binary format version: build for version 1")
	}
}

func (m *module) decodeSection(id byte, r *reader) {
	switch id {
	case sectionType:
		r.readVector(m.limits.Types, "types", m.decodeType)
	case sectionImport:
		r.readVector(m.limits.Imports, "imports", m.decodeImport)
		m.importedFunctions, m.importedTables, m.importedGlobals = len(m.functions), len(m.tables), len(m.globals)
		m.importedMemory = m.memory != nil
	case sectionFunction:
		r.readVector(m.limits.Functions, "functions", m.decodeFunction)
	case sectionTable:
		r.readVector(m.limits.Tables, "tables", m.decodeTable)
	case sectionMemory:
		r.readVector(m.limits.Imports, "memories", m.decodeMemory)
	case sectionGlobal:
		r.readVector(m.limits.Globals, "globals", m.decodeGlobal)
	case sectionExport:
		r.readVector(m.limits.Exports, "exports", m.decodeExport)
	case sectionStart:
		m.decodeStart(r)
	case sectionElement:
		m.decodeElements(r)
	case sectionDataCount:
		m.dataCount, m.hasDataCount = int(r.checkLimit(uint64(r.readU32()), m.limits.Segments, "data segments")), true
	case sectionCode:
		r.readVector(m.limits.Functions, "functions", m.decodeBody)
	case sectionData:
		m.decodeData(r)
	}
}

// readVector calls readItem for each item of a vector until the first error, and returns the vector's length.
func (r *reader) readVector(limit uint32, itemName string, readItem func(*reader)) int {
	n := r.readCount(limit, itemName)
	for i := uint32(0); i < n && r.err == nil; i++ {
		readItem(r)
	}
	return int(n)
}

const functionNamesID = 1

// reindexNames returns a name section with the function names at r, which stack traces show. Names do not affect execution, so
// it returns nil for a malformed section instead of rejecting the module.
func (m *module) reindexNames(r reader) buffer {
	for r.remaining() > 0 {
		id, names := r.readByte(), r.readSubsection()
		if id != functionNamesID {
			continue
		}
		var entries buffer
		n := names.readVector(uint32(len(m.functions)), "names", func(r *reader) {
			entries = entries.u32(m.remapFunction(r.readIndex(len(m.functions), "function"))).name(r.readName())
		})
		if names.finish() != nil {
			break
		}
		return buffer(nil).name("name").section(functionNamesID, buffer(nil).count(n).raw(entries...))
	}
	return nil
}
