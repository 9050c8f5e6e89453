package rewrite

// The flag bits of an element segment.
const (
	elementInactive    = 1
	elementTableIndex  = 2
	elementExpressions = 4
)

// The modes of a data segment.
const (
	dataActive = iota
	dataPassive
	dataActiveIndexed
)

// copyConstant appends the constant expression at r to out, with its function index remapped.
func (m *module) copyConstant(out buffer, r *reader) buffer {
	start := r.pos
	switch op := opcode(r.readByte()); op {
	case opI32Const, opI64Const, opF32Const, opF64Const, opRefNull:
		r.readConstOperand(op)
	case opGlobalGet:
		if index := r.readIndex(m.importedGlobals, "imported global"); r.err == nil && m.globals[index].mutable {
			r.failMalformed("a constant reads a mutable global")
		}
	case opRefFunc:
		out = out.indexOp(opRefFunc, m.remapFunction(m.declareFunction(r)))
		start = r.pos
	case prefixVector:
		if r.readU32() != vectorConst {
			r.failMalformed("an expression is not constant")
		}
		r.readBytes(16)
	default:
		r.failMalformed("an expression is not constant")
	}
	if opcode(r.readByte()) != opEnd {
		r.failUnsupported("extended constant expressions")
	}
	return out.raw(r.bytesSince(start)...)
}

func (m *module) decodeElements(r *reader) {
	var out buffer
	m.elementCount = r.readVector(m.limits.Segments, "element segments", func(r *reader) { out = m.copyElement(out, r) })
	m.elements = buffer(nil).count(m.elementCount).raw(out...)
}

// copyElement reads one element segment from r, and appends it to out with its function indexes remapped.
func (m *module) copyElement(out buffer, r *reader) buffer {
	flags := r.readIndex(8, "element segment kind")
	out = out.u32(flags)
	if flags&elementInactive == 0 {
		if flags&elementTableIndex != 0 {
			out = out.u32(r.readIndex(len(m.tables), "table"))
		}
		out = m.copyConstant(out, r)
	}
	switch {
	case flags&(elementInactive|elementTableIndex) == 0:
	case flags&elementExpressions != 0:
		out = out.raw(byte(r.readReferenceType()))
	default:
		out = out.u32(r.readIndex(1, "element kind"))
	}
	n := r.readCount(m.limits.TableEntries, "elements")
	m.elementEntries += uint64(n)
	r.checkLimit(m.elementEntries, m.limits.TableEntries, "elements")
	out = out.u32(n)
	for ; n > 0 && r.err == nil; n-- {
		if flags&elementExpressions != 0 {
			out = m.copyConstant(out, r)
		} else {
			out = out.u32(m.remapFunction(m.declareFunction(r)))
		}
	}
	return out
}

// decodeData validates the data section. It needs no remapping, because a valid one contains no function index.
func (m *module) decodeData(r *reader) {
	start := r.pos
	var offset buffer
	n := r.readVector(m.limits.Segments, "data segments", func(r *reader) {
		mode := r.readIndex(dataActiveIndexed+1, "data segment kind")
		if mode == dataActiveIndexed {
			r.readIndex(m.memoryCount(), "memory")
		}
		if mode != dataPassive {
			offset = m.copyConstant(offset[:0], r)
		}
		r.readBytes(r.readU32())
	})
	if m.hasDataCount && n != m.dataCount {
		r.failMalformed("it announces %d data segments and has %d", m.dataCount, n)
	}
	m.dataCount, m.data = n, r.bytesSince(start)
	// Merging is safe if no instruction can refer to a segment, which requires a data count, and the memory starts zeroed.
	if r.err == nil && !m.hasDataCount && !m.importedMemory {
		m.mergeDataSegments()
	}
}
