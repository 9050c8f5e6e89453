package rewrite

// The meter is one i64 global that holds the remaining fuel in its low half and the remaining stack bytes in its high half, so
// that a function's prologue updates and tests both at once. Either is exhausted when its half is negative.
//
// Fuel is charged in advance: on entry for all instructions of a function, and on a backward branch for those that may run
// again.
const (
	// fuelPerYield is about the number of simple instructions between yields.
	fuelPerYield = 1 << 18
	// maxFuelCost keeps the fuel from wrapping around.
	maxFuelCost = 1 << 30
	// freeLeafCost is the highest cost at which a leaf function is not metered. The caller's call instruction covers it.
	freeLeafCost = 64
	// prepaidPerStackByte bounds the fuel that callers have been charged for instructions not yet executed. Those run without a
	// yield when deep calls return.
	prepaidPerStackByte = 2

	eitherHalfNegative = -1<<63 | 1<<31
)

func getFuelCost(op opcode) uint32 {
	switch op {
	case opCall, opCallIndirect:
		return 8
	case opMemoryGrow, opTableGrow: // these call into the host
		return 256
	case opMemoryCopy, opMemoryFill, opMemoryInit, opTableCopy, opTableFill, opTableInit:
		return 16
	default:
		if op.accessesMemory() { // it may cause a cache miss or a page fault
			return 4
		}
		return 1
	}
}

func (m *module) getStackLimit() int64 { return int64(min(m.limits.StackBytes, 1<<30)) }

func (m *module) getInitialMeter() int64 { return m.getStackLimit()<<32 | fuelPerYield }

// addToMeter appends code that adds amount to the meter.
func (m *module) addToMeter(b buffer, amount int64) buffer {
	return b.indexOp(opGlobalGet, m.meterGlobal).i64(amount).op(opI64Add).indexOp(opGlobalSet, m.meterGlobal)
}

// compareFuel appends code that pushes the result of comparing the fuel with zero.
func (m *module) compareFuel(b buffer, comparison opcode) buffer {
	return b.indexOp(opGlobalGet, m.meterGlobal).op(opI32WrapI64).i32(0).op(comparison)
}

func (m *module) refuelIfEmpty(b buffer) buffer {
	return m.compareFuel(b, opI32LtS).openBlock(opIf).indexOp(opCall, m.refuelFunction).op(opEnd)
}

// chargeFuel appends code that subtracts cost from the fuel, and yields if it is exhausted.
func (m *module) chargeFuel(b buffer, cost uint32) buffer {
	return m.refuelIfEmpty(m.addToMeter(b, -int64(m.capFuelCharge(cost))))
}

// chargeFuelAndStack is chargeFuel that also subtracts frameBytes from the remaining stack.
func (m *module) chargeFuelAndStack(b buffer, cost uint32, frameBytes int64) buffer {
	return m.addToMeter(b, -(frameBytes<<32|int64(m.capFuelCharge(cost)))).
		indexOp(opGlobalGet, m.meterGlobal).i64(eitherHalfNegative).op(opI64And).i64(0).op(opI64Ne).
		openBlock(opIf).indexOp(opCall, m.refuelFunction).op(opEnd)
}

// buildRefuelBody returns the slow path of every charge: it refills the fuel, checks for a stack overflow and yields.
// Subtracting the negative fuel also undoes its borrow from the high half.
func (m *module) buildRefuelBody() buffer {
	b := newFunctionBody().
		indexOp(opGlobalGet, m.meterGlobal).
		indexOp(opGlobalGet, m.meterGlobal).op(opI32WrapI64, opI64ExtendS, opI64Sub).
		i64(fuelPerYield).op(opI64Add).indexOp(opGlobalSet, m.meterGlobal).
		openBlock(opLoop).
		indexOp(opGlobalGet, m.meterGlobal).i64(0).op(opI64LtS).
		openBlock(opIf).indexOp(opCall, m.overflowImport())
	if m.limits.CanGrowStack {
		// One frame may need several steps.
		b = m.addToMeter(b, m.getStackLimit()<<32).indexOp(opBr, 1)
	} else {
		b = b.op(opUnreachable)
	}
	return b.op(opEnd, opEnd).indexOp(opCall, m.yieldImport()).op(opEnd)
}
