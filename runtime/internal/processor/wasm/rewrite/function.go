package rewrite

import "math"

// instruction is one decoded instruction of a body.
type instruction struct {
	op opcode
	// hasEmptyBlockType is true for a block, loop or if with no parameters or results.
	hasEmptyBlockType bool
	// start and end are its byte offsets in the original module.
	start, end uint32
	// arg is its first immediate. For a branch it is the level of the target,
	// where the function is 0; for br_table, an index into function.branchTables;
	// for block, loop and if, the index of the matching end; for a load or store, its offset.
	arg uint32
	// fuelBefore is the total fuel cost of the preceding instructions.
	fuelBefore uint32

	// The remaining fields are set only in an optimised Go function. frameOffset and checkedBytes are operands of edit.
	edit          edit
	startsSegment bool
	frameOffset   int32
	checkedBytes  uint32
}

// function is a decoded function body. One value is reused for all bodies, to avoid allocations.
type function struct {
	signature    Signature
	source       []byte // the original module
	localsHeader []byte
	localCount   int // parameters included
	code         []instruction
	branchTables [][]uint32 // target levels, the default last
	controlStack []controlFrame
	// addedOps has the loops and the copied instructions that restructuring adds to code.
	addedOps []opcode
	functionStats
}

// controlFrame is a block, loop, if or function body whose end has not been decoded yet.
type controlFrame struct {
	index             int // of the opening instruction, or -1 for the function body
	arity             int
	initialWriteCount int64 // localWriteCount at the opening instruction
}

func (f *function) getBytes(instr *instruction) []byte { return f.source[instr.start:instr.end] }

// totalFuel returns the fuel cost of running every instruction once.
func (f *function) totalFuel() uint32 { return f.code[len(f.code)-1].fuelBefore + 1 }

// decodeCode overwrites f with the function that has the given index and whose body is at r.
func (m *module) decodeCode(f *function, index uint32, r *reader) error {
	*f = function{
		signature: m.getSignature(index), source: r.data,
		code: f.code[:0], branchTables: f.branchTables[:0], controlStack: f.controlStack[:0], addedOps: f.addedOps[:0],
	}
	m.decodeLocals(f, r)
	f.controlStack = append(f.controlStack, controlFrame{index: -1, arity: len(f.signature.Results)})
	var fuel uint32
	for len(f.controlStack) > 0 && r.err == nil {
		instr := instruction{start: uint32(r.pos), fuelBefore: fuel}
		instr.op = opcode(r.readByte())
		m.decodeImmediates(f, &instr, r)
		instr.end = uint32(r.pos)
		f.code = append(f.code, instr)
		f.countInstruction(instr.op)
		fuel = min(fuel+getFuelCost(instr.op), maxFuelCost)
	}
	return r.finish()
}

func (m *module) decodeLocals(f *function, r *reader) {
	start := r.pos
	var total uint64
	r.readVector(m.limits.Locals, "locals in one function", func(r *reader) {
		total += uint64(r.readU32())
		r.checkLimit(total, m.limits.Locals, "locals in one function")
		r.readValueType()
	})
	f.localCount, f.localsHeader = len(f.signature.Params)+int(total), r.bytesSince(start)
}

// decodeImmediates reads the immediate operands of instr from r, checks that its indexes are in range, and updates the counters of f.
func (m *module) decodeImmediates(f *function, instr *instruction, r *reader) {
	switch instr.op {
	case opUnreachable, opNop, opDrop, opSelect, opRefIsNull:
	case opBlock, opLoop, opIf, opElse, opEnd, opBr, opBrIf, opBrTable, opReturn:
		m.decodeControl(f, instr, r)
	case opCall:
		instr.arg = r.readIndex(len(m.functions), "function")
		if r.err == nil {
			f.passedValueCount += int64(m.getSignature(instr.arg).arity())
		}
	case opCallIndirect:
		if typ := r.readIndex(len(m.types), "type"); r.err == nil {
			f.passedValueCount += int64(m.types[typ].arity())
		}
		r.readIndex(len(m.tables), "table")
	case opSelectTyped:
		if r.readU32() != 1 {
			r.failMalformed("select needs exactly one type")
		}
		r.readValueType()
	case opLocalGet, opLocalSet, opLocalTee:
		instr.arg = r.readIndex(f.localCount, "local")
	case opGlobalGet, opGlobalSet:
		instr.arg = r.readIndex(len(m.globals), "global")
	case opTableGet, opTableSet:
		r.readIndex(len(m.tables), "table")
	case opMemorySize, opMemoryGrow:
		m.decodeMemoryIndex(r)
	case opI32Const, opI64Const, opF32Const, opF64Const, opRefNull:
		instr.arg = r.readConstOperand(instr.op)
	case opRefFunc:
		instr.arg = r.readU32()
		if !m.declaredFunctions[instr.arg] {
			r.failMalformed("ref.func names function %d, which is not declared", instr.arg)
		}
	case prefixBulk:
		m.decodeBulk(instr, r)
	case prefixVector:
		instr.op = r.readVectorInstruction()
	default:
		instr.arg = r.readSimpleInstruction(instr.op)
	}
}

// readConstOperand reads the immediate of op, a scalar constant or ref.null. It returns the value of an i32.const,
// or that of an i64.const limited to the range of a uint32, or 0.
func (r *reader) readConstOperand(op opcode) uint32 {
	switch op {
	case opI32Const:
		return uint32(r.readSigned(32))
	case opI64Const:
		return uint32(min(uint64(r.readSigned(64)), math.MaxUint32))
	case opF32Const:
		r.readBytes(4)
	case opF64Const:
		r.readBytes(8)
	default:
		r.readReferenceType()
	}
	return 0
}

// readSimpleInstruction returns the offset of a load or store, or 0.
func (r *reader) readSimpleInstruction(op opcode) (offset uint32) {
	switch {
	case op >= opFirstNumeric && op <= opLastNumeric:
	case op.accessesMemory():
		offset = r.readMemoryArgument()
	case getProposalName(op) != "":
		r.failUnsupported(getProposalName(op))
	default:
		r.failMalformed("%#x is not an instruction", uint16(op))
	}
	return offset
}

// decodeControl reads the immediates of a block or branch instruction, and maintains f.controlStack.
// At an end instruction, it stores the index of that instruction in the arg of the one that opened the block.
func (m *module) decodeControl(f *function, instr *instruction, r *reader) {
	switch instr.op {
	case opBlock, opLoop, opIf:
		instr.hasEmptyBlockType = r.peekByte() == emptyBlockType
		f.controlStack = append(f.controlStack, controlFrame{index: len(f.code), arity: m.decodeBlockType(r), initialWriteCount: f.localWriteCount})
		r.checkLimit(uint64(len(f.controlStack)), m.limits.Nesting, "nested blocks")
	case opElse:
		if opener := f.controlStack[len(f.controlStack)-1].index; opener < 0 || f.code[opener].op != opIf {
			r.failMalformed("an else has no if")
		}
	case opEnd:
		block := f.controlStack[len(f.controlStack)-1]
		f.controlStack = f.controlStack[:len(f.controlStack)-1]
		f.passedValueCount += int64(block.arity)
		if block.index >= 0 {
			f.code[block.index].arg = uint32(len(f.code))
			f.mergedLocalCount += min(int64(f.localCount), f.localWriteCount-block.initialWriteCount)
		}
	case opBrTable:
		levels := make([]uint32, r.readCount(m.limits.BranchTargets, "targets in one br_table")+1)
		for i := range levels {
			levels[i] = f.decodeLabel(r)
		}
		instr.arg = uint32(len(f.branchTables))
		f.branchTables = append(f.branchTables, levels)
	case opReturn:
		f.passedValueCount += int64(len(f.signature.Results))
	default:
		instr.arg = f.decodeLabel(r)
	}
}

// decodeLabel reads a relative label index and returns the nesting level of its target.
func (f *function) decodeLabel(r *reader) (level uint32) {
	level = uint32(len(f.controlStack)) - 1 - r.readIndex(len(f.controlStack), "label")
	f.edgeCount++
	f.passedValueCount += int64(f.controlStack[level].arity)
	return level
}

func (m *module) decodeBlockType(r *reader) (arity int) {
	switch first := r.peekByte(); {
	case first == emptyBlockType:
		r.readByte()
		return 0
	case first > emptyBlockType && first < 0x80:
		r.readValueType()
		return 1
	}
	index := r.readSigned(33)
	if index < 0 || index >= int64(len(m.types)) {
		r.failMalformed("type %d does not exist", index)
		return 0
	}
	return m.types[index].arity()
}

func (m *module) decodeMemoryIndex(r *reader) {
	if r.readByte() != 0 {
		r.failUnsupported("multiple memories")
	}
	if m.memory == nil {
		r.failMalformed("memory 0 does not exist")
	}
}

func (r *reader) readMemoryArgument() (offset uint32) {
	const widestAlignment = 4
	r.readIndex(widestAlignment+1, "alignment")
	return r.readU32()
}

func (m *module) decodeBulk(instr *instruction, r *reader) {
	instr.op = prefixBulk<<8 | opcode(r.readIndex(int(opTableFill&0xff)+1, "0xfc instruction"))
	switch instr.op {
	case opMemoryInit, opDataDrop:
		if !m.hasDataCount {
			r.failMalformed("the data count section is missing")
		}
		r.readIndex(m.dataCount, "data segment")
		if instr.op == opMemoryInit {
			m.decodeMemoryIndex(r)
		}
	case opMemoryCopy:
		m.decodeMemoryIndex(r)
		m.decodeMemoryIndex(r)
	case opMemoryFill:
		m.decodeMemoryIndex(r)
	case opTableInit:
		r.readIndex(m.elementCount, "element segment")
		r.readIndex(len(m.tables), "table")
	case opElemDrop:
		r.readIndex(m.elementCount, "element segment")
	case opTableCopy:
		r.readIndex(len(m.tables), "table")
		r.readIndex(len(m.tables), "table")
	case opTableGrow, opTableSize, opTableFill:
		instr.arg = r.readIndex(len(m.tables), "table")
	default: // the saturating conversions have no immediates
	}
}

func (r *reader) readVectorInstruction() opcode {
	switch number := r.readU32(); {
	case number > math.MaxUint8:
		r.failUnsupported("relaxed SIMD")
	case unassignedVectorOps[number]:
		r.failMalformed("%#x is not a vector instruction", number)
	case number <= 0x0b, number == 0x5c, number == 0x5d: // loads and the store
		r.readMemoryArgument()
		return opVectorMemory
	case number >= 0x54 && number <= 0x5b: // loads and stores of one lane
		r.readMemoryArgument()
		r.readByte()
		return opVectorMemory
	case number <= 0x0d: // the constant and the shuffle
		r.readBytes(16)
	case number >= 0x15 && number <= 0x22: // extracting and replacing a lane
		r.readByte()
	}
	return opVector
}
