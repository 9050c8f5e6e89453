package wasm

import "time"

const (
	// timerHistorySize exceeds the clock readings that a Go runtime takes between starting a timer and sleeping.
	timerHistorySize = 32
	// maxTimerElapsed is below the elapsed time that any ticker with a period under 1 s would appear to have.
	maxTimerElapsed = 500 * time.Millisecond
)

// timerHistory recovers the duration that a program requested. A language runtime
// asks WASI only for what remains of it: Go's time.Sleep(time.Second) arrives as 999.99 ms.
type timerHistory struct {
	// starts is a ring of times at which a timer may have started: clock readings and earlier deadlines.
	starts      [timerHistorySize]int64
	count       int
	lastReading int64
}

func (h *timerHistory) addStart(unixNanos int64) {
	h.starts[h.count%timerHistorySize] = unixNanos
	h.count++
}

func (h *timerHistory) addReading(unixNanos int64) {
	h.lastReading = unixNanos
	h.addStart(unixNanos)
}

// recoverDuration returns the full duration of a timer of which remaining is left. The timer
// started at a recorded time that is a whole number of milliseconds before its deadline.
func (h *timerHistory) recoverDuration(remaining time.Duration) time.Duration {
	if h.count == 0 {
		return remaining
	}
	total := remaining
	for _, start := range h.starts[:min(h.count, timerHistorySize)] {
		elapsed := time.Duration(h.lastReading - start)
		if elapsed < maxTimerElapsed && (elapsed+remaining)%time.Millisecond == 0 {
			total = max(total, elapsed+remaining)
		}
	}
	// A ticker's next period starts at this deadline.
	h.addStart(h.lastReading + int64(remaining))
	return total
}
