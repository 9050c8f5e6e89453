package executor

import (
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/benchswitch"
)

// A run's CPU time is the time since its clock started, less hostTime. Reading the thread's CPU clock
// instead would add two system calls to every call, and tie the goroutine to its thread.

// resetHostTime excludes everything before now, such as the wait for a slot, from the run's CPU time.
func (r *Run) resetHostTime() { r.hostTime.Store(int64(time.Since(r.startTime))) }

// addHostTime excludes the time since start from the run's CPU time.
func (r *Run) addHostTime(start time.Time) { r.hostTime.Add(int64(time.Since(start))) }

// recordUsage charges the run's CPU time, and counts the run if isFinished. elapsed is the time since its clock started.
func (r *Run) recordUsage(elapsed time.Duration, status abi.Status, isFinished bool) {
	if benchswitch.SkipMetering.Load() {
		return
	}
	r.Catalog.Usage.AddCPUTime(r.channel.Name, &r.channel.Meters.Usage, max(0, elapsed-time.Duration(r.hostTime.Load())))
	if isFinished {
		r.Catalog.Usage.CountRun(r.channel.Name, &r.channel.Meters.Usage, status)
	}
}

// mayBlock is false for the frequent operations that use only memory, which are not worth timing.
func mayBlock(op abi.Op) bool { return op != abi.OpConfigGet && op != abi.OpRecordError }
