package executor

import (
	"cmp"
	"errors"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

// callChannel implements the guest's call operation: it validates the message, runs the channel request.Name in a nested run,
// and appends that run's effects to those of r.
func (r *Run) callChannel(request processor.Request) (processor.Answer, error) {
	var options model.CallOptions
	message, err := parseMessage(request, options.Set)
	if err := cmp.Or(err, message.Check(r.Limits)); err != nil {
		return r.rejectOperation(err)
	}
	channel, err := r.lookupCallee(request.Name)
	if err == nil && request.IsRecord {
		err = r.checkSuccessRoutes(channel)
	}
	if err != nil {
		return r.rejectOperation(err)
	}
	nested, err := r.newNestedRun(channel)
	if err != nil {
		return r.rejectOperation(err)
	}
	defer nested.Close()
	nested.timeout = options.Timeout
	var result StepResult
	err = r.runWithoutSlot(func() {
		if channel.ValidationHash != 0 {
			if err := r.validateNested(channel, message); err != nil {
				result = NewFailedResult(err)
				return
			}
		}
		result = nested.RunStep(abi.StepProcess, newInput(message))
	})
	r.root.hasNestedOutOfMemory = r.root.hasNestedOutOfMemory || errors.Is(result.Err, budget.ErrExhausted)
	if err == nil && request.IsRecord {
		if err := r.routeRecord(channel, &request, message, &result); err != nil {
			return r.rejectOperation(err)
		}
	}
	if result.Effects != nil {
		r.getEffects().Append(result.Effects)
	}
	return result.toAnswer(), err
}

func (r *Run) lookupCallee(name string) (*catalog.Channel, error) {
	channel, err := r.Catalog.Lookup(r.getLazyContext(), name)
	if err == nil && !channel.HasStep(abi.StepProcess) {
		err = channel.NewNotCallableError()
	}
	return channel, err
}
