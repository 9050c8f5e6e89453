package rewrite

const (
	// inlineBulkBytes is the largest constant length for which a copy or fill is charged only the instruction's fixed fuel.
	inlineBulkBytes = 512
	// bytesPerFuelShift converts a length to fuel, at four bytes per unit.
	bytesPerFuelShift = 2
	// chunkBytes is the most that is copied or filled between two fuel checks.
	chunkBytes = fuelPerYield << bytesPerFuelShift
)

// The parameters of the functions that replace memory.copy and memory.fill.
const (
	paramDestination = iota
	paramSource      // the byte value, for a fill
	paramLength
)

// chargeByLength appends code that charges fuel for the length in local.
func (m *module) chargeByLength(b buffer, local uint32) buffer {
	return m.refuelIfEmpty(b.indexOp(opGlobalGet, m.meterGlobal).
		indexOp(opLocalGet, local).i32(bytesPerFuelShift).op(opI32ShrU, opI64ExtendU, opI64Sub).
		indexOp(opGlobalSet, m.meterGlobal))
}

// buildChargeLengthBody returns a function that charges fuel for its length argument and returns that argument. It is called
// before instructions whose work is bounded by the size of a table or a segment.
func (m *module) buildChargeLengthBody() buffer {
	return m.chargeByLength(newFunctionBody(), 0).indexOp(opLocalGet, 0).op(opEnd)
}

// bulkOp appends op, which is memory.copy or memory.fill, for memory 0.
func (b buffer) bulkOp(op opcode) buffer {
	b = b.raw(prefixBulk, byte(op), 0)
	if op == opMemoryCopy {
		b = b.raw(0)
	}
	return b
}

// buildBulkBody returns a function that performs op, which is memory.copy or memory.fill, in chunks, so that an operation on
// gigabytes can be interrupted.
func (m *module) buildBulkBody(op opcode) buffer {
	b := newFunctionBody().openBlock(opBlock)
	b = b.indexOp(opLocalGet, paramLength).i32(chunkBytes).op(opI32LeU).indexOp(opBrIf, 0)
	// An out-of-bounds operation is not split, because it must trap before it writes anything.
	b = b.testOutOfBounds(paramDestination).indexOp(opBrIf, 0)
	if op == opMemoryCopy {
		b = b.testOutOfBounds(paramSource).indexOp(opBrIf, 0)
	}
	b = m.chargeFuel(b.openBlock(opLoop), fuelPerYield).advanceByChunk(paramLength, opI32Sub)
	if op == opMemoryCopy {
		// The ranges may overlap, so a copy to a higher address starts with its last chunk.
		b = b.indexOp(opLocalGet, paramDestination).indexOp(opLocalGet, paramSource).op(opI32GtU).openBlock(opIf).
			indexOp(opLocalGet, paramDestination).indexOp(opLocalGet, paramLength).op(opI32Add).
			indexOp(opLocalGet, paramSource).indexOp(opLocalGet, paramLength).op(opI32Add).
			i32(chunkBytes).bulkOp(op).
			op(opElse).processFirstChunk(op).advanceByChunk(paramSource, opI32Add).op(opEnd)
	} else {
		b = b.processFirstChunk(op)
	}
	b = b.indexOp(opLocalGet, paramLength).i32(chunkBytes).op(opI32GtU).indexOp(opBrIf, 0).op(opEnd, opEnd)
	b = b.indexOp(opLocalGet, paramDestination).indexOp(opLocalGet, paramSource).indexOp(opLocalGet, paramLength).bulkOp(op)
	return m.chargeByLength(b, paramLength).op(opEnd)
}

// processFirstChunk appends code that applies op to the first chunk and advances the destination.
func (b buffer) processFirstChunk(op opcode) buffer {
	return b.indexOp(opLocalGet, paramDestination).indexOp(opLocalGet, paramSource).i32(chunkBytes).bulkOp(op).
		advanceByChunk(paramDestination, opI32Add)
}

// advanceByChunk appends code that adds chunkBytes to local, or subtracts it, according to op.
func (b buffer) advanceByChunk(local uint32, op opcode) buffer {
	return b.indexOp(opLocalGet, local).i32(chunkBytes).op(op).indexOp(opLocalSet, local)
}

// testOutOfBounds appends code that pushes 1 if the range that starts at addressLocal ends outside the memory.
func (b buffer) testOutOfBounds(addressLocal uint32) buffer {
	const pageShift = 16
	return b.indexOp(opLocalGet, addressLocal).op(opI64ExtendU).indexOp(opLocalGet, paramLength).op(opI64ExtendU, opI64Add).
		indexOp(opMemorySize, 0).op(opI64ExtendU).i64(pageShift).op(opI64Shl, opI64GtU)
}
