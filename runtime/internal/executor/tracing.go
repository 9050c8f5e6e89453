package executor

import (
	"context"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

const (
	parentHeader = "traceparent"
	stateHeader  = "tracestate"
)

// encodeTraceContext returns the stored form of ctx's span: a W3C traceparent, followed by a
// space and the tracestate if there is one. It returns "" if ctx has no span.
func encodeTraceContext(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	if state := carrier[stateHeader]; state != "" {
		return carrier[parentHeader] + " " + state
	}
	return carrier[parentHeader]
}

// SplitTraceContext returns the two header values of an encoded trace context.
func SplitTraceContext(encoded string) (traceparent, tracestate string) {
	traceparent, tracestate, _ = strings.Cut(encoded, " ")
	return traceparent, tracestate
}

// withTraceContext returns ctx with the span of an encoded trace context, unless that is empty.
func withTraceContext(ctx context.Context, encoded string) context.Context {
	if encoded == "" {
		return ctx
	}
	parent, state := SplitTraceContext(encoded)
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{parentHeader: parent, stateHeader: state})
}

// injectTraceHeaders adds ctx's trace context to header, whose names are in lower case. It keeps the values that
// header has, and adds nothing to a header with its own traceparent, which belongs to another trace.
func injectTraceHeaders(ctx context.Context, header map[string][]string) {
	parent, state := SplitTraceContext(encodeTraceContext(ctx))
	if parent == "" || header[parentHeader] != nil {
		return
	}
	header[parentHeader] = []string{parent}
	if state != "" && header[stateHeader] == nil {
		header[stateHeader] = []string{state}
	}
}
