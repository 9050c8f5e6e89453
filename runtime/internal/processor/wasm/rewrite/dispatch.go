package rewrite

import "slices"

// dispatcher is the dispatch loop that Go's compiler generates for a function:
//
//	loop
//	  block ... block
//	    local.get pc; br_table
//	  end  segment 0
//	  end  segment 1 ...
//	end
//
// Every jump is "i32.const key; local.set pc; br loop", which costs an indirect branch and keeps all locals live. Since the key
// is constant, emitRegions turns forward jumps into direct branches and backward jumps into loops.
type dispatcher struct {
	*emitter
	loopIndex, endIndex int    // indices of the loop and its end
	loopLevel           uint32 // in the original
	pc                  uint32 // index of the local that holds the key
	targets             []int  // the segment for each key, in ascending order; the last is the default
	segments            []segment
	// dispatchBranchCount and dispatchTargetCount count the br_ifs and the br_table targets of the output's dispatches.
	dispatchBranchCount, dispatchTargetCount int
}

// segment is the code between two consecutive ends of the dispatch loop's blocks.
type segment struct {
	start, end int // range of instruction indices
	// loopLast is the last segment of the loop that starts here, or -1.
	loopLast int
	// firstJumpSource is the first segment that jumps to this one, or the number of segments if none does.
	firstJumpSource int
	// copiedCondition is the loop condition that replaces this segment's final jump, or 0. isCopied is set on that condition.
	copiedCondition int
	isCopied        bool
	// loopKey is a key that selects this segment, if a loop starts here.
	loopKey uint32
	// label is the output level that a jump to this segment branches to: that of a block until the segment is emitted, and then
	// that of its loop.
	label uint32
}

// maxLoopDepth bounds how often a key is repeated in the output's br_tables.
const maxLoopDepth = 12

// findDispatcher returns nil unless the function has exactly the form that dispatcher describes.
func (e *emitter) findDispatcher() *dispatcher {
	isEmpty := func(i int, op opcode) bool { return e.code[i].op == op && e.code[i].hasEmptyBlockType }
	loop := slices.IndexFunc(e.code, func(instr instruction) bool { return instr.op == opLoop })
	if loop < 0 || !isEmpty(loop, opLoop) {
		return nil
	}
	readIndex := loop + 1
	for isEmpty(readIndex, opBlock) {
		readIndex++
	}
	if readIndex == loop+1 || e.code[readIndex].op != opLocalGet || e.code[readIndex+1].op != opBrTable || e.code[readIndex+2].op != opEnd {
		return nil
	}
	d := &dispatcher{emitter: e, loopIndex: loop, endIndex: int(e.code[loop].arg), pc: e.code[readIndex].arg, loopLevel: 1}
	for _, instr := range e.code[:loop] {
		switch instr.op {
		case opBlock, opIf:
			d.loopLevel++
		case opEnd:
			d.loopLevel--
		}
	}
	d.segments = make([]segment, readIndex-1-loop)
	for s := range d.segments {
		block := readIndex - 1 - s
		d.segments[s] = segment{start: int(e.code[block].arg) + 1, end: int(e.code[block-1].arg), loopLast: -1, firstJumpSource: len(d.segments)}
	}
	if !d.readTargets(e.branchTables[e.code[readIndex+1].arg]) || !d.isOnlyPCRead(readIndex) || !d.findLoops() || !d.nestLoops() {
		return nil
	}
	d.findJumpSources()
	return d
}

func (d *dispatcher) innermostLevel() uint32 { return d.loopLevel + uint32(len(d.segments)) }

// readTargets fills d.targets from the br_table's levels. It returns false unless they select segments in ascending order.
func (d *dispatcher) readTargets(levels []uint32) bool {
	d.targets = make([]int, len(levels))
	for key, level := range levels {
		if level <= d.loopLevel {
			return false
		}
		d.targets[key] = int(d.innermostLevel() - level)
	}
	return slices.IsSorted(d.targets)
}

// isOnlyPCRead reports whether only the instruction at readIndex depends on a key in pc, so that the output may overwrite pc.
// No outer loop can execute that instruction again, because the dispatch loop is the function's first.
func (d *dispatcher) isOnlyPCRead(readIndex int) bool {
	for i := range d.code {
		if instr := &d.code[i]; instr.op == opLocalGet && instr.arg == d.pc && i != readIndex && !d.followsPCWrite(i) {
			return false
		}
	}
	return true
}

// followsPCWrite reports whether "local.set pc; i32.const 0" precedes index i, as when Go uses pc as a temporary for the target
// of an indirect call.
func (d *dispatcher) followsPCWrite(i int) bool {
	return i >= 2 && d.code[i-1].op == opI32Const && d.code[i-2].op == opLocalSet && d.code[i-2].arg == d.pc
}

// decodeJump returns the key and the target segment of the jump whose br is at index i. ok is false for any other instruction.
func (d *dispatcher) decodeJump(i int) (key uint32, target int, ok bool) {
	br, set, constant := &d.code[i], &d.code[i-1], &d.code[i-2]
	if br.op != opBr || br.arg != d.loopLevel || set.op != opLocalSet || set.arg != d.pc || constant.op != opI32Const {
		return 0, 0, false
	}
	return constant.arg, d.targets[min(constant.arg, uint32(len(d.targets)-1))], true
}

// findLoops records the backward jumps. It returns false if anything but a jump branches to the dispatcher's loop or blocks,
// which the output omits.
func (d *dispatcher) findLoops() bool {
	for s, seg := range d.segments {
		isOmittedLevel := func(level uint32) bool { return level >= d.loopLevel && level < d.innermostLevel()-uint32(s) }
		for i := seg.start; i < seg.end; i++ {
			switch instr := &d.code[i]; instr.op {
			case opBr, opBrIf:
				key, target, ok := d.decodeJump(i)
				if !ok && isOmittedLevel(instr.arg) {
					return false
				}
				if ok && target <= s {
					d.segments[target].loopLast, d.segments[target].loopKey = s, key
				}
			case opBrTable:
				if slices.ContainsFunc(d.branchTables[instr.arg], isOmittedLevel) {
					return false
				}
			}
		}
	}
	return true
}

// nestLoops extends each loop to contain all loops that start inside it. It returns false if they nest deeper than
// maxLoopDepth.
func (d *dispatcher) nestLoops() bool {
	type loop struct{ first, last, depth int }
	var laterLoops []loop // stack of the outermost loops after s, with the nearest on top
	for s, seg := range slices.Backward(d.segments) {
		current := loop{first: s, last: seg.loopLast, depth: 1}
		if current.last < 0 {
			continue
		}
		for len(laterLoops) > 0 && laterLoops[len(laterLoops)-1].first <= current.last {
			inner := laterLoops[len(laterLoops)-1]
			laterLoops = laterLoops[:len(laterLoops)-1]
			current.last, current.depth = max(current.last, inner.last), max(current.depth, inner.depth+1)
		}
		if current.depth > maxLoopDepth {
			return false
		}
		d.segments[s].loopLast = current.last
		laterLoops = append(laterLoops, current)
	}
	return true
}
