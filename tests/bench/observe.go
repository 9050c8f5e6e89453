package main

import (
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/runtime"
)

func init() {
	for _, tracing := range []struct {
		name     string
		provider trace.TracerProvider
	}{{"no-exporter", nil}, {"noop-provider", noop.NewTracerProvider()}} {
		register(scenario{
			name: "operate/observe/" + tracing.name, subject: measureWithTracing(tracing.provider),
			peer: "Sluice, no trace, no scrape", baseline: echo.onSluice, target: 0.953,
		})
	}
}

// measureWithTracing calls within a sender's sampled trace, while the metrics are scraped once in each round.
func measureWithTracing(provider trace.TracerProvider) setupFunc {
	return func(e *env) round {
		rt := e.openConfiguredRuntime(runtime.Config{Tracing: provider}, onDisk, "echo")
		url, traced := e.serveAPI(rt), *e
		traced.ctx = trace.ContextWithRemoteSpanContext(e.ctx, trace.NewSpanContext(trace.SpanContextConfig{
			TraceID: trace.TraceID{1}, SpanID: trace.SpanID{1}, TraceFlags: trace.FlagsSampled,
		}))
		calls := echo.measureCalls(&traced, rt)
		return func() sample {
			var scrape errgroup.Group
			scrape.Go(func() error { return fetchURL(e, url+"/metrics") })
			s := calls()
			e.check(scrape.Wait())
			return s
		}
	}
}
