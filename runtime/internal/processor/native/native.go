// Package native runs an embedder's Go function as a processor, with the same
// guest.Context that a Go module gets.
package native

import (
	"fmt"
	"runtime/debug"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

func (p Processor) getHandler(step abi.Step) model.Handler {
	switch step {
	case abi.StepValidate:
		return p.Validate
	case abi.StepHandleResults:
		return p.HandleResults
	default:
		return p.Process
	}
}

// Processor adapts a Function.
type Processor model.Function

// Steps is the set of steps that have a handler.
func (p Processor) Steps() (steps abi.Step) {
	for _, step := range []abi.Step{abi.StepProcess, abi.StepValidate, abi.StepHandleResults} {
		if p.getHandler(step) != nil {
			steps |= step
		}
	}
	return steps
}

// Run implements processor.Processor. A panic fails that message only.
func (p Processor) Run(step abi.Step, task *processor.Task) (result processor.Result) {
	defer func() {
		if cause := recover(); cause != nil {
			_ = task.Log(abi.LevelError, string(debug.Stack())) // The run fails either way.
			result = processor.NewFailedResult(fmt.Errorf("panic: %v", cause))
		}
	}()
	// A module is aborted if its stored document cannot be read. A function cannot be aborted, and would see an empty document.
	if _, err := task.Document(); err != nil {
		return processor.NewFailedResult(err)
	}
	result.Verdict, result.RetryAfter, result.Err = guest.Run(task, func(c *guest.Context) error {
		return p.getHandler(step)(processor.LazyContext{Host: task.Host}, c)
	})
	return result
}
