package rewrite

import (
	"math"
	"slices"
	"strings"
)

const maxPages = 1 << 16

func (m *module) decodeType(r *reader) {
	if r.readByte() != functionTypeTag {
		r.failUnsupported("a type that is not a function (garbage collection)")
	}
	readTypes := func(itemName string) (types []ValueType) {
		r.readVector(m.limits.Arity, itemName, func(r *reader) { types = append(types, r.readValueType()) })
		return types
	}
	m.types = append(m.types, Signature{Params: readTypes("parameters in one function"), Results: readTypes("results in one function")})
}

// isJavyPlugin recognises the namespace of a dynamically linked Javy module's imports, by its name or by the allocator that it provides.
func (m *module) isJavyPlugin(namespace string) bool {
	return strings.HasPrefix(namespace, "javy") || slices.ContainsFunc(m.imports, func(i importEntry) bool {
		return i.module == namespace && (i.name == "canonical_abi_realloc" || i.name == "cabi_realloc")
	})
}

// decodeImport reads one entry of the import section and appends it to m.imports.
// It rejects an import from ImportModule and, unless limits.AllowImportedState is set, any import that is not a function.
func (m *module) decodeImport(r *reader) {
	imp := importEntry{module: r.readName(), name: r.readName(), kind: r.readByte()}
	if imp.module == ImportModule {
		r.fail("the module imports from %q, a reserved name: upload the module as its compiler produced it", ImportModule)
	}
	if imp.kind > kindFunction && imp.kind < kindTag && !m.limits.AllowImportedState {
		if m.isJavyPlugin(imp.module) {
			r.fail("the module imports %.80q from the Javy plugin %.80q: build it statically, with javy build and without -C dynamic", imp.name, imp.module)
		}
		r.fail("the module imports the %s %.80q from %.80q, but only functions can be imported: define it in the module",
			[]string{kindTable: "table", kindMemory: "memory", kindGlobal: "global"}[imp.kind], imp.name, imp.module)
	}
	start := r.pos
	switch imp.kind {
	case kindFunction:
		m.decodeFunction(r)
		imp.typeIndex = m.functions[len(m.functions)-1]
	case kindTable:
		m.decodeTable(r)
	case kindMemory:
		m.decodeMemory(r)
	case kindGlobal:
		m.globals = append(m.globals, r.readGlobalType())
	default:
		r.failUnsupported("an unknown kind of import (such as an exception tag)")
	}
	imp.description = r.bytesSince(start)
	if imp.kind == kindMemory {
		imp.description = buffer(nil).memoryType(m.memory)
	}
	m.imports = append(m.imports, imp)
}

func (m *module) decodeFunction(r *reader) {
	m.functions = append(m.functions, r.readIndex(len(m.types), "type"))
}

// readSizeLimits reads the minimum and maximum size of a table or memory. Neither may exceed ceiling.
func (r *reader) readSizeLimits(ceiling uint32) (minimum, maximum uint32) {
	flags := r.readByte()
	switch {
	case flags&2 != 0:
		r.failUnsupported("threads (shared memory)")
	case flags > 1:
		r.failUnsupported("64-bit addresses or custom page sizes")
	}
	minimum, maximum = r.readU32(), ceiling
	if flags == 1 {
		maximum = r.readU32()
	}
	if minimum > maximum || maximum > ceiling {
		r.failMalformed("a size of %d to %d is out of range", minimum, maximum)
	}
	return minimum, maximum
}

func (m *module) decodeTable(r *reader) {
	t := table{typ: r.readReferenceType()}
	t.minSize, t.maxSize = r.readSizeLimits(math.MaxUint32)
	m.tables = append(m.tables, t)
	r.checkLimit(m.countInitialTableEntries(), m.limits.TableEntries, "table entries")
}

func (m *module) decodeMemory(r *reader) {
	if m.memory != nil {
		r.failUnsupported("multiple memories")
	}
	m.memory = &Memory{}
	m.memory.MinPages, m.memory.MaxPages = r.readSizeLimits(maxPages)
}

func (m *module) memoryCount() int {
	if m.memory == nil {
		return 0
	}
	return 1
}

func (r *reader) readGlobalType() global {
	typ, mutability := r.readValueType(), r.readByte()
	if mutability > 1 {
		r.failMalformed("a global has mutability %d", mutability)
	}
	return global{typ: typ, mutable: mutability == 1}
}

func (m *module) decodeGlobal(r *reader) {
	g := r.readGlobalType()
	g.init = m.copyConstant(nil, r)
	if g.mutable {
		m.mutableGlobals = append(m.mutableGlobals, uint32(len(m.globals)))
	}
	m.globals = append(m.globals, g)
}

func (m *module) decodeExport(r *reader) {
	exp := exportEntry{name: r.readName(), kind: r.readByte()}
	if strings.HasPrefix(exp.name, reservedPrefix) {
		r.fail("the module exports %.80q, but names that start with %q are reserved: rename it", exp.name, reservedPrefix)
	}
	switch exp.kind {
	case kindFunction:
		exp.index = m.declareFunction(r)
	case kindTable:
		exp.index = r.readIndex(len(m.tables), "table")
	case kindMemory:
		exp.index = r.readIndex(m.memoryCount(), "memory")
		if r.err == nil && exp.name == "memory" {
			m.memory.IsExported = true
		}
	case kindGlobal:
		exp.index = r.readIndex(len(m.globals), "global")
	default:
		r.failUnsupported("an unknown kind of export (such as an exception tag)")
	}
	m.exports = append(m.exports, exp)
}

// declareFunction reads a function index and adds it to m.declaredFunctions.
func (m *module) declareFunction(r *reader) uint32 {
	index := r.readIndex(len(m.functions), "function")
	m.declaredFunctions[index] = true
	return index
}

func (m *module) decodeStart(r *reader) {
	m.startFunction, m.hasStart = r.readIndex(len(m.functions), "function"), true
	if r.err == nil && m.getSignature(m.startFunction).arity() != 0 {
		r.failMalformed("the start function takes or returns values")
	}
}

func (m *module) decodeBody(r *reader) {
	body := r.readSubsection()
	r.checkLimit(uint64(body.remaining()), m.limits.FunctionBytes, "bytes in one function")
	m.bodies = append(m.bodies, body)
}
