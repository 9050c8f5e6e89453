package memimage

import (
	"runtime"
	"time"

	"golang.org/x/sys/unix"
)

// faultWatch lets Reset skip the search for private pages. A page becomes private only through a page fault, and the kernel counts
// faults per thread: if the guest's thread had none, the previous search is still valid. Reading the count takes constant time and
// does not lock the address space.
type faultWatch struct {
	isWatching bool
	// faultCount was read no later than the start of the watch. repeatCount is the number of consecutive readings that had that value.
	faultCount  int64
	repeatCount int
	// threadID is the thread on which the last watch ended, at lastEnd. It is 0 if faultCount has been read since.
	threadID int
	lastEnd  time.Time
}

// The count that ended one watch may also start the next on the same thread, which saves a system call.
// That is safe because the count only grows: a fault between the two watches merely causes a search.
const (
	// maxFaultCountAge is far less than the kernel takes to reuse a thread id.
	maxFaultCountAge = time.Millisecond
	// minRepeatCount prevents reuse while the thread often changes or has faults, as when Go's heap grows: a search is far slower than a reading.
	minRepeatCount = 32
)

// Watch starts counting page faults, and locks the goroutine to its thread. Until Reset, Unwatch or Close, only the calling goroutine
// may write to the memory, and nothing may have written to it since the last Reset.
func (r *region) Watch() {
	if r.isTrackingEnabled() && !r.isWatching && detectSupport().countsFaults {
		r.startWatch()
	}
}

func (w *faultWatch) startWatch() {
	runtime.LockOSThread()
	w.isWatching = true
	if w.threadID == 0 || w.repeatCount < minRepeatCount || time.Since(w.lastEnd) > maxFaultCountAge {
		w.readFaultCount()
	}
}

// readFaultCount sets faultCount to the calling thread's count, and reports whether that left it unchanged.
func (w *faultWatch) readFaultCount() (isUnchanged bool) {
	previousCount := w.faultCount
	w.threadID, w.faultCount = 0, countThreadFaults()
	if w.faultCount < 0 || w.faultCount != previousCount {
		w.repeatCount = 0
		return false
	}
	w.repeatCount++
	return true
}

// Unwatch ends a Watch early, on the goroutine that began it. Call it before
// blocking or yielding, which are slow for a goroutine that is locked to a thread.
func (w *faultWatch) Unwatch() {
	if w.isWatching {
		w.isWatching = false
		runtime.UnlockOSThread()
	}
}

// endWatch reports whether a watch ran to its end without a page fault.
func (w *faultWatch) endWatch() bool {
	if !w.isWatching {
		return false
	}
	defer w.Unwatch()
	previousThreadID := w.threadID
	isUnchanged := w.readFaultCount()
	w.threadID, w.lastEnd = unix.Gettid(), time.Now()
	return isUnchanged && (previousThreadID == 0 || previousThreadID == w.threadID)
}

// countThreadFaults returns the calling thread's page fault count, or -1 if it is unavailable.
func countThreadFaults() int64 {
	var usage unix.Rusage
	if unix.Getrusage(unix.RUSAGE_THREAD, &usage) != nil {
		return -1
	}
	return int64(usage.Minflt + usage.Majflt) //nolint:unconvert // The fields are narrower on 32-bit systems.
}
