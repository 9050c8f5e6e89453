package rewrite

// inverseComparisons maps each integer comparison, from i32.eqz to i64.ge_u, to its negation. An eqz has none.
var inverseComparisons = [...]opcode{
	0, 0x47, 0x46, 0x4e, 0x4f, 0x4c, 0x4d, 0x4a, 0x4b, 0x48, 0x49,
	0, 0x52, 0x51, 0x59, 0x5a, 0x57, 0x58, 0x55, 0x56, 0x53, 0x54,
}

// foldNegations removes the negations and conversions that Go's compiler applies to the result of an integer comparison. wazero
// fuses a comparison with a branch only if nothing is between them.
func (f *function) foldNegations() {
	for i := 0; i < len(f.code); i++ {
		comparison := &f.code[i]
		if comparison.op < opI32Eqz || int(comparison.op-opI32Eqz) >= len(inverseComparisons) {
			continue
		}
		isInverted := false
		for {
			length := 1
			if f.matchOps(i+1, opI64ExtendU, opI64Eqz) {
				length = 2
			} else if !f.matchOps(i+1, opI32Eqz) {
				break
			}
			for range length {
				i++
				f.code[i].edit = editRemove
			}
			isInverted = !isInverted
		}
		if isInverted {
			comparison.edit = editInvert
		}
	}
}

// invertedComparison appends the negation of op, an integer comparison.
func (b buffer) invertedComparison(op opcode) buffer {
	switch op {
	case opI32Eqz:
		return b.i32(0).op(opI32Ne)
	case opI64Eqz:
		return b.i64(0).op(opI64Ne)
	default:
		return b.op(inverseComparisons[op-opI32Eqz])
	}
}
