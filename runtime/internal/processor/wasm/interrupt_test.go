package wasm

import (
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// countingTimeoutHost times out at the hundredth CheckInterrupt, and on any Sleep.
type countingTimeoutHost struct {
	*fakeHost
	checkCount int
}

func (h *countingTimeoutHost) CheckInterrupt() error {
	h.checkCount++
	if h.checkCount >= 100 {
		return errTimeout
	}
	return nil
}

func (*countingTimeoutHost) Sleep(_, _ time.Duration) error { return errTimeout }

const succeedWAT = `(func (export "process") (result i32) (i32.const 0))`

// longRunningBodies are function bodies that do not return for hours.
var longRunningBodies = map[string]string{
	"loop":             `(loop (br 0))`,
	"double recursion": `(call $twice (i32.const 60))`,
	"huge fills":       `(drop (memory.grow (i32.const 255))) (loop (memory.fill (i32.const 0) (i32.const 1) (i32.const 0x1000000)) (br 0))`,
	"huge draws":       `(drop (memory.grow (i32.const 255))) (loop (drop (call $random (i32.const 0) (i32.const 0x1000000))) (br 0))`,
	"table growth":     `(loop (drop (table.grow 0 (ref.null func) (i32.const 1000))) (br 0))`,
	"sleep": `(i64.store (i32.const 24) (i64.const 3600_000_000_000))
		(drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))`,
}

func newLongRunningSpec(t testing.TB, body, fields string) ModuleSpec {
	return newWATSpec(t, `(table 1 funcref)
		(func $twice (param i32) (if (local.get 0) (then
			(call $twice (i32.sub (local.get 0) (i32.const 1))) (call $twice (i32.sub (local.get 0) (i32.const 1))))))
		(func $spin `+body+`) (func $step (result i32) (call $spin) (i32.const 0))`+fields)
}

func runWithOneAndAllCores(t *testing.T, test func(*testing.T)) {
	for _, cores := range []int{1, runtime.GOMAXPROCS(0)} {
		t.Run(fmt.Sprint(cores, " cores"), func(t *testing.T) {
			defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
			test(t)
		})
	}
}

func TestLongRunningStepsAreInterrupted(t *testing.T) {
	runWithOneAndAllCores(t, func(t *testing.T) {
		e := newEngine(t, EngineConfig{})
		for name, body := range longRunningBodies {
			m := prepareModule(t, e, newLongRunningSpec(t, body, `(export "process" (func $step)) (export "validate" (func $step)) (export "handle_results" (func $step))`))
			for _, step := range []abi.Step{abi.StepProcess, abi.StepValidate, abi.StepHandleResults} {
				task, host := newTask(t, "", longTimeout)
				timeoutHost := &countingTimeoutHost{fakeHost: host}
				task.Host = timeoutHost
				if result := m.Run(step, task); !errors.Is(result.Err, errTimeout) || timeoutHost.checkCount > 100 {
					t.Errorf("%s in step %d: got %+v after %d checks, expected a timeout after at most 100", name, step, result, timeoutHost.checkCount)
				}
			}
		}
	})
}

func TestLongRunningInitialisationIsRejected(t *testing.T) {
	runWithOneAndAllCores(t, func(t *testing.T) {
		e := newEngine(t, EngineConfig{})
		checkTimeout := func(body, field string) {
			spec := newLongRunningSpec(t, body, succeedWAT+field)
			spec.InitTimeout = 5 * time.Millisecond
			checkRejected(t, e, spec, "did not finish within the timeout of 5ms")
		}
		for _, body := range longRunningBodies {
			checkTimeout(body, `(start $spin)`)
		}
		for _, field := range []string{`(export "_initialize" (func $spin))`, `(export "steps" (func $step))`, `(export "reseed" (func $step))`} {
			checkTimeout(longRunningBodies["loop"], field)
		}
	})
}

// gcWaitingHost interrupts the run only after another goroutine has completed a garbage collection.
type gcWaitingHost struct {
	*fakeHost
	running, collected chan struct{}
}

func (h *gcWaitingHost) CheckInterrupt() error {
	select {
	case h.running <- struct{}{}:
	case <-h.collected:
		return errTimeout
	default:
	}
	return nil
}

func TestGuestLoopDoesNotBlockGarbageCollection(t *testing.T) {
	runWithOneAndAllCores(t, func(t *testing.T) {
		m := prepareModule(t, newEngine(t, EngineConfig{}), newLongRunningSpec(t, longRunningBodies["loop"], `(export "process" (func $step))`))
		task, host := newTask(t, "", longTimeout)
		gcHost := &gcWaitingHost{host, make(chan struct{}), make(chan struct{})}
		task.Host = gcHost
		go func() {
			<-gcHost.running
			runtime.GC()
			close(gcHost.collected)
		}()
		if result := m.Run(abi.StepProcess, task); !errors.Is(result.Err, errTimeout) {
			t.Errorf("got %+v, expected %v", result, errTimeout)
		}
	})
}

func TestGuestFaultFailsOnlyItsMessage(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	const growWAT = `(drop (memory.grow (i32.const 32)))`
	for body, text := range map[string]string{
		`unreachable`:                      "trapped: unreachable\nin faulty",
		`(drop (i32.load (i32.const -1)))`: "out of bounds memory access",
		`(call $faulty)`:                   errStackOverflow.Error() + "\nin faulty",
		`(call $exit (i32.const 0))`:       "exited with code 0",

		`(loop (drop (memory.grow (i32.const 100))) (br 0))`:                                                    "memory limit of 64 MiB",
		`(loop (br_if 0 (i32.ge_s (table.grow 0 (ref.null func) (i32.const 1000)) (i32.const 0)))) unreachable`: "unreachable",

		`(call $write (i32.const 65535) (i32.const 2))`:                                 "outside its memory",
		`(call $write (i32.const -1) (i32.const -1))`:                                   "outside its memory",
		`(drop (call $read (i32.const 65535) (i32.const 100)))`:                         "outside its memory",
		`(call $set (i32.const 0) (i32.const 1) (i32.const -8) (i32.const 16))`:         "outside its memory",
		`(drop (call $random (i32.const 1) (i32.const -1)))`:                            "outside its memory",
		`(drop (call $clock (i32.const 0) (i64.const 0) (i32.const 65530)))`:            "outside its memory",
		`(drop (call $poll (i32.const -1) (i32.const 0) (i32.const 1) (i32.const 0)))`:  "outside its memory",
		`(drop (call $print (i32.const 1) (i32.const -4) (i32.const 1) (i32.const 0)))`: "outside its memory",
		`(drop (call $answer (i32.const 9) (i32.const 0) (i32.const 0)))`:               "no part 9",

		growWAT + `(call $write (i32.const 0) (i32.const 0x100001))`:                                   "document limit",
		growWAT + `(drop (call $emit (i32.const 0) (i32.const 1) (i32.const 0) (i32.const 0x100001)))`: "document limit",
		`(drop (call $emit (i32.const 0) (i32.const 9000) (i32.const 0) (i32.const 0)))`:               "9000 bytes long",
		`(call $set (i32.const 0) (i32.const 1) (i32.const 0) (i32.const 5000))`:                       "registers limit",
		`(loop (call $option (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)) (br 0))`:         "options",
		`(call $type (i32.const 0) (i32.const 300))`:                                                   "content type",
		`(loop (call $log (i32.const 1) (i32.const 0) (i32.const 0)) (br 0))`:                          errLogLimit.Error(),
		`(i32.store (i32.const 4) (i32.const 100))
		 (loop (drop (call $print (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 8))) (br 0))`: errLogLimit.Error(),
	} {
		m := prepareModule(t, e, newWATSpec(t, `(table 1 funcref) (func $faulty `+body+`)
			(func (export "process") (result i32) (if (call $size) (then (call $faulty))) (i32.const 0))`))
		checkFailure(t, m, "now", text)
		runSuccessfully(t, m, "")
	}
}

func TestVerdicts(t *testing.T) {
	m := prepareModule(t, newEngine(t, EngineConfig{}), newWATSpec(t, `(func (export "process") (result i32) (call $size))`))
	for document, expected := range map[string]processor.Result{"": {}, "1": {Verdict: abi.Failed, Err: errNoErrorText}, "22": {Verdict: abi.Retry, Err: errNoErrorText}} {
		if _, got := runDocument(t, m, document); got.Verdict != expected.Verdict || !errors.Is(got.Err, expected.Err) {
			t.Errorf("%q: got %+v, expected %+v", document, got, expected)
		}
	}
	_, result := runDocument(t, m, "4444")
	checkErrorContains(t, result.Err, "verdict 4")
}

// BenchmarkStop reports the longest time that a guest runs past its deadline.
func BenchmarkStop(b *testing.B) {
	for name, body := range longRunningBodies {
		m := prepareModule(b, newEngine(b, EngineConfig{}), newLongRunningSpec(b, body, `(export "process" (func $step))`))
		b.Run(name, func(b *testing.B) {
			var maxOverrun time.Duration
			for b.Loop() {
				task, host := newTask(b, "", 20*time.Millisecond)
				m.Run(abi.StepProcess, task)
				maxOverrun = max(maxOverrun, time.Since(host.deadline))
			}
			b.ReportMetric(maxOverrun.Seconds()*1000, "ms-late")
		})
	}
}
