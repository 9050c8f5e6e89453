package rewrite

// maxCopiedInstructions bounds the size of a loop condition that is copied.
const maxCopiedInstructions = 48

// findJumpSources sets each segment's firstJumpSource. Go enters a loop by a jump to its condition, which is at the bottom. The
// output has a copy of the condition in place of that jump, so that the loop is entered at its top and needs no dispatch.
func (d *dispatcher) findJumpSources() {
	for s := range d.segments {
		seg := &d.segments[s]
		addJump := func(target int) { d.segments[target].firstJumpSource = min(d.segments[target].firstJumpSource, s) }
		addJumps := func(start, end int) {
			for i := start; i < end; i++ {
				if _, target, ok := d.decodeJump(i); ok {
					addJump(target)
				}
			}
		}
		_, target, ok := d.decodeJump(seg.end - 1)
		if !ok || !d.isCopyableCondition(target, s) {
			addJumps(seg.start, seg.end)
			continue
		}
		seg.copiedCondition, d.segments[target].isCopied = target, true
		addJumps(seg.start, seg.end-1)
		addJumps(d.segments[target].start, d.segments[target].end)
		if d.fallsThrough(target) {
			addJump(target + 1)
		}
	}
}

// isCopyableCondition reports whether segment s is short, has no label of its own, and repeats a loop that starts after source.
func (d *dispatcher) isCopyableCondition(s, source int) (repeatsLoop bool) {
	seg := d.segments[s]
	if seg.isCopied || seg.end-seg.start > maxCopiedInstructions || s+1 == len(d.segments) || d.findKey(s+1) < 0 {
		return false
	}
	for i := seg.start; i < seg.end; i++ {
		_, target, isJump := d.decodeJump(i)
		switch instr := &d.code[i]; {
		case isJump:
			repeatsLoop = repeatsLoop || (source < target && target < s)
		case instr.op == opBrTable, (instr.op == opBr || instr.op == opBrIf) && instr.arg >= d.loopLevel:
			return false
		}
	}
	return repeatsLoop
}

func (d *dispatcher) fallsThrough(s int) bool { return d.code[d.segments[s].end-1].op != opBr }

// findKey returns the first key that selects segment s, or -1.
func (d *dispatcher) findKey(s int) int {
	if low, high := d.findKeyRange(s, s); low < high {
		return low
	}
	return -1
}

// isResumePoint reports whether a caller may pass a key that selects segment s. Go resumes a function after a call, and after
// a recovered panic at its call to deferreturn, which has no arguments and so is alone in its segment.
func (d *dispatcher) isResumePoint(s int) bool {
	const pushLength = 9 // the instructions that push a return address and the callee's key
	start := d.segments[s].start
	if d.frame == nil || d.code[start-2].op == opBrIf {
		return true
	}
	for d.code[start].op == opNop {
		start++
	}
	return d.matchOps(start+pushLength, opCall)
}

// isContinuation reports whether segment s is reached only from the end of the previous one.
func (d *dispatcher) isContinuation(s int) bool {
	return s > 0 && d.segments[s].firstJumpSource == len(d.segments) && !d.segments[s].isCopied && !d.isResumePoint(s)
}
