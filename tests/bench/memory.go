package main

import (
	"math"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
)

// readResidentBytes reads one line of /proc/self/status, in bytes.
func (e *env) readResidentBytes(memory string) float64 {
	status, err := os.ReadFile("/proc/self/status")
	e.check(err)
	line := regexp.MustCompile(memory + `:\s*(\d+) kB`).FindSubmatch(status)
	if line == nil {
		e.Fatalf("/proc/self/status has no %s", memory)
	}
	kib, err := strconv.ParseFloat(string(line[1]), 64)
	e.check(err)
	return kib * 1024
}

// measurePeakGrowth returns the peak number of bytes that work adds to this process's resident memory, which unlike
// the heap includes guests' instances. It returns NaN on systems other than Linux.
func (e *env) measurePeakGrowth(work func()) float64 {
	if runtime.GOOS != "linux" {
		work()
		return math.NaN()
	}
	debug.FreeOSMemory()
	const resetPeak = "5"
	e.check(os.WriteFile("/proc/self/clear_refs", []byte(resetPeak), 0))
	before := e.readResidentBytes("VmRSS")
	work()
	return max(0, e.readResidentBytes("VmHWM")-before)
}
