package executor

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// maxTrialEffectBytes bounds the effects that a trial reports. Each counts for trialEffectOverheadBytes more than its size.
	maxTrialEffectBytes      = 8 * model.MiB
	trialEffectOverheadBytes = 1 << 10
)

// trialSimulator wraps a script's Processor, and is its Host. It passes no operation to the run, so a trial cannot reach the
// store, a secret or the network. Time passes only on its own clock.
type trialSimulator struct {
	processor.Processor
	// run supplies the deadline, the permissions and the sys.* registers.
	run   *Run
	stubs []model.Stub

	skippedTime time.Duration
	// state has the last write of each state key.
	state map[string]abi.Request
	// pending has the concurrent operations, in order of completion.
	pending    []simulatedOperation
	lastHandle abi.Handle

	requested      []abi.Request
	requestedBytes int
	logLines       []model.LogLine
	errorPosition  *model.SourcePosition
}

// simulatedOperation completes with answer once skippedTime reaches endTime.
type simulatedOperation struct {
	answer  abi.Answer
	endTime time.Duration
}

// Run implements processor.Processor.
func (s *trialSimulator) Run(step abi.Step, task *processor.Task) processor.Result {
	task.Host, s.pending, s.lastHandle = s, nil, 0
	result := s.Processor.Run(step, task)
	s.errorPosition = model.PositionOf(result.Err)
	return result
}

func (s *trialSimulator) CheckInterrupt() error    { return s.run.CheckInterrupt() }
func (s *trialSimulator) Context() context.Context { return s.run.Context() }
func (s *trialSimulator) Now() int64               { return s.run.Now() + int64(s.skippedTime) }

func (s *trialSimulator) ReadRandom(p []byte, use processor.RandomUse) { s.run.ReadRandom(p, use) }

func (s *trialSimulator) GetSystemRegister(name string) (string, bool) {
	return s.run.GetSystemRegister(name)
}

func (s *trialSimulator) Sleep(remaining, _ time.Duration) error {
	s.skippedTime += remaining
	return s.CheckInterrupt()
}

// Log keeps the line for the result, and not in the channel's log.
func (s *trialSimulator) Log(level abi.Level, text string) error {
	s.logLines = storage.TrimLogLines(append(s.logLines, model.LogLine{
		Time: time.Unix(0, s.Now()).UTC(), Level: strings.ToLower(logLevels[level].String()),
		Channel: s.run.channel.Name, Text: truncate.Text(text, storage.MaxLogLineBytes),
	}))
	return nil
}

func (s *trialSimulator) Do(request processor.Request) (processor.Answer, error) {
	run, spec := s.run, request.Op.Spec()
	if step := run.getStep(); !spec.AllowsStep(step) {
		return run.denyStep(request.Op, step)
	}
	timeout, err := parseDurationOption(request, abi.OptionTimeout)
	if err := cmp.Or(run.checkPermission(spec.Permission, request.Name), checkOptions(spec, request.Options), err); err != nil {
		return run.rejectOperation(err)
	}
	switch request.Op {
	case abi.OpAwait:
		return processor.Answer{Answer: s.awaitCompletion(timeout, request.Option(abi.OptionTimeout) != "")}, nil
	case abi.OpCancel:
		handle, pendingCount := abi.ParseHandle(request.Name), len(s.pending)
		s.pending = slices.DeleteFunc(s.pending, func(o simulatedOperation) bool { return o.answer.Handle == handle })
		return newLookupAnswer(nil, len(s.pending) < pendingCount), nil
	case abi.OpConfigGet, abi.OpSecretGet, abi.OpStateGet:
	default:
		if err := s.recordEffect(request.Request); err != nil {
			return processor.Answer{}, err
		}
	}
	operation := simulatedOperation{s.buildAnswer(request.Request), s.skippedTime}
	if operation.answer.Status == abi.StatusTimeout {
		operation.endTime += timeout
	}
	if !request.IsConcurrent() {
		s.skippedTime = operation.endTime
		return processor.Answer{Answer: operation.answer}, nil
	}
	s.lastHandle++
	operation.answer.Handle = s.lastHandle
	s.pending = append(s.pending, operation)
	slices.SortStableFunc(s.pending, func(a, b simulatedOperation) int { return cmp.Compare(a.endTime, b.endTime) })
	return processor.Answer{Handle: s.lastHandle}, nil
}

func (s *trialSimulator) recordEffect(request abi.Request) error {
	s.requestedBytes += trialEffectOverheadBytes + len(request.Name) + len(request.Data)
	for _, option := range request.Options {
		s.requestedBytes += len(option.Name) + len(option.Value)
	}
	if model.Size(s.requestedBytes) > maxTrialEffectBytes {
		return fmt.Errorf("the operations of a trial are past its limit of %s: try a smaller sample", maxTrialEffectBytes)
	}
	s.requested = append(s.requested, request)
	return nil
}

func (s *trialSimulator) awaitCompletion(timeout time.Duration, hasTimeout bool) abi.Answer {
	switch {
	case len(s.pending) > 0 && (!hasTimeout || s.pending[0].endTime <= s.skippedTime+timeout):
		next := s.pending[0]
		s.pending, s.skippedTime = s.pending[1:], max(s.skippedTime, next.endTime)
		return next.answer
	case hasTimeout:
		s.skippedTime += timeout
		return abi.Answer{Status: abi.StatusTimeout, Error: "the timeout elapsed"}
	default:
		return abi.Answer{Status: abi.StatusNotFound, Error: "no operation is pending"}
	}
}

// buildAnswer returns the result of request: the trial's own state, a stub, or else a default.
func (s *trialSimulator) buildAnswer(request abi.Request) abi.Answer {
	if write, isWritten := s.state[request.Name]; isWritten && request.Op == abi.OpStateGet {
		return newLookupAnswer(write.Data, write.Op == abi.OpStateSet).Answer
	}
	for _, stub := range s.stubs {
		if stub.Operation == request.Op && (stub.Name == "" || stub.Name == request.Name) {
			return newStubAnswer(stub)
		}
	}
	switch op := request.Op; {
	case op == abi.OpConfigGet:
		value, ok := s.run.channel.Settings.Config[request.Name]
		return newLookupAnswer([]byte(value), ok).Answer
	case op == abi.OpStateGet:
		return newLookupAnswer(nil, false).Answer
	case op == abi.OpStateSet, op == abi.OpStateDelete:
		s.state[request.Name] = request
		return abi.Answer{}
	case op == abi.OpWait:
		return abi.Answer{Status: abi.StatusTimeout, Error: "no notification arrives in a trial: add a stub for wait"}
	case op == abi.OpSecretGet, op == abi.OpHTTP, op == abi.OpHostCall, request.FillsResponseNamespace():
		return abi.Answer{Status: abi.StatusFailed, Error: fmt.Sprintf("a trial does not perform %s %.200q: add a stub for it", op, request.Name)}
	default:
		return abi.Answer{ID: storage.NewID().String()}
	}
}

func newStubAnswer(stub model.Stub) abi.Answer {
	if stub.Error != "" {
		return abi.Answer{Status: abi.StatusFailed, Error: stub.Error}
	}
	answer := abi.Answer{Data: stub.Document, ContentType: stub.ContentType, Edge: stub.Edge}
	if stub.Operation == abi.OpHTTP {
		header := abi.Header{}
		if stub.ContentType != "" {
			header["content-type"] = []string{stub.ContentType}
		}
		answer.Head = abi.FormatHead(cmp.Or(stub.StatusCode, http.StatusOK), header)
	}
	return answer
}
