package rewrite

import "slices"

// Go's compiler keeps its stack pointer in a global, with a copy in a local that it reloads after each call. wazero omits a
// bounds check only for a value that it has checked before, so nearly every access to a stack slot is checked.
//
// The output instead sets one local, the frame base, on entry, checks the frame's highest offset once, and addresses every slot
// as a constant offset from it. This relies on Go's calling convention, so a module that only imitates Go's code may compute
// another result. It cannot escape its memory, since wazero still proves or checks every access.
const (
	goStackPointerGlobal = 0
	goKeyLocal           = 0
	goStackPointerLocal  = 1
	goReturnAddressBytes = 8
	// maxGoFrameBytes is below the lowest address of a Go stack. The frame base is therefore valid even before a stack has grown.
	maxGoFrameBytes = 8 << 10
)

// goFrame describes the stack frame of a Go function. Its offsets are relative to the stack pointer at the function's start.
type goFrame struct {
	// bodyOffset is the stack pointer's offset after the prologue, and so at every jump and resume point.
	bodyOffset int32
	// baseOffset is the offset of the frame base: the lowest that the stack pointer reaches.
	baseOffset int32
	// firstResumeKey is the lowest key with which the function resumes after its prologue.
	firstResumeKey uint32
	// bodyStart is the index of the first instruction after the entry dispatch.
	bodyStart int
	// checkedBytes is the distance from the frame base to the end of the highest slot that the function accesses.
	checkedBytes uint32
}

// frameScanner follows the stack pointer through a function's instructions, and marks those that use it.
type frameScanner struct {
	*function
	goFrame
	// unwindLevel is the level of the block whose end returns 1, which makes the callers unwind. It is 0 if there is none.
	unwindLevel uint32
	// offset is the stack pointer's offset before the current instruction.
	offset                      int32
	hasBodyOffset, isTerminated bool
	// ifOffsets has the offset at each open if.
	ifOffsets []int32
}

// findGoFrame sets the edits that replace the stack pointer with the frame base. It returns nil, and leaves the edits invalid,
// unless the function uses the stack pointer only as compiled Go code does. Some of the runtime's assembly does not.
func (f *function) findGoFrame() *goFrame {
	if !f.signature.Equal(Signature{Params: []ValueType{I32}, Results: []ValueType{I32}}) || !f.isStackPointerReload(0) {
		return nil
	}
	s := frameScanner{function: f}
	f.code[0].edit, f.code[1].edit = editSetFrameBase, editRemove
	s.scanEntryDispatch()
	for i := s.bodyStart; i < len(f.code); {
		length := s.scanInstruction(i)
		if length == 0 {
			return nil
		}
		s.baseOffset = min(s.baseOffset, s.offset)
		if s.baseOffset < -maxGoFrameBytes || s.offset > goReturnAddressBytes {
			return nil
		}
		i += length
	}
	if s.bodyOffset != 0 && s.firstResumeKey == 0 {
		return nil
	}
	return &s.goFrame
}

// matchOps reports whether the instructions from index i have the opcodes ops.
func (f *function) matchOps(i int, ops ...opcode) bool {
	return i >= 0 && i+len(ops) <= len(f.code) &&
		slices.EqualFunc(f.code[i:i+len(ops)], ops, func(instr instruction, op opcode) bool { return instr.op == op })
}

func (f *function) isStackPointerReload(i int) bool {
	return f.matchOps(i, opGlobalGet, opLocalSet) && f.code[i].arg == goStackPointerGlobal && f.code[i+1].arg == goStackPointerLocal
}

// scanEntryDispatch skips the blocks that open the function, and the br_table with which it resumes, if it has one.
func (s *frameScanner) scanEntryDispatch() {
	i := 2
	if s.matchOps(i, opBlock) && s.matchOps(int(s.code[i].arg), opEnd, opI32Const, opEnd) && int(s.code[i].arg)+3 == len(s.code) {
		s.unwindLevel = 1
	}
	level := uint32(0)
	for ; (s.code[i].op == opBlock || s.code[i].op == opLoop) && s.code[i].hasEmptyBlockType; i++ {
		level++
	}
	s.bodyStart = i
	if level == 0 || !s.matchOps(i, opLocalGet, opBrTable, opEnd) || s.code[i].arg != goKeyLocal {
		return
	}
	s.bodyStart = i + 3
	s.code[s.bodyStart].startsSegment = true
	for _, target := range s.branchTables[s.code[i+1].arg] {
		if target != level {
			break
		}
		s.firstResumeKey++
	}
	if s.firstResumeKey > 0 {
		s.code[i].edit = editTestEntryKey
	}
}

// scanInstruction returns the number of instructions that it consumed from index i, or 0 if they have an unknown form.
func (s *frameScanner) scanInstruction(i int) (length int) {
	instr, wasTerminated := &s.code[i], s.isTerminated
	s.isTerminated = false
	isKnown := true
	switch instr.op {
	case opLocalGet:
		if instr.arg == goStackPointerLocal {
			return s.scanStackPointerRead(i)
		}
	case opLocalSet, opLocalTee:
		isKnown = instr.arg != goStackPointerLocal
	case opGlobalGet, opGlobalSet:
		isKnown = instr.arg != goStackPointerGlobal
	case opCall, opCallIndirect:
		return s.scanCall(i)
	case opReturn:
		instr.edit, instr.frameOffset, s.isTerminated = editStoreStackPointer, s.offset, true
	case opUnreachable:
		s.isTerminated = true
	case opIf:
		s.ifOffsets, isKnown = append(s.ifOffsets, s.offset), instr.hasEmptyBlockType
	case opElse, opEnd:
		isKnown = s.scanEnd(i, wasTerminated)
	case opBr:
		isJump := s.matchOps(i-2, opI32Const, opLocalSet) && s.code[i-1].arg == goKeyLocal
		isKnown = isJump && s.reachBody() && (s.code[i-2].arg >= s.firstResumeKey || s.bodyOffset == 0)
		s.isTerminated = true
	case opBlock, opLoop, opBrIf, opBrTable:
		isKnown = false
	}
	if !isKnown {
		return 0
	}
	return 1
}

// scanStackPointerRead consumes a read of the stack pointer, or a whole "SP += n" or "SP -= n".
func (s *frameScanner) scanStackPointerRead(i int) (length int) {
	code := s.code[i:]
	if !s.matchOps(i+3, opLocalTee, opGlobalSet) || code[3].arg != goStackPointerLocal {
		code[0].edit, code[0].frameOffset = editFrameAddress, s.offset
		return 1
	}
	switch {
	case code[1].op != opI32Const || code[1].arg > maxGoFrameBytes || code[4].arg != goStackPointerGlobal:
		return 0
	case code[2].op == opI32Add:
		s.offset += int32(code[1].arg)
	case code[2].op == opI32Sub:
		s.offset -= int32(code[1].arg)
	default:
		return 0
	}
	for i := range code[:5] {
		code[i].edit = editRemove
	}
	return 5
}

// scanCall consumes a call, the reload of the stack pointer, and the test of whether the callee is unwinding.
func (s *frameScanner) scanCall(i int) (length int) {
	if !s.isStackPointerReload(i+1) || i+3 >= len(s.code) {
		return 0
	}
	call, reload, next := &s.code[i], &s.code[i+1], &s.code[i+3]
	call.edit, call.frameOffset = editStoreStackPointer, s.offset
	reload.edit, s.code[i+2].edit = editRemove, editRemove
	switch {
	case next.op == opReturn: // A tail call.
		s.isTerminated = true
		return 4
	case next.op == opBrIf && (s.unwindLevel == 0 || next.arg != s.unwindLevel):
		return 0
	case next.op == opBrIf && len(s.ifOffsets) > 0:
		// Only morestack and sigpanic are called like this, and neither returns. The code after the if then has one predecessor.
		next.edit, s.isTerminated = editBranchAlways, true
		return 4
	case next.op == opBrIf:
		// A callee that moved the stack is treated as unwinding. The function then resumes here, with a new frame base.
		s.offset += goReturnAddressBytes
		reload.edit, reload.frameOffset = editCompareStackPointer, s.offset
		return 4
	case s.matchOps(i+3, opIf, opUnreachable, opEnd): // A call that cannot resume traps if its callee unwinds.
		s.offset += goReturnAddressBytes
		reload.edit, reload.frameOffset = editCompareStackPointer, s.offset
	}
	// Any other callee is an import or an assembly routine, which leaves the stack pointer unchanged.
	return 3
}

// scanEnd reports whether every path to the else or end at index i has the same offset.
func (s *frameScanner) scanEnd(i int, wasTerminated bool) bool {
	if depth := len(s.ifOffsets); depth > 0 {
		isConsistent := wasTerminated || s.offset == s.ifOffsets[depth-1]
		s.offset = s.ifOffsets[depth-1]
		if s.code[i].op == opEnd {
			s.ifOffsets = s.ifOffsets[:depth-1]
		}
		return isConsistent
	}
	switch remaining := len(s.code) - i; {
	case remaining == 1:
		return wasTerminated || s.unwindLevel > 0
	case remaining == 3 && s.unwindLevel > 0:
		return wasTerminated
	case s.code[i+1].op == opUnreachable: // The end of the dispatch loop, or an empty last segment.
		return true
	case !wasTerminated && !s.reachBody():
		return false
	}
	s.offset, s.code[i+1].startsSegment = s.bodyOffset, true
	return s.hasBodyOffset
}

// reachBody reports whether the current offset is that of every earlier jump and resume point.
func (s *frameScanner) reachBody() bool {
	if !s.hasBodyOffset {
		s.bodyOffset, s.hasBodyOffset = s.offset, true
	}
	return s.offset == s.bodyOffset
}
