package rewrite

// edit is a change that the optimisation of a Go function makes to one instruction.
type edit uint8

const (
	editNone edit = iota
	editRemove
	// editSetFrameBase follows the function's first read of the stack pointer.
	editSetFrameBase
	// editTestEntryKey precedes the entry br_table with a direct branch for a function that is not resuming.
	editTestEntryKey
	// editFrameAddress replaces a read of the stack pointer, whose offset is instruction.frameOffset.
	editFrameAddress
	// editStoreStackPointer updates the global before a call or a return.
	editStoreStackPointer
	// editCompareStackPointer makes a call's result nonzero if the stack pointer is not at instruction.frameOffset.
	editCompareStackPointer
	// editBranchAlways makes a br_if unconditional.
	editBranchAlways
	// editUseFrameBase replaces an address with the frame base. editCheckFrameBase also checks the whole frame.
	editUseFrameBase
	editCheckFrameBase
	// editShareAddress copies an address to the shared local instruction.arg. editUseSharedAddress replaces one with that local.
	// Both check instruction.checkedBytes, unless it is 0.
	editShareAddress
	editUseSharedAddress
	// editAccessOffset gives a load or store the offset instruction.arg.
	editAccessOffset
	// editInvert negates a comparison.
	editInvert
)

// optimizeGoFunction sets e.frame and the edits of e.code, and declares the locals that they need. d may be nil.
func (e *emitter) optimizeGoFunction(d *dispatcher) {
	e.frame = e.findGoFrame()
	if e.frame == nil {
		for i := range e.code {
			e.code[i].edit, e.code[i].startsSegment = editNone, false
		}
		return
	}
	if d != nil {
		for s, seg := range d.segments {
			e.code[seg.start].startsSegment = !d.isContinuation(s)
		}
	}
	e.foldNegations()
	e.grouper.groupAccesses(&e.function, e.frame)
	header := reader{data: e.localsHeader}
	e.out = e.out[:0].u32(header.readU32() + 1).raw(header.data[header.pos:]...).u32(1 + sharedAddressCount).raw(byte(I32))
}

func (e *emitter) getFrameBaseLocal() uint32 { return uint32(e.localCount) }

// emitEdit appends the code for instr's edit, and reports whether that replaces instr.
func (e *emitter) emitEdit(instr *instruction) (isReplaced bool) {
	base := e.getFrameBaseLocal()
	if instr.startsSegment {
		// wazero gives a local a new value number where blocks merge, except for the first read. Assigning that read preserves it.
		e.out = e.out.indexOp(opLocalGet, base).indexOp(opLocalSet, base)
	}
	switch instr.edit {
	case editNone:
		return false
	case editRemove:
	case editSetFrameBase:
		e.emitFrameBase()
	case editTestEntryKey:
		e.out = e.out.indexOp(opLocalGet, goKeyLocal).op(opI32Eqz).indexOp(opBrIf, 0)
		return false
	case editFrameAddress:
		e.emitFrameAddress(instr.frameOffset)
	case editStoreStackPointer:
		e.emitFrameAddress(instr.frameOffset)
		e.out = e.out.indexOp(opGlobalSet, goStackPointerGlobal)
		return false
	case editCompareStackPointer:
		e.emitFrameAddress(instr.frameOffset)
		e.out = e.out.indexOp(opGlobalGet, goStackPointerGlobal).op(opI32Sub, opI32Or)
	case editBranchAlways:
		e.out = e.out.indexOp(opBr, e.getBranchDepth(instr.arg))
	case editUseFrameBase:
		e.replaceAddress(instr, base, 0)
	case editCheckFrameBase:
		e.replaceAddress(instr, base, e.frame.checkedBytes)
	case editShareAddress:
		e.out = e.out.op(opI32WrapI64).indexOp(opLocalTee, base+1+instr.arg).checkBounds(base+1+instr.arg, instr.checkedBytes)
	case editUseSharedAddress:
		e.replaceAddress(instr, base+1+instr.arg, instr.checkedBytes)
	case editInvert:
		e.out = e.out.invertedComparison(instr.op)
	case editAccessOffset:
		e.out = e.out.op(instr.op).u32(0).u32(instr.arg)
	}
	return true
}

// emitFrameBase sets the frame base from the stack pointer, which is lower by the frame's size if the function is resuming.
func (e *emitter) emitFrameBase() {
	frame, base := e.frame, e.getFrameBaseLocal()
	e.out = e.out.indexOp(opGlobalGet, goStackPointerGlobal).i32(uint32(frame.baseOffset))
	if frame.bodyOffset != 0 {
		e.out = e.out.i32(uint32(frame.baseOffset-frame.bodyOffset)).
			indexOp(opLocalGet, goKeyLocal).i32(frame.firstResumeKey).op(opI32LtU, opSelect)
	}
	e.out = e.out.op(opI32Add).indexOp(opLocalSet, base).checkBounds(base, frame.checkedBytes)
}

func (e *emitter) emitFrameAddress(offset int32) {
	e.out = e.out.indexOp(opLocalGet, e.getFrameBaseLocal())
	if offset != e.frame.baseOffset {
		e.out = e.out.i32(uint32(offset - e.frame.baseOffset)).op(opI32Add)
	}
}

// replaceAddress pushes local in place of the result of producer. wazero removes the unused computation.
func (e *emitter) replaceAddress(producer *instruction, local, checkedBytes uint32) {
	if producer.op == opI32WrapI64 {
		e.out = e.out.op(opDrop)
	}
	e.out = e.out.checkBounds(local, checkedBytes).indexOp(opLocalGet, local)
}

// checkBounds appends a load that traps unless size bytes from the address in local are in memory. wazero keeps only its check.
func (b buffer) checkBounds(local, size uint32) buffer {
	if size == 0 {
		return b
	}
	return b.indexOp(opLocalGet, local).op(opI32Load8U).u32(0).u32(size - 1).op(opDrop)
}
