package wasm

import "github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"

// An instance's native stack is charged as it grows. Reserving the maximum would halve the number of Go instances in a budget.
const (
	// The native stack starts at nativeStackStepBytes, and grows by as much at a time.
	nativeStackStepBytes = 512 << 10
	// maxModuleStackBytes applies to every module but the script engine.
	maxModuleStackBytes = 4 << 20
)

func newRewriteLimits() rewrite.Limits {
	limits := rewrite.DefaultLimits()
	limits.StackBytes, limits.CanGrowStack = nativeStackStepBytes, true
	return limits
}

// handleStackOverflow lets the native stack grow by one step, and charges the budgets for it. At the limit it aborts the run.
func (inst *instance) handleStackOverflow() {
	const chargeFactor = 2 // A native stack doubles when it is full.
	inst.addedStackBytes += nativeStackStepBytes
	switch added := inst.addedStackBytes; {
	case inst.js == nil && added >= maxModuleStackBytes, added > maxNativeStackBytes+nativeStackMarginBytes:
		inst.trap(errStackOverflow)
	case added >= maxNativeStackBytes:
		// This repeats within the margin, since a later recursion may use less of the C stack than the one that set the limit.
		inst.js.setStackLimit(max(inst.js.getStackLimit(), uint64(uint32(inst.js.getStackPointer().Get()))))
	}
	memory := &inst.memory
	memory.extraStackBytes = max(memory.extraStackBytes, chargeFactor*inst.addedStackBytes)
	inst.abortOnError(memory.reserveBudget(int64(len(memory.Bytes()))))
}

// restoreGlobals returns the globals to their saved values, and with them the stack's limit to its first step.
func (inst *instance) restoreGlobals() error {
	inst.addedStackBytes = 0
	_, err := inst.call(inst.restore)
	return err
}
