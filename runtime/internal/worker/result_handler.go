package worker

import (
	"cmp"
	"context"
	"errors"
	"maps"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// runResultHandler runs the channel's handle_results step, if it has one, which may change outcome. It returns that step's effects.
func (c *Completer) runResultHandler(ctx context.Context, m *claimedMessage, outcome *storage.Outcome, attemptCount int) (*storage.Batch, error) {
	// With a positive CrashCount, the handler itself may be what crashes nodes.
	if outcome.Edges.Took(abi.EdgeCancelled) || m.entry.Progress.CrashCount > 0 {
		return nil, nil
	}
	handler, handlerName := m.channel, m.channel.Settings.HandleResults
	if handlerName != "" {
		handler = c.Catalog.GetChannel(handlerName)
	}
	if handler == nil || !handler.HasStep(abi.StepHandleResults) {
		if handlerName != "" {
			c.logHandlerFailure(m, "this node has no handle_results for the channel "+handlerName)
		}
		return nil, nil
	}
	metadata := m.buildRunMetadata()
	metadata.Attempt = attemptCount
	// The copy keeps outcome from escaping to the heap for channels that have no handler.
	metadata.AttemptOutcome = new(*outcome)
	metadata.AttemptEffects = m.effects
	metadata.LoadResultsFile = c.newResultsFileLoader(ctx, m)
	run := c.Executor.NewRun(ctx, handler, metadata)
	defer run.Close()
	result := run.RunStep(abi.StepHandleResults, c.buildInput(ctx, m.entry))
	m.appendLogs(result.Logs)
	// An InterruptError with StatusRetry is a store outage or a deadlock, not a failure of the handler.
	_, isInterrupted := errors.AsType[*executor.InterruptError](result.Err)
	switch {
	case result.Status == abi.StatusCancelled, result.Status == abi.StatusRetry && isInterrupted:
		return nil, result.Err
	case result.Status != abi.StatusOK:
		c.logHandlerFailure(m, result.ErrorDetail())
		return nil, nil
	}
	if err := applyHandlerResult(outcome, result); err != nil {
		c.logHandlerFailure(m, err.Error())
		return nil, nil
	}
	m.discardsResultsFile = result.OutcomeOverride.Edge == abi.EdgeSuccess
	return result.Effects, nil
}

// logHandlerFailure writes reason to the node's log and to the message's own.
func (c *Completer) logHandlerFailure(m *claimedMessage, reason string) {
	c.Logger.Warn("handle_results failed, so the default applies", "channel", m.entry.Channel, "id", m.entry.ID.String(), "error", reason)
	m.appendLogs([]model.LogLine{{
		Time: c.Store.Now().UTC(), Level: "error", Channel: m.entry.Channel,
		Text: truncate.Text("handle_results failed, so the attempt's outcome stands: "+reason, storage.MaxLogLineBytes),
	}})
}

// applyHandlerResult merges the registers, document and edge that handle_results set into outcome. On error, outcome is unchanged.
func applyHandlerResult(outcome *storage.Outcome, result executor.StepResult) (err error) {
	updated := *outcome
	updated.ReturnedRegisters = abi.Registers{}
	maps.Copy(updated.ReturnedRegisters, outcome.ReturnedRegisters)
	maps.Copy(updated.ReturnedRegisters, result.Returned)
	if result.IsWritten {
		updated.HasOutput, updated.Document, updated.ContentType = true, storage.Payload{Inline: result.Document.Bytes}, result.ContentType
	}
	if override := result.OutcomeOverride; cmp.Or(override.Edge, outcome.Edges[0]) == abi.EdgeSuccess {
		updated.Error = ""
		_, customEdge := outcome.Edges.Status()
		updated.Edges, err = abi.SuccessEdges(cmp.Or(updated.ReturnedRegisters[abi.EdgeRegister], customEdge))
		if err != nil {
			return err
		}
	} else if override.Edge != "" {
		updated.Edges, updated.Error = abi.Edges{abi.EdgeFail}, override.Error
	}
	*outcome = updated
	return nil
}
