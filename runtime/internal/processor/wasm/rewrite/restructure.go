package rewrite

import "slices"

// maxDispatchBranches is the number of br_ifs after which a function's dispatches use br_table, since wazero's compile time is
// quadratic in the number of br_ifs.
const maxDispatchBranches = 512

// emitRegions writes the dispatch loop as nested blocks and loops.
func (d *dispatcher) emitRegions() {
	// The original's loop and blocks have no counterpart in the output, so their entries in d.levels are placeholders.
	d.levels = append(d.levels, make([]uint32, len(d.segments)+1)...)
	d.openBlock(opBlock)
	d.emitRegion(0, len(d.segments)-1, false)
	d.closeBlock()
	d.levels = d.levels[:len(d.levels)-1]
	// The edges of the original's br_table and blocks are already counted, and cover the dispatches of a typical Go function.
	coveredEdges := 2 * (len(d.targets) + len(d.segments))
	d.edgeCount += int64(max(edgesPerBranch*d.dispatchBranchCount+d.dispatchTargetCount-coveredEdges, 0))
}

func (d *dispatcher) openBlock(op opcode) {
	d.out = d.out.openBlock(op)
	d.level++
}

func (d *dispatcher) closeBlock() {
	d.out = d.out.op(opEnd)
	d.level--
}

// emitRegion writes segments first to last as a sequence of parts, each an inner loop or a segment with its continuations, preceded by a dispatch on
// pc. A loop can be entered only at its start, so a jump into its middle goes through the loop's own dispatch.
func (d *dispatcher) emitRegion(first, last int, isLoop bool) {
	startsLoop := func(s int) bool { return d.segments[s].loopLast >= 0 && (s != first || !isLoop) }
	findPartEnd := func(s int) int {
		if startsLoop(s) {
			return d.segments[s].loopLast
		}
		for s < last && d.isContinuation(s+1) {
			s++
		}
		return s
	}
	regionLevel := d.level
	for s := first; s <= last; s = findPartEnd(s) + 1 {
		d.openBlock(opBlock)
	}
	for s, label := first, d.level; s <= last; label-- {
		for partEnd := findPartEnd(s); s <= partEnd; s++ {
			d.segments[s].label = label
		}
	}
	d.emitDispatch(first, last, isLoop)
	d.segments[first].label = regionLevel

	for s := first; s <= last; s = findPartEnd(s) + 1 {
		if !startsLoop(s) {
			d.closeBlock()
			for inner, partEnd := s, findPartEnd(s); inner <= partEnd; inner++ {
				d.emitSegment(inner)
			}
			continue
		}
		if s != first { // control may fall into the loop, with any value in pc
			d.out = d.out.i32(d.segments[s].loopKey).indexOp(opLocalSet, d.pc)
		}
		d.closeBlock()
		d.openBlock(opLoop)
		d.countAddedInstruction(opLoop)
		d.emitRegion(s, findPartEnd(s), true)
		d.closeBlock()
	}
}

// emitDispatch writes the branches on pc that select one of the segments first to last. It omits those that are never entered
// from outside, since each edge into a segment costs wazero its bounds checks and its register assignments.
func (d *dispatcher) emitDispatch(first, last int, isLoop bool) {
	isEntry := func(s int) bool { return d.isResumePoint(s) || d.segments[s].firstJumpSource < first }
	entries := []int{first}
	for s := first + 1; s <= last; s++ {
		if isEntry(s) {
			entries = append(entries, s)
		}
	}
	if isLoop && len(entries) == 1 {
		return
	}
	if len(entries) > 2 && d.dispatchBranchCount+len(entries) > maxDispatchBranches {
		d.emitEntryBranch(first)
		d.emitEntryTable(entries)
		return
	}
	for _, s := range entries {
		d.emitEntryBranch(s)
	}
	d.out = d.out.op(opUnreachable)
}

// findKeyRange returns the keys from low up to high, exclusive, that select the segments first to last.
func (d *dispatcher) findKeyRange(first, last int) (low, high int) {
	low, _ = slices.BinarySearch(d.targets, first)
	high, _ = slices.BinarySearch(d.targets, last+1)
	return low, high
}

// emitEntryBranch writes a br_if that is taken if pc selects segment s.
func (d *dispatcher) emitEntryBranch(s int) {
	low, high := d.findKeyRange(s, s)
	if low == high {
		return
	}
	d.out = d.out.indexOp(opLocalGet, d.pc)
	switch {
	case high == len(d.targets): // The default target.
		d.out = d.out.i32(uint32(low)).op(opI32GeU)
	case low == 0:
		d.out = d.out.i32(uint32(high)).op(opI32LtU)
	default:
		d.out = d.out.i32(uint32(low)).op(opI32Sub).i32(uint32(high - low)).op(opI32LtU)
	}
	d.out = d.out.indexOp(opBrIf, d.getSegmentDepth(s))
	d.dispatchBranchCount++
}

// emitEntryTable writes a br_table that selects one of entries, which are in ascending order. No caller passes the key of
// another segment, so such a key selects the first entry, which adds no edge into that segment.
func (d *dispatcher) emitEntryTable(entries []int) {
	low, high := d.findKeyRange(entries[0], entries[len(entries)-1])
	if low == high {
		d.out = d.out.op(opUnreachable)
		return
	}
	d.out = d.out.indexOp(opLocalGet, d.pc).i32(uint32(low)).op(opI32Sub, opBrTable).count(high - low - 1)
	for _, target := range d.targets[low:high] {
		if _, isEntry := slices.BinarySearch(entries, target); !isEntry {
			target = entries[0]
		}
		d.out = d.out.u32(d.getSegmentDepth(target))
	}
	d.dispatchTargetCount += high - low
}

func (d *dispatcher) getSegmentDepth(s int) uint32 { return d.level - d.segments[s].label }

// emitSegment writes segment s, and the loop condition that replaces its final jump.
func (d *dispatcher) emitSegment(s int) {
	d.levels = d.levels[:len(d.levels)-1]
	seg := d.segments[s]
	condition := seg.copiedCondition
	if condition == 0 {
		d.emitJumpingCode(s, seg.start, seg.end)
		return
	}
	d.emitJumpingCode(s, seg.start, seg.end-1)
	d.emitJumpingCode(s, d.segments[condition].start, d.segments[condition].end)
	for _, instr := range d.code[d.segments[condition].start:d.segments[condition].end] {
		d.countAddedInstruction(instr.op)
	}
	if d.fallsThrough(condition) {
		d.out = d.out.i32(uint32(d.findKey(condition+1))).indexOp(opLocalSet, d.pc).indexOp(opBr, d.getSegmentDepth(condition+1))
	}
}

// emitJumpingCode writes the instructions from start to end as part of segment s, with each jump as a direct branch. A backward
// jump also charges fuel.
func (d *dispatcher) emitJumpingCode(s, start, end int) {
	for i := start; i < end; i++ {
		if d.emitConditionalJump(i, s) {
			i += conditionalJumpLength - 1
			continue
		}
		_, target, ok := d.decodeJump(i)
		if !ok {
			d.emitInstruction(i)
			continue
		}
		if target <= s {
			d.out = d.m.addToMeter(d.out, -int64(d.getFuelBetween(d.segments[target].start, i)))
			d.out = d.m.compareFuel(d.out, opI32GeS).indexOp(opBrIf, d.getSegmentDepth(target)).indexOp(opCall, d.m.refuelFunction)
		}
		d.out = d.out.indexOp(opBr, d.getSegmentDepth(target))
	}
}

// conditionalJumpLength is the number of instructions in an if that holds only a jump.
const conditionalJumpLength = 5

// emitConditionalJump writes a forward jump from segment s that is the whole body of the if at index i as one br_if, and reports
// whether there was one. It sets pc on both paths, since every dispatch is preceded by a write to pc.
func (d *dispatcher) emitConditionalJump(i, s int) bool {
	if !d.code[i].hasEmptyBlockType || !d.matchOps(i, opIf, opI32Const, opLocalSet, opBr, opEnd) {
		return false
	}
	key, target, ok := d.decodeJump(i + 3)
	if !ok || target <= s {
		return false
	}
	d.out = d.out.i32(key).indexOp(opLocalSet, d.pc).indexOp(opBrIf, d.getSegmentDepth(target))
	return true
}
