package executor

import (
	"errors"
	"fmt"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

var errRetryInNextBatch = errors.New("the record failed after its batch reached a limit, so the next batch repeats it")

// checkSuccessRoutes returns an error if a success of channel could not be routed because a target does not exist.
// It precedes the call for a record, whose external effects would otherwise be repeated at each retry.
func (r *Run) checkSuccessRoutes(channel *catalog.Channel) error {
	for _, target := range channel.Settings.Routes[abi.EdgeSuccess] {
		if _, err := r.Catalog.Lookup(r.getLazyContext(), target); err != nil {
			return fmt.Errorf("cannot route to %q: %w", target, err)
		}
	}
	return nil
}

// mayHaveReachedSharedLimit reports whether a record's call may have failed on a limit that the whole batch shares.
// An effect that exceeds the byte limit is not counted, so that limit is assumed once usage passes the batch threshold.
func (r *Run) mayHaveReachedSharedLimit() bool {
	usage, limits := &r.usage, &r.Limits
	return r.metadata.IsStored && (usage.effectCount > limits.Effects || usage.logBytes > int64(limits.Log) || usage.effectBytes > int64(limits.EffectBytes/8))
}

// routeRecord adds to the run's effects the messages that channel's routes send for result, the outcome of the call
// for one record. It adds none for an outcome that is not final. After an error the record must be called again.
func (r *Run) routeRecord(channel *catalog.Channel, request *processor.Request, input model.Message, result *StepResult) error {
	switch {
	case result.Status == abi.StatusFailed && !request.IsFirstRecord && r.mayHaveReachedSharedLimit():
		return errRetryInNextBatch
	case len(channel.Settings.Routes) == 0, result.Status != abi.StatusOK && result.Status != abi.StatusFailed:
		return nil
	}
	outcome := storage.Outcome{Edges: result.Edges, ReturnedRegisters: result.Returned, Error: result.ErrorDetail()}
	documentBytes := len(input.Document)
	if result.IsWritten {
		outcome.HasOutput, outcome.Document.Inline, outcome.ContentType = true, result.Document.Bytes, result.ContentType
		documentBytes = len(result.Document.Bytes)
	}
	for _, edge := range result.Edges {
		for range channel.Settings.Routes[edge] {
			if err := r.chargeEffect(documentBytes + input.Registers.Size() + result.Returned.Size()); err != nil {
				return err
			}
		}
	}
	metadata := &r.root.metadata
	entry := storage.Entry{ID: r.getMessageID(), Envelope: storage.Envelope{
		Document: storage.Payload{Inline: input.Document}, ContentType: input.ContentType, Registers: input.Registers,
		Principal: metadata.Principal, Priority: model.DefaultPriority, HopCount: metadata.HopCount, TraceContext: metadata.TraceContext,
	}}
	routed, err := r.Producer.RouteOutcome(r.getLazyContext(), channel.Settings.Routes, &entry, &outcome, result.TraceContext)
	if routed != nil {
		r.getEffects().Append(routed)
	}
	return err
}
