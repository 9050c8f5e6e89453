package guesttest

import (
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/abi"
)

func (t *task) setOutcome(request abi.Request) {
	t.outcomeOverride = &Result{Edges: abi.Edges{request.Name}}
	if request.Name != abi.EdgeSuccess {
		t.outcomeOverride.Err = errors.New(string(request.Data))
	}
}

// applyHandlerResult returns the attempt's outcome with the changes made by handle_results.
func (t *task) applyHandlerResult(handlerResult Result) Result {
	outcome := t.attempt
	outcome.Retry, outcome.RetryAfter, outcome.Throttled = false, 0, false
	outcome.Logs, outcome.Replies = slices.Concat(outcome.Logs, handlerResult.Logs), slices.Concat(outcome.Replies, handlerResult.Replies)
	if handlerResult.Err != nil {
		outcome.Logs = append(outcome.Logs, Line{abi.LevelWarn, "handle_results failed, so the default applies: " + handlerResult.Err.Error()})
		return outcome
	}
	outcome.Returned = abi.Registers{}
	maps.Copy(outcome.Returned, t.attempt.Returned)
	maps.Copy(outcome.Returned, handlerResult.Returned)
	if t.isWritten {
		outcome.Document, outcome.ContentType = handlerResult.Document, handlerResult.ContentType
	}
	if t.outcomeOverride != nil {
		outcome.Edges, outcome.Err = t.outcomeOverride.Edges, t.outcomeOverride.Err
	}
	if outcome.Took(abi.EdgeSuccess) {
		outcome.Edges, outcome.Err = abi.SuccessEdges(outcome.Returned[abi.EdgeRegister])
	} else {
		outcome.Emitted, outcome.Notified = nil, nil
	}
	outcome.Emitted, outcome.Notified = slices.Concat(outcome.Emitted, handlerResult.Emitted), slices.Concat(outcome.Notified, handlerResult.Notified)
	return outcome
}
