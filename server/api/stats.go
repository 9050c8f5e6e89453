package api

import "github.com/sluice/sluice/runtime/model"

// Stats is a model.Stats with the bucket bounds of its histograms.
type Stats struct {
	model.Stats
	// LatencyBounds are the upper bounds of the buckets of Runs.ByLatency, in seconds.
	LatencyBounds []float64 `json:"latencyBounds"`
}

// NewStats converts a tenant's stats.
func NewStats(stats model.Stats) Stats {
	converted := Stats{Stats: stats}
	converted.Channels = NewList(stats.Channels).Items
	for _, bound := range model.LatencyBounds {
		converted.LatencyBounds = append(converted.LatencyBounds, bound.Seconds())
	}
	return converted
}
