package rewrite

import "time"

// Cost estimates what wazero needs to compile a module. Every instruction adds to it, so padding cannot lower it.
// The constants were fitted to wazero 1.12 on amd64, with functions that repeat one instruction.
type Cost struct {
	// FunctionBytes is the compiler's working memory for the most expensive function, whose index is Function.
	FunctionBytes int64
	Function      uint32
	// CodeBytes is the size of the machine code of all functions.
	CodeBytes int64
	// Time is the CPU time for all functions, on the machine that the constants were fitted on.
	Time time.Duration
}

const (
	// The compiler's working memory, in bytes.
	bytesPerWorkUnit    = 128 // of estimateCompilerWork
	bytesPerEdge        = 2100
	bytesPerPassedValue = 350
	// edgesPerBranch is the number of edges that cost as much as one br_if.
	edgesPerBranch = 3

	// workingBytesPerCodeByte is the ratio of that memory to the machine code that results.
	workingBytesPerCodeByte = 112
	codeBytesPerFunction    = 160

	timePerWorkingByte = time.Nanosecond
	timePerWorkUnit    = 500 * time.Nanosecond
	// These two passes are quadratic within a function.
	timePerBranchPair   = 16 * time.Nanosecond
	timePerLoopEdgePair = 96 * time.Nanosecond
)

// countAddedInstruction includes in f's cost an instruction that only the output has.
func (f *function) countAddedInstruction(op opcode) {
	f.addedOps = append(f.addedOps, op)
	f.countInstruction(op)
}

// addCost adds the cost of f, the emitted function with the given index, to m.cost.
func (m *module) addCost(f *function, index uint32) {
	reloadedGlobals := int64(2*len(m.mutableGlobals)) * (f.callCount + f.implicitCallCount)
	workingBytes := bytesPerEdge*f.edgeCount + bytesPerPassedValue*(f.passedValueCount+reloadedGlobals)
	var branchCount, loopCount int64
	addInstruction := func(op opcode) {
		switch op {
		case opIf, opBrIf:
			branchCount++
		case opLoop:
			loopCount++
		}
		workingBytes += getWorkingBytes(op)
	}
	for i := range f.code {
		addInstruction(f.code[i].op)
	}
	for _, op := range f.addedOps {
		addInstruction(op)
	}
	work := m.estimateCompilerWork(f)
	if total := workingBytes + bytesPerWorkUnit*work; total > m.cost.FunctionBytes {
		m.cost.FunctionBytes, m.cost.Function = total, index
	}
	m.cost.CodeBytes += codeBytesPerFunction + workingBytes/workingBytesPerCodeByte + work/2
	m.cost.Time += timePerWorkingByte*time.Duration(workingBytes) + timePerWorkUnit*time.Duration(work) +
		timePerBranchPair*time.Duration(branchCount*branchCount) + timePerLoopEdgePair*time.Duration(loopCount*f.edgeCount)
}

// getWorkingBytes returns the compiler's working memory for one instruction, apart from its edges and passed values.
func getWorkingBytes(op opcode) int64 {
	switch op {
	case opNop, opDrop, opEnd, opBlock, opLocalGet, opLocalSet, opLocalTee:
		return 50
	case opI32Const, opI64Const, opBr, opReturn:
		return 250
	case opCall, opVector:
		return 1600
	case opIf, opBrIf, opUnreachable:
		return 4500
	case opLoop, opCallIndirect, opTableGet, opTableSet:
		return 11_000
	case opMemoryGrow, opMemoryCopy, opMemoryFill, opMemoryInit, opTableCopy, opTableFill, opTableGrow, opTableInit:
		return 26_000
	}
	if op.accessesMemory() || op.hasRangeCheck() {
		return 3900
	}
	return 650
}

// hasRangeCheck reports whether op is an integer division, or a conversion that
// compiles to several branches: from a float to an integer, or from an unsigned i64 to a float.
func (op opcode) hasRangeCheck() bool {
	isDivision := op >= 0x6d && op <= 0x70 || op >= 0x7f && op <= 0x82
	isTruncation := op >= 0xa8 && op <= 0xab || op >= 0xae && op <= 0xb1 || op>>8 == prefixBulk && op < opMemoryInit
	return isDivision || isTruncation || op == 0xb5 || op == 0xba
}
