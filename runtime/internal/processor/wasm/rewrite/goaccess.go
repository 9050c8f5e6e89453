package rewrite

// Go computes addresses in 64 bits and wraps one anew for each access, so wazero never sees the same value twice. accessGrouper
// finds the accesses whose addresses differ by a constant, and makes them share one value and one bounds check.

const (
	// sharedAddressCount is the number of locals that hold shared addresses. They are reused in rotation.
	sharedAddressCount = 4
	// maxSharedOffset bounds the offsets that are added to a shared address.
	maxSharedOffset = 1 << 16
	// frameValue and constantValue are the origins of the stack pointer and of constants. Other values are numbered after them.
	frameValue, constantValue = 1, 2
)

// symbolicValue is an unknown value, identified by origin, plus a constant.
type symbolicValue struct {
	origin int32
	offset int64
	// producer is the index of the local.get or i32.wrap_i64 that pushed the value, or 0 for any other instruction.
	producer int
}

// sharedAddress is the content of one of the locals that hold shared addresses.
type sharedAddress struct {
	symbolicValue
	// definition is the instruction that sets the local. check is the one that checks it for the current run of straight-line code.
	definition, check *instruction
}

// accessGrouper is reused for each function of a module.
type accessGrouper struct {
	*function
	frame       *goFrame
	originCount int32
	stack       []symbolicValue
	locals      []symbolicValue
	// firstValidOrigin invalidates the entries of locals that were set in earlier segments.
	firstValidOrigin int32
	localEpochs      []int32
	// accesses has, at the index of each instruction that produces an address, the access that consumes it.
	accesses []memoryAccess
}

type memoryAccess struct {
	address symbolicValue
	instr   *instruction
}

// groupAccesses adds the edits that share addresses, and sets frame.checkedBytes.
func (g *accessGrouper) groupAccesses(f *function, frame *goFrame) {
	*g = accessGrouper{
		function: f, frame: frame, originCount: constantValue, firstValidOrigin: constantValue, stack: g.stack[:0],
		locals:      append(g.locals[:0], make([]symbolicValue, f.localCount)...),
		localEpochs: append(g.localEpochs[:0], make([]int32, f.localCount)...),
		accesses:    append(g.accesses[:0], make([]memoryAccess, len(f.code))...),
	}
	g.evaluateCode()
	g.assignEdits()
}

func (g *accessGrouper) newValue() symbolicValue {
	g.originCount++
	return symbolicValue{origin: g.originCount}
}

func (g *accessGrouper) pop() symbolicValue {
	if len(g.stack) == 0 {
		return g.newValue()
	}
	top := g.stack[len(g.stack)-1]
	g.stack = g.stack[:len(g.stack)-1]
	return top
}

func (g *accessGrouper) setLocal(index uint32, value symbolicValue) symbolicValue {
	value.producer = 0
	g.locals[index], g.localEpochs[index] = value, g.firstValidOrigin
	return value
}

// evaluateCode fills g.accesses, by evaluating each segment symbolically.
func (g *accessGrouper) evaluateCode() {
	ifDepth := 0
	for i := g.frame.bodyStart; i < len(g.code); i++ {
		instr := &g.code[i]
		if instr.startsSegment {
			g.firstValidOrigin = g.newValue().origin
		}
		switch {
		case instr.edit == editRemove:
		case instr.op == opIf:
			ifDepth, g.stack = ifDepth+1, g.stack[:0]
		case instr.op == opEnd:
			ifDepth, g.stack = max(ifDepth-1, 0), g.stack[:0]
		case ifDepth > 0 && (instr.op == opLocalSet || instr.op == opLocalTee): // The assignment is conditional.
			g.setLocal(instr.arg, g.newValue())
			g.stack = g.stack[:0]
		default:
			g.evaluateInstruction(i)
		}
	}
}

// evaluateInstruction applies instruction i to g.stack and g.locals. An instruction that it does not know clears the stack.
func (g *accessGrouper) evaluateInstruction(i int) {
	instr := &g.code[i]
	var result symbolicValue
	switch op := instr.op; {
	case instr.edit == editFrameAddress:
		result = symbolicValue{origin: frameValue, offset: int64(instr.frameOffset - g.frame.baseOffset), producer: i}
	case op == opLocalGet && g.localEpochs[instr.arg] == g.firstValidOrigin:
		result = g.locals[instr.arg]
	case op == opLocalGet:
		result = g.setLocal(instr.arg, g.newValue())
	case op == opLocalTee:
		result = g.setLocal(instr.arg, g.pop())
	case op == opLocalSet:
		g.setLocal(instr.arg, g.pop())
		return
	case op == opI64Const && instr.arg < maxSharedOffset:
		result = symbolicValue{origin: constantValue, offset: int64(instr.arg)}
	case op == opI64Add:
		result = g.add(g.pop(), g.pop())
	case op == opI32WrapI64:
		result = g.pop()
		result.producer = i
	case op == opI64ExtendU: // It preserves the low 32 bits, which are all that an address uses.
		result = g.pop()
		result.producer = 0
	case op >= opFirstLoad && op <= opLastStore:
		g.recordAccess(instr)
		return
	case op.countOperands() >= 0 && instr.edit != editCompareStackPointer:
		g.stack = g.stack[:max(len(g.stack)-op.countOperands(), 0)]
		result = g.newValue()
	default:
		g.stack = g.stack[:0]
		return
	}
	g.stack = append(g.stack, result)
}

func (g *accessGrouper) add(right, left symbolicValue) symbolicValue {
	if right.origin != constantValue {
		return g.newValue()
	}
	return symbolicValue{origin: left.origin, offset: left.offset + right.offset}
}

// recordAccess applies instr, a load or a store, to g.stack.
func (g *accessGrouper) recordAccess(instr *instruction) {
	isStore := instr.op >= opFirstStore
	if isStore {
		g.pop()
	}
	if address := g.pop(); address.producer > 0 && address.offset+int64(instr.arg) < maxSharedOffset {
		g.accesses[address.producer] = memoryAccess{address, instr}
	}
	if !isStore {
		g.stack = append(g.stack, g.newValue())
	}
}

// assignEdits visits the addresses in the order in which they are computed, which for a store precedes its operand's loads.
func (g *accessGrouper) assignEdits() {
	var shared [sharedAddressCount]sharedAddress
	nextSlot, ifDepth, isFrameChecked := 0, 0, true
	for i := g.frame.bodyStart; i < len(g.code); i++ {
		producer, access := &g.code[i], &g.accesses[i]
		isFrameChecked = isFrameChecked && !producer.startsSegment
		switch {
		case producer.op == opIf:
			ifDepth++
		case producer.op == opEnd:
			ifDepth = max(ifDepth-1, 0)
		case access.instr == nil:
		case access.address.origin == frameValue:
			g.useFrameBase(producer, access, !isFrameChecked && ifDepth == 0)
			isFrameChecked = isFrameChecked || ifDepth == 0
		case access.address.origin != constantValue && ifDepth == 0 && !g.reuseAddress(shared[:], producer, access):
			producer.checkedBytes = access.instr.arg + access.instr.op.getAccessBytes()
			shared[nextSlot] = sharedAddress{symbolicValue: access.address, definition: producer, check: producer}
			nextSlot = (nextSlot + 1) % sharedAddressCount
		}
		if producer.op.mayLeaveBlock() { // A later access may never run, so no earlier check may include it.
			for slot := range shared {
				shared[slot].check = nil
			}
		}
	}
}

func (g *accessGrouper) useFrameBase(producer *instruction, access *memoryAccess, needsCheck bool) {
	offset := uint32(access.address.offset) + access.instr.arg
	g.frame.checkedBytes = max(g.frame.checkedBytes, offset+access.instr.op.getAccessBytes())
	access.instr.edit, access.instr.arg = editAccessOffset, offset
	producer.edit = editUseFrameBase
	if needsCheck {
		producer.edit = editCheckFrameBase
	}
}

// reuseAddress makes access use one of the shared addresses, and reports whether there was a suitable one.
func (g *accessGrouper) reuseAddress(shared []sharedAddress, producer *instruction, access *memoryAccess) bool {
	for slot := range shared {
		candidate := &shared[slot]
		if candidate.origin != access.address.origin || candidate.offset > access.address.offset {
			continue
		}
		candidate.definition.edit, candidate.definition.arg = editShareAddress, uint32(slot)
		producer.edit, producer.arg = editUseSharedAddress, uint32(slot)
		access.instr.edit, access.instr.arg = editAccessOffset, access.instr.arg+uint32(access.address.offset-candidate.offset)
		if candidate.check == nil {
			candidate.check = producer
		}
		candidate.check.checkedBytes = max(candidate.check.checkedBytes, access.instr.arg+access.instr.op.getAccessBytes())
		return true
	}
	return false
}
