package rewrite

// opcode is an instruction's first byte or, for a prefixed one, the prefix and its number.
type opcode uint16

const (
	opUnreachable  opcode = 0x00
	opNop          opcode = 0x01
	opBlock        opcode = 0x02
	opLoop         opcode = 0x03
	opIf           opcode = 0x04
	opElse         opcode = 0x05
	opEnd          opcode = 0x0b
	opBr           opcode = 0x0c
	opBrIf         opcode = 0x0d
	opBrTable      opcode = 0x0e
	opReturn       opcode = 0x0f
	opCall         opcode = 0x10
	opCallIndirect opcode = 0x11
	opDrop         opcode = 0x1a
	opSelect       opcode = 0x1b
	opSelectTyped  opcode = 0x1c
	opLocalGet     opcode = 0x20
	opLocalSet     opcode = 0x21
	opLocalTee     opcode = 0x22
	opGlobalGet    opcode = 0x23
	opGlobalSet    opcode = 0x24
	opTableGet     opcode = 0x25
	opTableSet     opcode = 0x26
	opFirstLoad    opcode = 0x28
	opI64Load      opcode = 0x29
	opI32Load8U    opcode = 0x2d
	opFirstStore   opcode = 0x36
	opI64Store     opcode = 0x37
	opI32Store8    opcode = 0x3a
	opLastStore    opcode = 0x3e
	opMemorySize   opcode = 0x3f
	opMemoryGrow   opcode = 0x40
	opI32Const     opcode = 0x41
	opI64Const     opcode = 0x42
	opF32Const     opcode = 0x43
	opF64Const     opcode = 0x44
	opFirstNumeric opcode = 0x45
	opI32Eqz       opcode = 0x45
	opI32Eq        opcode = 0x46
	opI32Ne        opcode = 0x47
	opI32LtS       opcode = 0x48
	opI32LtU       opcode = 0x49
	opI32GtU       opcode = 0x4b
	opI32LeU       opcode = 0x4d
	opI32GeS       opcode = 0x4e
	opI32GeU       opcode = 0x4f
	opI64Eqz       opcode = 0x50
	opI64Ne        opcode = 0x52
	opI64LtS       opcode = 0x53
	opI64GtU       opcode = 0x56
	opI32Add       opcode = 0x6a
	opI32Sub       opcode = 0x6b
	opI32Mul       opcode = 0x6c
	opI32Or        opcode = 0x72
	opI32Shl       opcode = 0x74
	opI32ShrU      opcode = 0x76
	opI64Clz       opcode = 0x79
	opI64Add       opcode = 0x7c
	opI64Sub       opcode = 0x7d
	opI64And       opcode = 0x83
	opI64Xor       opcode = 0x85
	opI64Shl       opcode = 0x86
	opI64ShrU      opcode = 0x88
	opI32WrapI64   opcode = 0xa7
	opI64ExtendS   opcode = 0xac
	opI64ExtendU   opcode = 0xad
	opLastNumeric  opcode = 0xc4
	opRefNull      opcode = 0xd0
	opRefIsNull    opcode = 0xd1
	opRefFunc      opcode = 0xd2

	opMemoryInit opcode = prefixBulk<<8 | 8
	opDataDrop   opcode = prefixBulk<<8 | 9
	opMemoryCopy opcode = prefixBulk<<8 | 10
	opMemoryFill opcode = prefixBulk<<8 | 11
	opTableInit  opcode = prefixBulk<<8 | 12
	opElemDrop   opcode = prefixBulk<<8 | 13
	opTableCopy  opcode = prefixBulk<<8 | 14
	opTableGrow  opcode = prefixBulk<<8 | 15
	opTableSize  opcode = prefixBulk<<8 | 16
	opTableFill  opcode = prefixBulk<<8 | 17

	// Vector instructions are distinguished only by whether they access memory.
	opVector       opcode = prefixVector << 8
	opVectorMemory opcode = prefixVector<<8 | 1
)

const (
	prefixBulk      = 0xfc
	prefixVector    = 0xfd
	vectorConst     = 0x0c
	emptyBlockType  = 0x40
	functionTypeTag = 0x60
)

// unassignedVectorOps are the gaps in the numbering of the vector instructions.
var unassignedVectorOps = [256]bool{
	0x9a: true, 0xa2: true, 0xa5: true, 0xa6: true, 0xaf: true, 0xb0: true, 0xb2: true,
	0xb3: true, 0xb4: true, 0xbb: true, 0xc2: true, 0xc5: true, 0xc6: true, 0xcf: true,
	0xd0: true, 0xd2: true, 0xd3: true, 0xd4: true, 0xe2: true, 0xee: true,
}

// getProposalName returns the name of the post-2.0 feature that op belongs to, or "".
func getProposalName(op opcode) string {
	switch op {
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		return "exception handling"
	case 0x12, 0x13:
		return "tail calls"
	case 0x14, 0x15, 0xd3, 0xd4, 0xd5, 0xd6:
		return "typed function references"
	case 0xfb:
		return "garbage collection"
	case 0xfe:
		return "threads (atomic instructions)"
	default:
		return ""
	}
}

func (op opcode) accessesMemory() bool {
	return op >= opFirstLoad && op <= opLastStore || op == opVectorMemory
}

// getAccessBytes returns the number of bytes that op, a scalar load or store, accesses.
func (op opcode) getAccessBytes() uint32 {
	return [...]uint32{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}[op-opFirstLoad]
}

// countOperands returns the number of operands of an instruction that has one result and no effect, or -1 for any other.
func (op opcode) countOperands() int {
	isIn := func(first, last opcode) bool { return op >= first && op <= last }
	switch {
	case op == opGlobalGet, isIn(opI32Const, opF64Const):
		return 0
	case op == opI32Eqz, op == opI64Eqz, isIn(0x67, 0x69), isIn(0x79, 0x7b), isIn(0x8b, 0x91), isIn(0x99, 0x9f), isIn(opI32WrapI64, opLastNumeric):
		return 1
	case isIn(opFirstNumeric, opLastNumeric):
		return 2
	case op == opSelect:
		return 3
	default:
		return -1
	}
}

// mayLeaveBlock reports whether op is a control instruction or a call, after which the next instruction may not run.
func (op opcode) mayLeaveBlock() bool { return op <= opCallIndirect }
