package rewrite

import (
	"bytes"
	"slices"
)

// ExportRandomSalt is an i64 global of a module that contains QuickJS's Math.random. It is XORed
// into the generator's state at each draw, so zero leaves the sequence unchanged. [ExportRestore] does not reset it.
const ExportRandomSalt = reservedPrefix + "random_salt"

const (
	xorshiftStarMultiplier = 0x2545F4914F6CDD1D
	float64OneBits         = 0x3ff << 52
)

// findQuickJSStateLoad returns the index of the instruction with which QuickJS's js_math_random loads its
// state, or -1 for any other function. The signature rules out a program's own seeded xorshift64*, which must stay reproducible.
func (f *function) findQuickJSStateLoad() int {
	if !f.signature.Equal(Signature{Params: []ValueType{I32, I64, I32, I32}, Results: []ValueType{I64}}) {
		return -1
	}
	hasConstant := func(value int64) bool {
		encoded := buffer(nil).i64(value)
		return slices.ContainsFunc(f.code, func(instr instruction) bool { return bytes.Equal(f.getBytes(&instr), encoded) })
	}
	if !hasConstant(xorshiftStarMultiplier) || !hasConstant(float64OneBits) {
		return -1
	}
	for i := 1; i < len(f.code); i++ {
		if context := f.code[i-1]; f.code[i].op == opI64Load && context.op == opLocalGet && context.arg == 0 {
			return i
		}
	}
	return -1
}

// applyRandomSalt appends code that XORs the salt into the i64 on top of the stack.
func (m *module) applyRandomSalt(b buffer) buffer {
	if m.saltGlobal == 0 {
		m.saltGlobal = m.addGlobal(I64, true, buffer(nil).i64(0))
	}
	return b.indexOp(opGlobalGet, m.saltGlobal).op(opI64Xor)
}

// generatorFingerprints are instruction sequences of generators that use their seed as their state, unmixed.
var generatorFingerprints = [][]buffer{
	{buffer(nil).i64(4865540595714422341)},              // 128-bit PCG, as in Go's math/rand/v2
	{buffer(nil).i64(6364136223846793005)},              // 64-bit PCG, and musl's rand
	{buffer(nil).i64(0xbf58476d1ce4e5b9 - 1<<64)},       // SplitMix64
	{buffer(nil).i64(xorshiftStarMultiplier)},           // xorshift64*
	{buffer(nil).i64(1103515245)},                       // the C standard's example LCG
	{buffer(nil).i32(1103515245).op(opI32Mul)},          // the same, in 32 bits
	{shiftLeft(13), shiftRight(7), shiftLeft(17)},       // xorshift64
	{shiftLeft32(13), shiftRight32(17), shiftLeft32(5)}, // xorshift32
}

func shiftLeft(bits int64) buffer     { return buffer(nil).i64(bits).op(opI64Shl) }
func shiftRight(bits int64) buffer    { return buffer(nil).i64(bits).op(opI64ShrU) }
func shiftLeft32(bits uint32) buffer  { return buffer(nil).i32(bits).op(opI32Shl) }
func shiftRight32(bits uint32) buffer { return buffer(nil).i32(bits).op(opI32ShrU) }

// hasGeneratorCode reports whether one function contains all parts of a fingerprint, in order.
func (m *module) hasGeneratorCode() bool {
	return slices.ContainsFunc(m.bodies, func(body reader) bool {
		// Go's sort has an xorshift, in a function that also computes a bit length.
		if bytes.Contains(body.data[body.pos:], buffer(nil).op(opI64Clz, opI64Sub)) {
			return false
		}
		return slices.ContainsFunc(generatorFingerprints, func(parts []buffer) bool {
			code, found := body.data[body.pos:], true
			for i := 0; found && i < len(parts); i++ {
				_, code, found = bytes.Cut(code, parts[i])
			}
			return found
		})
	})
}
