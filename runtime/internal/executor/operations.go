package executor

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

// parseMessage returns the message in request, and calls setOption for each option that is not part of the message.
func parseMessage(request processor.Request, setOption func(name, value string) error) (model.Message, error) {
	message := model.Message{Document: request.Data, Registers: request.Registers}
	for _, option := range request.Options {
		switch option.Name {
		case abi.OptionPass, abi.OptionConcurrent:
		case abi.OptionContentType:
			message.ContentType = option.Value
		default:
			if err := setOption(option.Name, option.Value); err != nil {
				return message, err
			}
		}
	}
	return message, nil
}

// parseDurationOption returns the value of the option name, or zero if it is absent.
func parseDurationOption(request processor.Request, name string) (time.Duration, error) {
	text := request.Option(name)
	if text == "" {
		return 0, nil
	}
	duration, err := model.ParseDuration(text)
	if err != nil {
		return 0, model.ErrInvalid.Errorf("%s: %w", name, err)
	}
	return duration, nil
}

// Do implements processor.Host. It performs request if the operation's row in abi.Operations allows it.
func (r *Run) Do(request processor.Request) (processor.Answer, error) {
	if mayBlock(request.Op) {
		defer r.addHostTime(time.Now())
	}
	r.lock()
	defer r.unlock()
	if request.Op != abi.OpAwait {
		r.launchLoneCall()
	}
	spec := request.Op.Spec()
	if step := r.getStep(); !spec.AllowsStep(step) {
		return r.denyStep(request.Op, step)
	}
	if err := cmp.Or(r.checkPermission(spec.Permission, request.Name), checkOptions(spec, request.Options), checkConcurrentOption(spec, request)); err != nil {
		return r.rejectOperation(err)
	}
	if policy := r.root.metadata.Policy; policy != nil && !policy.AllowsOperation(spec, request.Name) {
		return processor.Answer{}, r.root.abort(errPolicyViolation)
	}
	if request.IsConcurrent() {
		return r.startOperation(request)
	}
	return r.perform(request)
}

// perform implements request, which the run is allowed to make.
func (r *Run) perform(request processor.Request) (processor.Answer, error) {
	switch request.Op {
	case abi.OpCall:
		return r.callChannel(request)
	case abi.OpEmit:
		return r.emitMessage(request)
	case abi.OpRequest:
		return r.sendRequest(request)
	case abi.OpReply:
		return r.sendReply(request)
	case abi.OpNotify:
		return r.stageNotification(request)
	case abi.OpWait:
		return r.waitForNotification(request)
	case abi.OpRecordError:
		return r.rejectRecord(request)
	case abi.OpDefer:
		return r.deferReply(request)
	case abi.OpTaskResult:
		return r.getTaskResult(request.Name)
	case abi.OpOutcomeSet:
		return r.setOutcome(request)
	case abi.OpConfigGet:
		value, ok := r.channel.Settings.Config[request.Name]
		return newLookupAnswer([]byte(value), ok), nil
	case abi.OpSecretGet:
		return r.getSecret(request.Name)
	case abi.OpStateGet:
		return r.accessState(request, func() (processor.Answer, error) { return r.getState(request.Name) })
	case abi.OpStateSet, abi.OpStateDelete:
		return r.accessState(request, func() (processor.Answer, error) { return r.changeState(request) })
	case abi.OpHTTP:
		return r.sendHTTP(request)
	case abi.OpHostCall:
		return r.callHostFunction(request)
	case abi.OpAwait:
		return r.awaitCompletion(request)
	case abi.OpCancel:
		return r.cancelHandle(request.Name)
	case abi.OpCheckpoint:
		return r.makeCheckpoint()
	default:
		return processor.Answer{}, fmt.Errorf("the host does not implement the operation %q", request.Op)
	}
}

// getStep returns the step whose policy applies to the run. Calls nested in a validate step inherit its policy.
func (r *Run) getStep() abi.Step {
	switch {
	case r.isValidating:
		return abi.StepValidate
	case r.metadata.AttemptOutcome != nil:
		return abi.StepHandleResults
	default:
		return abi.StepProcess
	}
}

// denyStep reports that step may not use op. As the ABI specifies, this ends a process step, and is a failed answer in the others.
func (r *Run) denyStep(op abi.Op, step abi.Step) (processor.Answer, error) {
	switch step {
	case abi.StepValidate:
		return r.rejectOperation(fmt.Errorf("validation may have no effects: leave %s to process", op))
	case abi.StepHandleResults:
		return r.rejectOperation(fmt.Errorf("%s is not available in handle_results: use it in process", op))
	default:
		return processor.Answer{}, fmt.Errorf("%s is not available in process: use it only in handle_results", op)
	}
}

// checkOptions returns an error if spec neither accepts nor ignores one of options.
func checkOptions(spec abi.OpSpec, options []abi.Option) error {
	for _, option := range options {
		if !spec.AcceptsOption(option.Name) && !spec.IgnoresOption(option.Name) {
			return model.ErrInvalid.Errorf("unknown option %.64q: %s accepts %s", option.Name, spec.Op, cmp.Or(strings.Join(spec.Options, ", "), "none"))
		}
	}
	return nil
}

// rejectOperation returns err to the processor as a failed answer. Its own error is non-nil only if the run is interrupted.
func (r *Run) rejectOperation(err error) (processor.Answer, error) {
	answer := NewFailedResult(r.redactError(err)).toAnswer()
	answer.IsRefused = true
	return answer, r.CheckInterrupt()
}

func newLookupAnswer(value []byte, ok bool) processor.Answer {
	if !ok {
		return processor.Answer{Status: abi.StatusNotFound, Error: "there is no such value"}
	}
	return processor.Answer{Data: value}
}
