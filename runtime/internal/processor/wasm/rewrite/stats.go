package rewrite

import "fmt"

// functionStats counts the features that determine a function's compile cost and frame size.
type functionStats struct {
	callCount         int64 // to functions of the module or its imports
	implicitCallCount int64 // other instructions that compile to a call
	edgeCount         int64 // control-flow edges between basic blocks
	localReadCount    int64
	localWriteCount   int64
	globalUseCount    int64
	valueCount        int64 // computed by instructions
	mergedLocalCount  int64 // locals that may need a phi node, summed over all blocks
	passedValueCount  int64 // values passed to and from calls and blocks
	usesVectors       bool
}

func (stats *functionStats) countInstruction(op opcode) {
	switch op {
	case opLocalGet:
		stats.localReadCount++
	case opLocalSet, opLocalTee:
		stats.localWriteCount++
	case opGlobalGet, opGlobalSet:
		stats.globalUseCount++
	case opCall, opCallIndirect:
		stats.callCount++
	case opLoop, opMemoryGrow, opMemoryCopy, opMemoryFill, opMemoryInit, opTableCopy, opTableFill, opTableGrow, opTableInit:
		stats.implicitCallCount++
		stats.edgeCount += 2
	case opBlock, opIf, opElse:
		stats.edgeCount++
	case opVector, opVectorMemory:
		stats.usesVectors = true
		stats.valueCount++
	case opUnreachable, opNop, opEnd, opBr, opBrIf, opBrTable, opReturn, opDrop, opI32Const, opI64Const:
	default:
		if op < opFirstStore || op > opLastStore {
			stats.valueCount++
		}
	}
}

// estimateFrameBytes estimates the size of the function's native frame. wazero gives each spilled value its own slot, so the
// frame grows with the body.
func (f *function) estimateFrameBytes() int64 {
	const linkageBytes = 64
	slotBytes := int64(8)
	if f.usesVectors {
		slotBytes = 16
	}
	return linkageBytes + slotBytes*(int64(f.localCount)+(f.valueCount+f.mergedLocalCount+f.passedValueCount)/valuesPerSpill)
}

// valuesPerSpill is the assumed number of values for each one that is spilled.
const valuesPerSpill = 4

// The compiler's time and memory grow with products, such as variables times basic blocks, so a few kilobytes of code can
// require gigabytes. The work is limited to workAllowance plus workPerByte times the code size. Padding raises that limit, so
// an upload's Cost must also be checked against absolute limits.
const (
	workAllowance = 250_000
	workPerByte   = 64
)

// estimateCompilerWork returns the superlinear part of the cost of compiling f, in the units of workAllowance.
func (m *module) estimateCompilerWork(f *function) int64 {
	mutable := int64(2*len(m.mutableGlobals) + m.importedGlobals)
	variables := min(int64(f.localCount), f.localReadCount) + min(mutable, f.globalUseCount)
	// Every function declares every global, and reloads the mutable ones after each call.
	globals := int64(len(m.globals))/8 + mutable*(1+f.callCount+f.implicitCallCount)
	return int64(f.localCount) + variables*f.edgeCount + f.passedValueCount + globals
}

func newTooComplexError(function uint32) error {
	return fmt.Errorf("function %d is too costly to compile: the module has too many locals, globals, "+
		"branches or arguments for its size; build it with optimisation, or split its largest functions", function)
}

func (m *module) countInitialTableEntries() (entries uint64) {
	for _, t := range m.tables {
		entries += uint64(t.minSize)
	}
	return entries
}

// limitTableGrowth sets each table's maximum, dividing the unused part of Limits.TableEntries among the tables that can grow.
func (m *module) limitTableGrowth() {
	var growableCount uint32
	for _, t := range m.tables {
		if t.canGrow {
			growableCount++
		}
	}
	unusedEntries := m.limits.TableEntries - uint32(m.countInitialTableEntries())
	for i := range m.tables {
		switch t := &m.tables[i]; {
		case t.canGrow:
			t.maxSize = min(t.maxSize, t.minSize+unusedEntries/growableCount)
		case !m.limits.AllowImportedState: // no other module can grow it either
			t.maxSize = t.minSize
		}
	}
}

// estimateOverheadBytes returns the value of Module.OverheadBytes.
func (m *module) estimateOverheadBytes() int64 {
	const (
		entryBytes     = 16 // a pointer, in a slice that doubles
		referenceBytes = 64 // what a function reference points to
		globalBytes    = 128
		segmentBytes   = 24
	)
	// The native stack doubles when it is full.
	total := 2 * (m.getStackLimit() + m.maxFrameBytes)
	for _, t := range m.tables {
		total += entryBytes * int64(t.maxSize)
	}
	return total + referenceBytes*int64(m.elementEntries) +
		globalBytes*int64(len(m.globals)+len(m.addedGlobals)) + segmentBytes*int64(m.elementCount+m.dataCount)
}
