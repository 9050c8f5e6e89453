package executor

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/model"
)

// TryScript validates and processes trial.Message as the channel name would if it ran trial.Script.
func (e *Executor) TryScript(ctx context.Context, principal, name string, trial model.Trial) (model.TrialResult, error) {
	if err := cmp.Or(trial.Message.Check(e.Limits), checkStubs(trial.Stubs)); err != nil {
		return model.TrialResult{}, err
	}
	channel, unload, err := e.Catalog.NewTrialChannel(ctx, name, trial.Script, trial.UploaderChannels)
	if err != nil {
		return model.TrialResult{}, err
	}
	defer unload()
	simulator := &trialSimulator{Processor: channel.Processor, stubs: trial.Stubs, state: map[string]abi.Request{}}
	channel.Processor = simulator
	metadata := RunMetadata{Principal: principal, Attempt: 1}

	simulator.run = e.NewRun(ctx, channel, metadata)
	var result StepResult
	if err := simulator.run.validate(trial.Message); err != nil {
		result = NewFailedResult(err)
	} else {
		simulator.run = e.NewRun(ctx, channel, metadata)
		defer simulator.run.Close()
		result = simulator.run.RunStep(abi.StepProcess, newInput(trial.Message))
	}
	if errors.Is(result.Err, budget.ErrExhausted) {
		return model.TrialResult{}, model.ErrBusy.Errorf("%w", result.Err)
	}
	result.Logs = simulator.logLines
	return model.TrialResult{Result: result.ToCallResult(""), Position: simulator.errorPosition, Effects: simulator.requested, Warnings: channel.Info().Warnings}, nil
}

func checkStubs(stubs []model.Stub) error {
	for i, stub := range stubs {
		if !slices.Contains(abi.Ops, stub.Operation) {
			return model.ErrInvalid.Errorf("stubs[%d] has the operation %.40q: use one of %q", i, stub.Operation, abi.Ops)
		}
	}
	return nil
}
