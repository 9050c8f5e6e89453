package guest

import (
	"math"
	"time"

	"github.com/sluice/sluice/abi"
)

// stepState is all the memory that the SDK writes for a message. The host restores each
// modified page, so it is one object, large enough to start on a page of its own.
type stepState struct {
	context Context
	run     execution
	task    hostTask
}

var currentStep = newStepState()

//go:noinline
func newStepState() *stepState { return new(stepState) }

//go:wasmexport process
func process() int32 { return runStep(handlers.process) }

//go:wasmexport validate
func validate() int32 { return runStep(handlers.validate) }

//go:wasmexport handle_results
func handleResults() int32 { return runStep(handlers.handleResults) }

//go:wasmexport steps
func steps() int32 {
	var registered abi.Step
	if handlers.process != nil {
		registered |= abi.StepProcess
	}
	if handlers.validate != nil {
		registered |= abi.StepValidate
	}
	if handlers.handleResults != nil {
		registered |= abi.StepHandleResults
	}
	if len(reseedHooks) > 0 {
		registered |= abi.FlagReseedHook
	}
	if hasPendingWork() {
		registered |= abi.FlagPendingWork
	}
	return int32(registered)
}

func runStep(handler Handler) int32 {
	if handler == nil {
		errorSet("the module has no handler for this step: call guest.Handle from init, since main never runs")
		return int32(abi.Failed)
	}
	state := currentStep
	state.task.isLoaded = false
	state.context.run, state.run.task = &state.run, &state.task
	verdict, delay, err := state.context.runHandler(handler)
	if err != nil {
		errorSet(err.Error())
	}
	if delay > 0 {
		retryAfter(int32(min((delay-1)/time.Millisecond+1, math.MaxInt32)))
	}
	return int32(verdict)
}
