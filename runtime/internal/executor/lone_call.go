package executor

import (
	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// A lone call is a concurrent call that is its run's only operation, as in a script's `await c.call(...)`. It counts as in flight,
// but starts only at the guest's next host call. If that is an await with no timer, nothing else could complete first, so the call runs on
// the guest's goroutine. The journal has the same entries either way.

// isLoneCall reports whether op, which has just been added to the operations in flight, is a lone call. A Go function has none,
// since its other goroutines must be able to interrupt its await.
func (r *Run) isLoneCall(op *operation) bool {
	return op.request.Op == abi.OpCall && r.operations.hasOneOperation() && r.channel.Settings.Processor == model.ProcessorWasm
}

func (s *operationSet) hasOneOperation() bool { return len(s.pending) == 1 && len(s.inFlight) == 1 }

// takeLoneCall returns the lone call that has not started, or nil. The caller must start it.
func (r *Run) takeLoneCall() (op *operation) {
	if set := r.operations; set != nil {
		op, set.loneCall = set.loneCall, nil
	}
	return op
}

// launchLoneCall gives the lone call, if there is one, a goroutine.
func (r *Run) launchLoneCall() {
	if op := r.takeLoneCall(); op != nil {
		go r.runOperation(op)
	}
}

// startLoneCall starts the lone call, if there is one, and completes it too if the guest can wait for nothing else.
func (c *blockedCall) startLoneCall() error {
	if c.operations.loneCall == nil || !c.await.IsForAny || c.await.Timer != nil || !c.operations.hasOneOperation() {
		c.launchLoneCall()
		return nil
	}
	op := c.takeLoneCall()
	return c.runWithoutSlot(func() { c.performOperation(op) })
}
