package rewrite

// instrumentCode returns the contents of the new code section.
func (m *module) instrumentCode() (buffer, error) {
	m.addSupportFunctions()
	size := 0
	for _, body := range m.bodies {
		size += body.remaining()
	}
	code := make(buffer, 0, size+size/2).count(len(m.bodies) + len(m.addedFunctions))
	e := emitter{m: m}
	remainingWork := workAllowance + workPerByte*int64(size)
	for i, body := range m.bodies {
		index, maxFunctionWork := uint32(m.importedFunctions+i), workAllowance+workPerByte*int64(body.remaining())
		if err := m.decodeCode(&e.function, index, &body); err != nil {
			return nil, err
		}
		work := m.estimateCompilerWork(&e.function)
		remainingWork -= work
		if work > maxFunctionWork || remainingWork < 0 {
			return nil, newTooComplexError(index)
		}
		code = code.lengthPrefixed(e.emitFunction())
		m.addCost(&e.function, index)
	}
	for _, f := range m.addedFunctions {
		code = code.lengthPrefixed(f.body)
	}
	return code, nil
}

// emitter writes the instrumented form of a function. It is reused for each function of a module.
type emitter struct {
	function
	m   *module
	out buffer
	// level is the nesting level of the innermost open block in out.
	level uint32
	// levels maps the nesting level of each open block in the original to its level in out.
	levels []uint32
	// chargedFrameBytes is what the prologue subtracts from the remaining stack, or 0 for a leaf function.
	chargedFrameBytes int64
	// randomStateLoad is the index of the instruction whose result is salted, or -1.
	randomStateLoad int
	// frame is nil unless the function is optimised as Go code.
	frame   *goFrame
	grouper accessGrouper
}

// emitFunction returns the instrumented body of e.function, which is valid until the next call.
func (e *emitter) emitFunction() buffer {
	e.out, e.level, e.chargedFrameBytes = e.out[:0].raw(e.localsHeader...), 0, 0
	e.randomStateLoad = e.findQuickJSStateLoad()
	d := e.findDispatcher()
	if e.m.isFromGoCompiler {
		e.optimizeGoFunction(d)
	}
	e.m.maxFrameBytes = max(e.m.maxFrameBytes, e.estimateFrameBytes())
	switch {
	case e.callCount > 0:
		e.chargedFrameBytes = e.m.capFrameBytes(min(max(e.estimateFrameBytes(), int64(e.totalFuel()/prepaidPerStackByte)), maxFuelCost))
		e.out = e.m.chargeFuelAndStack(e.out, e.totalFuel(), e.chargedFrameBytes)
		e.openBodyBlock()
	case e.totalFuel() > freeLeafCost:
		e.out = e.m.chargeFuel(e.out, e.totalFuel())
	}
	e.levels = append(e.levels[:0], e.level)

	nextIndex := 0
	if d != nil {
		e.emitRange(0, d.loopIndex)
		d.emitRegions()
		nextIndex = d.endIndex + 1
	}
	e.emitRange(nextIndex, len(e.code))
	if e.chargedFrameBytes > 0 {
		e.releaseFrame()
		e.out = e.out.op(opEnd)
	}
	return e.out
}

// openBodyBlock wraps the body in a block that replaces the function's own label, so that a branch out of the function reaches
// the code that releases its frame.
func (e *emitter) openBodyBlock() {
	switch results := e.signature.Results; len(results) {
	case 0:
		e.out = e.out.openBlock(opBlock)
	case 1:
		e.out = e.out.op(opBlock).raw(byte(results[0]))
	default:
		e.out = e.out.op(opBlock).signed(int64(e.m.addType(Signature{Results: results})))
	}
	e.level++
}

func (e *emitter) releaseFrame() {
	if e.chargedFrameBytes > 0 {
		e.out = e.m.addToMeter(e.out, e.chargedFrameBytes<<32)
	}
}

// getBranchDepth returns the label index, in the output, of the original's block at level.
func (e *emitter) getBranchDepth(level uint32) uint32 { return e.level - e.levels[level] }

func (e *emitter) emitRange(start, end int) {
	for i := start; i < end; i++ {
		e.emitInstruction(i)
	}
}

// emitInstruction appends the instrumented form of e.code[i] to e.out. It remaps function indexes and branch depths,
// and charges fuel for loops and bulk operations.
func (e *emitter) emitInstruction(i int) {
	instr, m := &e.code[i], e.m
	if e.frame != nil && e.emitEdit(instr) {
		return
	}
	switch instr.op {
	case opBlock, opIf, opLoop:
		e.level++
		e.levels = append(e.levels, e.level)
		e.copyInstruction(instr)
		if instr.op == opLoop {
			e.out = m.chargeFuel(e.out, e.getFuelBetween(i, int(instr.arg)))
		}
	case opEnd:
		e.level--
		e.levels = e.levels[:len(e.levels)-1]
		e.copyInstruction(instr)
	case opBr, opBrIf:
		e.out = e.out.indexOp(instr.op, e.getBranchDepth(instr.arg))
	case opBrTable:
		levels := e.branchTables[instr.arg]
		e.out = e.out.op(opBrTable).count(len(levels) - 1)
		for _, level := range levels {
			e.out = e.out.u32(e.getBranchDepth(level))
		}
	case opReturn:
		e.releaseFrame()
		e.copyInstruction(instr)
	case opCall:
		e.out = e.out.indexOp(opCall, m.remapFunction(instr.arg))
	case opRefFunc:
		e.out = e.out.indexOp(opGlobalGet, m.getReferenceGlobal(instr.arg))
	case opMemoryCopy:
		e.emitBulk(i, m.copyFunction)
	case opMemoryFill:
		e.emitBulk(i, m.fillFunction)
	case opMemoryInit:
		e.out = e.out.indexOp(opCall, m.chargeLengthFunction)
		e.copyInstruction(instr)
	case opTableInit, opTableCopy, opTableFill, opTableGrow:
		if instr.op == opTableGrow {
			m.tables[instr.arg].canGrow = true
		}
		e.out = e.out.indexOp(opCall, m.chargeLengthFunction)
		fallthrough
	case opTableSet, opElemDrop, opDataDrop:
		e.out = e.out.i32(1).indexOp(opGlobalSet, m.dirtyGlobal)
		e.copyInstruction(instr)
	default:
		e.copyInstruction(instr)
		if i == e.randomStateLoad {
			e.out = m.applyRandomSalt(e.out)
		}
	}
}

func (e *emitter) copyInstruction(instr *instruction) { e.out = e.out.raw(e.getBytes(instr)...) }

// getFuelBetween returns the fuel for the instructions from index first through last. It is never zero, so every loop consumes
// fuel.
func (e *emitter) getFuelBetween(first, last int) uint32 {
	return e.code[last].fuelBefore - e.code[first].fuelBefore + 1
}

// emitBulk replaces the copy or fill at index i with a call to chunkedFunction, unless its length is a small constant.
func (e *emitter) emitBulk(i int, chunkedFunction uint32) {
	if i > 0 && e.code[i-1].op == opI32Const && e.code[i-1].arg <= inlineBulkBytes {
		e.copyInstruction(&e.code[i])
		return
	}
	e.out = e.out.indexOp(opCall, chunkedFunction)
}
