package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/sluice/sluice/cmd/sluice/internal/certs"
	"github.com/sluice/sluice/cmd/sluice/internal/manifest"
	"github.com/sluice/sluice/cmd/sluice/internal/otlp"
	"github.com/sluice/sluice/runtime"
)

// traceFlushTimeout limits the export of the remaining spans at shutdown.
const traceFlushTimeout = 3 * time.Second

// loadTLS returns nil for plain HTTP.
func (n *node) loadTLS(log *slog.Logger) (*tls.Config, error) {
	if n.tlsCert == "" && n.tlsKey == "" {
		return nil, nil
	}
	if n.tlsCert == "" || n.tlsKey == "" {
		return nil, errors.New("--tls-cert and --tls-key go together: give both")
	}
	pair, err := certs.LoadKeyPair(n.tlsCert, n.tlsKey, log)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key must name a PEM certificate and its key: %w", err)
	}
	return &tls.Config{GetCertificate: pair.GetCertificate}, nil
}

// startTracing configures the OTLP exporter. A failure is only logged, since the OTEL_ variables are often set for a whole cluster.
func (n *node) startTracing(ctx context.Context, log *slog.Logger) (flush func()) {
	logError := func(err error) {
		if err != nil {
			log.Warn("traces are not being exported", "error", err)
		}
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { log.Warn("an OTEL_ variable is invalid, so its default applies", "error", err) }))
	provider, err := otlp.NewTracerProvider(ctx, getBuildVersion())
	otel.SetErrorHandler(otel.ErrorHandlerFunc(logError))
	logError(err)
	if provider == nil {
		return func() {}
	}
	n.runtime.Tracing = provider
	return func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), traceFlushTimeout)
		defer cancel()
		logError(provider.Shutdown(ctx))
	}
}

// applyManifest applies m, which may be nil, to the default tenant.
func (n *node) applyManifest(ctx context.Context, rt *runtime.Runtime, m *manifest.Manifest) error {
	if m == nil {
		return nil
	}
	tenant, err := rt.Tenants().Get(ctx, runtime.DefaultTenant)
	if err != nil {
		return err
	}
	target := manifest.NewLocalTarget(rt)
	target.Caps, target.StartSource = tenant.Caps, rt.StartSource
	plan, err := n.data.planManifest(ctx, m, target, n.runtime.Limits)
	if err != nil {
		return err
	}
	if err := plan.Apply(ctx); err != nil {
		return cmp.Or(ctx.Err(), err)
	}
	for _, change := range plan.Changes {
		n.server.Logger.Info("applied", change.Kind, change.Name, "action", change.Action)
		for _, warning := range change.Warnings {
			n.server.Logger.Warn(warning, change.Kind, change.Name)
		}
	}
	return nil
}

// heapMargin is how far the Go heap may exceed the budget. Guests' memory and compiled code, which are mapped outside
// the heap, take at most the budget again, so this leaves 64 MiB for the binary under a cap of twice the budget plus 256 MiB.
const heapMargin = 192 * runtime.MiB

// limitHeap sets the Go memory limit, so that garbage does not grow the process past its documented size. GOMEMLIMIT overrides it.
func limitHeap(budget runtime.Size) {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(budget + heapMargin))
	}
}
