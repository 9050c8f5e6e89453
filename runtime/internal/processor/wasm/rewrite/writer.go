package rewrite

import "encoding/binary"

// buffer is a builder of encoded WebAssembly. Each method appends the item that it is named after and returns the result, as
// append does.
type buffer []byte

func (b buffer) raw(bytes ...byte) buffer          { return append(b, bytes...) }
func (b buffer) u32(n uint32) buffer               { return binary.AppendUvarint(b, uint64(n)) }
func (b buffer) count(n int) buffer                { return b.u32(uint32(n)) }
func (b buffer) name(s string) buffer              { return append(b.count(len(s)), s...) }
func (b buffer) lengthPrefixed(part []byte) buffer { return append(b.count(len(part)), part...) }

func (b buffer) section(id byte, content []byte) buffer { return b.raw(id).lengthPrefixed(content) }

func (b buffer) signed(n int64) buffer {
	for n < -64 || n > 63 {
		b = append(b, byte(n)|0x80)
		n >>= 7
	}
	return append(b, byte(n)&0x7f)
}

func (b buffer) types(types []ValueType) buffer {
	b = b.count(len(types))
	for _, t := range types {
		b = append(b, byte(t))
	}
	return b
}

// op appends instructions that have no immediates.
func (b buffer) op(ops ...opcode) buffer {
	for _, op := range ops {
		b = append(b, byte(op))
	}
	return b
}

// indexOp appends an instruction whose only immediate is an index.
func (b buffer) indexOp(op opcode, index uint32) buffer { return append(b, byte(op)).u32(index) }

// openBlock appends a block, loop or if with no parameters or results.
func (b buffer) openBlock(op opcode) buffer { return append(b, byte(op), emptyBlockType) }

func (b buffer) i32(n uint32) buffer { return b.op(opI32Const).signed(int64(int32(n))) }
func (b buffer) i64(n int64) buffer  { return b.op(opI64Const).signed(n) }

func (b buffer) zeroValue(t ValueType) buffer {
	switch t {
	case I32:
		return b.i32(0)
	case I64:
		return b.i64(0)
	case F32:
		return b.op(opF32Const).raw(make([]byte, 4)...)
	case F64:
		return b.op(opF64Const).raw(make([]byte, 8)...)
	case V128:
		return b.raw(prefixVector, vectorConst).raw(make([]byte, 16)...)
	default:
		return b.op(opRefNull).raw(byte(t))
	}
}
