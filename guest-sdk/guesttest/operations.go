package guesttest

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
)

// maxDepth is the host's default limit on nested calls.
const maxCallDepth = 32

func (t *task) Do(request abi.Request) (abi.Answer, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	into := cmp.Or(request.Option(abi.OptionInto), abi.NamespaceCalled)
	if err := abi.CheckResponseNamespace(into); err != nil {
		return abi.Answer{}, err
	}
	answer, returned, err := t.dispatch(request)
	if request.FillsResponseNamespace() {
		t.message.Registers, answer.Returned = t.message.Registers.Receive(into, returned), returned
	}
	return answer, err
}

// dispatch performs request if abi.Operations allows it in the current step.
func (t *task) dispatch(request abi.Request) (answer abi.Answer, returned abi.Registers, err error) {
	switch spec := request.Op.Spec(); {
	case t.mode == modeValidate && !spec.AllowsStep(abi.StepValidate):
		return newFailedAnswer("validation may have no effects: leave %s to process", request.Op), nil, nil
	case t.mode == modeHandleResults && t.caller == nil:
		if !spec.AllowsStep(abi.StepHandleResults) {
			return newFailedAnswer("%s is not available in handle_results: use it in process", request.Op), nil, nil
		}
	case !spec.AllowsStep(abi.StepProcess):
		return answer, nil, fmt.Errorf("%s is only for handle_results: use guesttest.HandleResults", request.Op)
	}
	switch request.Op {
	case abi.OpCall:
		answer, returned = t.call(request)
	case abi.OpEmit, abi.OpRequest:
		if request.FillsResponseNamespace() {
			answer, returned = t.sendSyncRequest(request)
		} else {
			answer = t.stageMessage(request)
		}
	case abi.OpReply:
		answer = t.reply(request)
	case abi.OpDefer:
		answer = t.deferReply(request)
	case abi.OpTaskResult:
		answer, returned = t.attempt.toAnswer(), t.attempt.Returned
		if request.Name == abi.ResultsFile {
			answer = abi.Answer{Data: t.attempt.ResultsFile}
		}
	case abi.OpOutcomeSet:
		t.setOutcome(request)
	case abi.OpRecordError:
		answer = t.rejectRecord(request)
	case abi.OpNotify:
		answer = t.notify(request)
	case abi.OpWait:
		answer = t.wait(request)
	case abi.OpConfigGet:
		answer = lookupValue(t.message.Config, request.Name)
	case abi.OpSecretGet:
		answer = lookupValue(t.message.Secrets, request.Name)
	case abi.OpStateGet:
		answer = t.getState(request.Name)
	case abi.OpStateSet, abi.OpStateDelete:
		answer = t.changeState(request)
	case abi.OpHTTP:
		answer = t.sendHTTP(request)
	case abi.OpHostCall:
		answer, _ = t.call(abi.Request{Name: HostFunction(request.Name), Data: request.Data})
	case abi.OpCheckpoint:
		answer = t.checkpoint()
	default:
		err = fmt.Errorf("guesttest does not implement the operation %s", request.Op)
	}
	return answer, returned, err
}

func (t *task) buildMessage(request abi.Request) Message {
	return Message{Document: bytes.Clone(request.Data), ContentType: request.Option(abi.OptionContentType), Registers: t.message.Registers.Pass(request.Values(abi.OptionPass))}
}

// newStubTask returns a task for the stub that request names, or nil and the answer that describes the failure.
func (t *task) newStubTask(request abi.Request) (*task, abi.Answer) {
	if t.channels[request.Name] == nil {
		return nil, newChannelNotFoundAnswer(request.Name)
	}
	if t.depth == maxCallDepth {
		return nil, newFailedAnswer("calls are nested past the depth limit of %d", maxCallDepth)
	}
	systemRegisters := maps.Clone(t.systemRegisters)
	systemRegisters[abi.SysChannel] = request.Name
	return &task{environment: t.environment, mode: t.mode, message: t.buildMessage(request), systemRegisters: systemRegisters, depth: t.depth + 1, operation: t.operation}, abi.Answer{}
}

func (t *task) call(request abi.Request) (abi.Answer, abi.Registers) {
	callee, failure := t.newStubTask(request)
	if callee == nil {
		return failure, nil
	}
	callee.caller = t
	result := callee.run(t.channels[request.Name])
	t.staged.add(result.Emitted, result.Notified)
	return result.toAttemptAnswer(), result.Returned
}

// toAttemptAnswer is toAnswer for a result that may request a retry.
func (r Result) toAttemptAnswer() abi.Answer {
	answer := r.toAnswer()
	if r.Retry {
		answer.Status = abi.StatusRetry
	}
	return answer
}

func (t *task) stageMessage(request abi.Request) abi.Answer {
	if _, ok := t.channels[request.Name]; !ok {
		return newChannelNotFoundAnswer(request.Name)
	}
	emitted := Emitted{
		Message: t.buildMessage(request), ID: t.newID(), Channel: request.Name, OrderKey: request.Option(abi.OptionOrderKey),
		Delay: getDurationOption(request, abi.OptionDelay), WaitForRoom: getDurationOption(request, abi.OptionWaitForRoom),
		Request: request.Op == abi.OpRequest, TTL: getDurationOption(request, abi.OptionTTL),
	}
	if priority, err := strconv.Atoi(request.Option(abi.OptionPriority)); err == nil {
		emitted.Priority = &priority
	}
	t.staged.emitted = append(t.staged.emitted, emitted)
	return abi.Answer{ID: emitted.ID}
}

func (t *task) rejectRecord(request abi.Request) abi.Answer {
	line, _ := strconv.Atoi(request.Option(abi.OptionLine))
	if t.caller != nil || t.deferTimeout > 0 || line < 0 {
		return newFailedAnswer("only a message's own process step can reject records, and not after it has deferred")
	}
	t.rejected = append(t.rejected, Rejected{line, bytes.Clone(request.Data), request.Name})
	return abi.Answer{}
}

func (e *environment) newID() string {
	e.lastID++
	return "test-" + strconv.Itoa(e.lastID)
}

// toAnswer converts r to the answer for a final outcome, which never has abi.StatusRetry.
func (r Result) toAnswer() abi.Answer {
	answer := abi.Answer{Data: r.Document, ContentType: r.ContentType}
	answer.Status, answer.Edge = r.Edges.Status()
	if r.Err != nil {
		answer.Error = r.Err.Error()
	}

	return answer
}

// getDurationOption returns zero for an absent option. The SDK never writes a malformed value.
func getDurationOption(request abi.Request, option string) time.Duration {
	d, _ := time.ParseDuration(request.Option(option))
	return d
}

func newFailedAnswer(format string, args ...any) abi.Answer {
	return abi.Answer{Status: abi.StatusFailed, Error: fmt.Sprintf(format, args...)}
}

func newChannelNotFoundAnswer(channel string) abi.Answer {
	return abi.Answer{Status: abi.StatusNotFound, Error: fmt.Sprintf("no channel %q: add a stub to guesttest.Channels", channel)}
}
