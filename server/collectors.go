package server

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
)

func newMetricDesc(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("sluice_"+name, help, labels, nil)
}

var (
	runsMetric        = newMetricDesc("runs_total", "Runs that have ended on this node.", "tenant", "channel", "mode", "result")
	durationMetric    = newMetricDesc("run_duration_seconds", "How long runs took on this node.", "tenant", "channel", "mode")
	queueMetric       = newMetricDesc("queue_messages", "Entries of a queue, on all nodes.", "tenant", "channel", "queue")
	runningMetric     = newMetricDesc("running_messages", "Entries of the work queue that a node or worker holds.", "tenant", "channel")
	delayedMetric     = newMetricDesc("delayed_messages", "Entries of the work queue that are not due yet.", "tenant", "channel")
	oldestMetric      = newMetricDesc("oldest_message_age_seconds", "How long the longest-waiting message has been ready.", "tenant", "channel")
	storedMetric      = newMetricDesc("stored_bytes", "What the tenant keeps in the store.", "tenant")
	storeUpMetric     = newMetricDesc("store_up", "Whether the store answered this scrape.", "tenant")
	writableMetric    = newMetricDesc("store_writable", "Whether the store accepts new messages.")
	dataLostMetric    = newMetricDesc("store_data_lost", "Whether this node has detected, in the last 24 hours, that the store lost acknowledged commits.")
	sourceStateMetric = newMetricDesc("source_state", "Whether a source on this node is in the state.", "tenant", "source", "channel", "state")
	sourceItemsMetric = newMetricDesc("source_items_total", "Items that a source has emitted or rejected on this node.", "tenant", "source", "channel", "result")
	usedMetric        = newMetricDesc("memory_used_bytes", "How much of this node's memory budget is taken.")
	budgetMetric      = newMetricDesc("memory_budget_bytes", "This node's memory budget.")

	gaugeValues = map[bool]float64{false: 0, true: 1}

	// runResults are all reported from a channel's first run onward, so that rate() detects its first failure.
	runResults = []string{"success", "failure", "retry", "timeout", "cancelled"}
)

// metricWriter receives the metrics of one scrape.
type metricWriter chan<- prometheus.Metric

func (w metricWriter) writeGauge(desc *prometheus.Desc, value float64, labels ...string) {
	w <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (w metricWriter) writeRuns(runs runtime.Runs, tenant, channel, mode string) {
	if len(runs.ByLatency) == 0 {
		return
	}
	for _, result := range runResults {
		w <- prometheus.MustNewConstMetric(runsMetric, prometheus.CounterValue, float64(runs.ByResult[result]), tenant, channel, mode, result)
	}
	bounds, buckets, count := runtime.LatencyBounds(), map[float64]uint64{}, uint64(0)
	for i, bucketCount := range runs.ByLatency {
		count += bucketCount
		if i < len(bounds) {
			buckets[bounds[i].Seconds()] = count
		}
	}
	w <- prometheus.MustNewConstHistogram(durationMetric, count, runs.Seconds, buckets, tenant, channel, mode)
}

// collector adapts a function to prometheus.Collector.
type collector func(metricWriter)

// Describe declares no metrics, which lets a registry hold one collector of the same metrics for each tenant.
func (collector) Describe(chan<- *prometheus.Desc) {}

func (c collector) Collect(metrics chan<- prometheus.Metric) { c(metrics) }

// writeStats reports one tenant's stats. storeUp is false if the store was unreachable, in which case stats has only the runs.
// hasAllChannels is false if stats is filtered for a token that is restricted to channels.
func (w metricWriter) writeStats(tenant string, stats runtime.Stats, storeUp, hasAllChannels bool) {
	for _, channel := range stats.Channels {
		w.writeRuns(channel.Calls, tenant, channel.Name, "call")
		w.writeRuns(channel.Queued, tenant, channel.Name, "queued")
	}
	for _, source := range stats.Sources {
		w.writeSource(source)
	}
	if !storeUp {
		w.writeGauge(storeUpMetric, 0, tenant)
		return
	}
	w.writeGauge(storeUpMetric, 1, tenant)
	if hasAllChannels {
		w.writeGauge(storedMetric, float64(stats.StoredBytes), tenant)
	}
	for _, channel := range stats.Channels {
		for _, queue := range model.Queues {
			w.writeGauge(queueMetric, float64(channel.Queues[queue]), tenant, channel.Name, string(queue))
		}
		var age float64
		if !channel.Oldest.IsZero() {
			age = max(stats.Time.Sub(channel.Oldest).Seconds(), 0)
		}
		w.writeGauge(oldestMetric, age, tenant, channel.Name)
		w.writeGauge(runningMetric, float64(channel.Running), tenant, channel.Name)
		w.writeGauge(delayedMetric, float64(channel.Delayed), tenant, channel.Name)
	}
}

func (w metricWriter) writeSource(source runtime.SourceStatus) {
	for _, state := range model.SourceStates {
		w.writeGauge(sourceStateMetric, gaugeValues[state == source.State], source.Tenant, source.Name, source.Channel, string(state))
	}
	for result, count := range map[string]uint64{"emitted": source.Emitted, "rejected": source.Rejected} {
		w <- prometheus.MustNewConstMetric(sourceItemsMetric, prometheus.CounterValue, float64(count), source.Tenant, source.Name, source.Channel, result)
	}
}

// writeHealth reports the store's health, which is known only if storeUp is set.
func (w metricWriter) writeHealth(health runtime.StoreHealth, storeUp bool) {
	w.writeGauge(writableMetric, gaugeValues[storeUp && health.WriteRefusal == ""])
	if storeUp {
		w.writeGauge(dataLostMetric, gaugeValues[health.DataLoss != ""])
	}
}

// writeMemory reports the node's memory budget.
func (w metricWriter) writeMemory(used, budget runtime.Size) {
	w.writeGauge(usedMetric, float64(used))
	w.writeGauge(budgetMetric, float64(budget))
}
