package executor

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/abi"
)

var stepNames = map[abi.Step]string{abi.StepProcess: abi.ExportProcess, abi.StepValidate: abi.ExportValidate, abi.StepHandleResults: abi.ExportHandleResults}

// getSpanContext returns a context with the nearest span: the run's own, a caller's, or the sender's.
func (r *Run) getSpanContext() context.Context {
	for run := r; run != nil; run = run.parent {
		if run.span != nil {
			return trace.ContextWithSpan(r.callerCtx, run.span)
		}
	}
	return withTraceContext(r.callerCtx, r.root.metadata.TraceContext)
}

func (r *Run) startSpan(step abi.Step) {
	kind := trace.SpanKindInternal
	if r.metadata.IsStored {
		kind = trace.SpanKindConsumer
	}
	_, r.span = r.Tracer.Start(r.getSpanContext(), stepNames[step]+" "+r.channel.Name, trace.WithSpanKind(kind))
	if r.span.IsRecording() {
		r.span.SetAttributes(
			attribute.String("messaging.system", "sluice"), attribute.String("messaging.destination.name", r.channel.Name),
			attribute.String("messaging.message.id", r.getMessageID().String()), attribute.String("sluice.tenant", r.Store.Tenant()),
			attribute.Int("sluice.attempt", r.root.metadata.Attempt),
		)
	}
}

// recordTelemetry updates the channel's metrics and ends the step's span. A step that will continue or be
// repeated (parked, a failed trial, restarted, or between record batches) is counted when it finishes.
func (r *Run) recordTelemetry(step abi.Step, result *StepResult) {
	metadata := &r.root.metadata
	isParked := r.durable != nil && r.durable.parkGuards != nil
	isFailedTrial := metadata.Policy != nil && result.Status != abi.StatusOK
	isUnfinished := isParked || isFailedTrial || result.RecordBatch.NextPosition != nil || r.getIsolation().MustRestart()
	var elapsed time.Duration
	if !r.startTime.IsZero() {
		elapsed = time.Since(r.startTime)
		r.recordUsage(elapsed, result.Status, step == abi.StepProcess && !isUnfinished)
	}
	if step == abi.StepProcess && !isUnfinished && !r.startTime.IsZero() {
		meter := &r.channel.Meters.Calls
		if r.parent == nil && (metadata.IsStored || metadata.Policy != nil) {
			meter = &r.channel.Meters.Queued
		}
		meter.RecordRun(result.Status, elapsed)
	}
	if r.span == nil {
		return
	}
	if isUnfinished {
		r.span.AddEvent("to be continued")
	} else {
		r.span.SetAttributes(attribute.StringSlice("sluice.edges", result.Edges))
		if result.Err != nil {
			r.span.SetStatus(codes.Error, result.ErrorDetail())
		}
	}
	r.span.End()
	result.TraceContext = encodeTraceContext(r.getSpanContext())
}
