package catalog

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog/metering"
	"github.com/sluice/sluice/runtime/model"
)

var resultNames = [...]string{
	abi.StatusOK: "success", abi.StatusFailed: "failure", abi.StatusRetry: "retry",
	abi.StatusNotFound: "failure", abi.StatusTimeout: "timeout", abi.StatusCancelled: "cancelled",
}

// ChannelMeters counts a channel's calls and queued runs on this node.
type ChannelMeters struct {
	Calls, Queued Meter
	// Usage holds what has not been written to the store yet.
	Usage metering.Counter
}

// Meter counts runs by status and duration, with atomic additions only.
type Meter struct {
	byStatus         [len(resultNames)]atomic.Uint64
	byLatency        [len(model.LatencyBounds) + 1]atomic.Uint64
	totalNanoseconds atomic.Int64
}

// RecordRun counts one run.
func (m *Meter) RecordRun(status abi.Status, duration time.Duration) {
	bucket := 0
	for bucket < len(model.LatencyBounds) && duration > model.LatencyBounds[bucket] {
		bucket++
	}
	m.byStatus[status].Add(1)
	m.byLatency[bucket].Add(1)
	m.totalNanoseconds.Add(int64(duration))
}

// Snapshot returns the current counts, or the zero value before the first run.
func (m *Meter) Snapshot() (runs model.Runs) {
	for status, name := range resultNames {
		if count := m.byStatus[status].Load(); count > 0 {
			if runs.ByResult == nil {
				runs.ByResult = map[string]uint64{}
			}
			runs.ByResult[name] += count
		}
	}
	if runs.ByResult != nil {
		runs.Seconds = time.Duration(m.totalNanoseconds.Load()).Seconds()
		runs.ByLatency = make([]uint64, len(m.byLatency))
		for i := range m.byLatency {
			runs.ByLatency[i] = m.byLatency[i].Load()
		}
	}
	return runs
}
