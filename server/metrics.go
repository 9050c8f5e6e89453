package server

import (
	"context"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

const (
	// scrapeTimeout limits a scrape's store reads to well within Prometheus's default timeout of 10 s.
	scrapeTimeout = 4 * time.Second
	// scrapeConcurrency is the number of tenants whose stats are read concurrently.
	scrapeConcurrency = 8
)

// newNodeRegistry returns the node-wide metrics, which only the first token may scrape.
func newNodeRegistry(rt *runtime.Runtime) *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(collector(func(w metricWriter) { w.writeMemory(rt.MemoryUse()) }))
	return registry
}

func getMetrics(rc *requestContext) error {
	ctx, cancel := context.WithTimeout(rc.context(), scrapeTimeout)
	defer cancel()
	registry := prometheus.NewRegistry()
	gatherers, tenants := prometheus.Gatherers{registry}, []runtime.TenantInfo{{Name: rc.Tenant}}
	if rc.Root && rc.request.Header.Get(api.HeaderTenant) == "" {
		gatherers = append(gatherers, rc.server.metrics)
		tenants, _ = rc.rt.Tenants().List(ctx) // If the store is down, the cached tenants still report their runs.
	}
	var group errgroup.Group
	group.SetLimit(scrapeConcurrency)
	group.Go(func() error {
		health, err := rc.rt.StoreHealth(ctx)
		return registry.Register(collector(func(w metricWriter) { w.writeHealth(health, err == nil) }))
	})
	for _, tenant := range tenants {
		group.Go(func() error {
			stats, err := rc.loadVisibleStats(ctx, rc.rt.Tenant(tenant.Name))
			return registry.Register(collector(func(w metricWriter) { w.writeStats(tenant.Name, stats, err == nil, !rc.isRestricted()) }))
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	response := rc.echo.Response()
	// The error means that response does not support deadlines, so it has no connection to hold open.
	_ = http.NewResponseController(response).SetWriteDeadline(time.Now().Add(time.Minute))
	promhttp.HandlerFor(gatherers, promhttp.HandlerOpts{}).ServeHTTP(response, rc.request)
	return nil
}

func getStats(rc *requestContext) error {
	stats, err := rc.loadVisibleStats(rc.context(), rc.rt)
	return rc.sendResult(api.NewStats(stats), err)
}

// loadVisibleStats returns the part of tenant's stats that the caller may see.
func (rc *requestContext) loadVisibleStats(ctx context.Context, tenant *runtime.Runtime) (runtime.Stats, error) {
	stats, err := tenant.Stats(ctx)
	stats.Channels = rc.filterByChannel(stats.Channels, func(c runtime.ChannelStats) string { return c.Name })
	stats.Sources = rc.filterByChannel(stats.Sources, func(s runtime.SourceStatus) string { return s.Channel })
	for i := range stats.Sources {
		// A failure may name the host's paths and servers.
		if source := &stats.Sources[i]; source.Detail != "" && !rc.Root {
			source.Detail = redactedCause
		}
	}
	if rc.isRestricted() {
		stats.StoredBytes = 0
	}
	return stats, err
}
