package guest

import (
	"math"
	"time"
	"unsafe"
)

// runtimeTimer mirrors the Go runtime's timer, up to the heap that holds it.
type runtimeTimer struct {
	_            uintptr
	_            [3]uint32
	when, period int64
	function     unsafe.Pointer
	_            any
	_            uintptr
	heap         *timerHeap
}

// timerHeap mirrors the start of the runtime's set of timers. A module has one.
type timerHeap struct {
	_       uintptr
	entries []struct {
		timer *runtimeTimer
		_     int64
	}
}

// runtimeTimers is nil if this Go version uses a different layout. afterFuncCallback is the function of each timer from time.AfterFunc.
var runtimeTimers, afterFuncCallback = findRuntimeTimers()

// findRuntimeTimers starts a timer, and verifies that it has the expected fields and is in the heap that it names.
func findRuntimeTimers() (*timerHeap, unsafe.Pointer) {
	probe := time.AfterFunc(math.MaxInt64, func() {})
	defer probe.Stop()
	timer := &(*struct {
		_ time.Timer
		runtimeTimer
	})(unsafe.Pointer(probe)).runtimeTimer
	if timer.when != math.MaxInt64 || timer.period != 0 || timer.heap == nil {
		return nil, nil
	}
	for _, entry := range timer.heap.entries {
		if entry.timer == timer {
			return timer.heap, timer.function
		}
	}
	return nil, nil
}

// hasFunctionTimer reports whether a timer from time.AfterFunc may be pending. No other timer can run code in a program with one goroutine.
func hasFunctionTimer() bool {
	if runtimeTimers == nil {
		return true
	}
	for _, entry := range runtimeTimers.entries {
		if entry.timer.function == afterFuncCallback && entry.timer.when > 0 {
			return true
		}
	}
	return false
}
