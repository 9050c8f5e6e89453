package guest

import (
	"runtime"
	"syscall"

	"github.com/sluice/sluice/abi"
)

// Every message starts from a memory snapshot taken after init, so whatever
// the Go runtime sets up lazily would be set up, and undone, for each one.
//
// The collector keeps its usual pacing. It first runs when the heap nears 4 MB,
// which an ordinary message never reaches, and that is early enough for a
// channel with a small memory limit.
const (
	spareHeapBytes  = 2 << 20
	spareStackBytes = 16 << 10
	warmObjectBytes = 2 << 10
)

// These make the warm-up's allocations escape to the heap.
var (
	byteSink    []byte
	pointerSink []*byte
)

// isSnapshotUsed reports whether initialisation is shared by many messages, so that warming up pays.
func isSnapshotUsed() bool {
	_, disabled := syscall.Getenv(abi.EnvNoSnapshot)
	return !disabled
}

func init() {
	if !isSnapshotUsed() {
		return
	}
	byteSink = make([]byte, spareHeapBytes)
	byteSink = nil
	runtime.GC()
	// Growing the stack later would leave a copy of the program's frames, whose clock readings the host takes for seeds.
	growStack(0)
}

//go:noinline
func growStack(i int) byte { //nolint:unparam // the result keeps the compiler from removing the frame
	var frame [spareStackBytes]byte
	frame[i] = 1
	return frame[len(frame)-1-i]
}

// warmAllocator gives each small size class a span, with and without pointers. It also grows the stack on which exports
// run, which a collection shrinks.
func warmAllocator() {
	if !isSnapshotUsed() {
		return
	}
	growStack(0)
	for size := 8; size <= warmObjectBytes; size += max(8, size/128*8) {
		byteSink = make([]byte, size)
		pointerSink = make([]*byte, size/8)
	}
}

// initialWork is what was pending at the first call of hasPendingWork, which follows initialisation.
var initialWork struct {
	goroutineCount int
	hasTimer       bool
}

// hasPendingWork reports whether a warm-up sample left a goroutine or a timer.
func hasPendingWork() bool {
	if initialWork.goroutineCount == 0 {
		initialWork.goroutineCount, initialWork.hasTimer = runtime.NumGoroutine(), hasFunctionTimer()
		return false
	}
	if runtime.NumGoroutine() > initialWork.goroutineCount {
		runtime.Gosched() // A goroutine may have nothing left to do but exit.
	}
	return runtime.NumGoroutine() > initialWork.goroutineCount || hasFunctionTimer() && !initialWork.hasTimer
}
