package wasm

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/memimage"
)

func runConcurrently(callerCount int, work func(caller int)) {
	var group sync.WaitGroup
	for caller := range callerCount {
		group.Go(func() { work(caller) })
	}
	group.Wait()
}

// stateMutation is one kind of guest state. check is non-zero if mutate ran earlier, or if the initialised state was lost.
type stateMutation struct{ fields, check, mutate string }

var stateMutations = map[string]stateMutation{
	"memory": {
		`(func (export "_initialize") (drop (memory.grow (i32.const 1))) (i32.store (i32.const 70000) (i32.const 5)))`,
		`(i32.or (i32.load (i32.const 9000)) (i32.ne (i32.load (i32.const 70000)) (i32.const 5)))`,
		`(i32.store (i32.const 9000) (i32.const 1)) (i32.store (i32.const 70000) (i32.const 1))`,
	},
	"grown memory": {
		``,
		`(i32.or (i32.ne (memory.grow (i32.const 3)) (i32.const 1)) (i32.load (i32.const 200000)))`,
		`(i32.store (i32.const 200000) (i32.const 1))`,
	},
	"memory written by the host": {``, `(i64.ne (i64.load (i32.const 30000)) (i64.const 0))`, `(drop (call $random (i32.const 20000) (i32.const 20000)))`},
	"global": {
		`(global $g (mut f64) (f64.const 0)) (func $start (global.set $g (f64.const 5))) (start $start)`,
		`(f64.ne (global.get $g) (f64.const 5))`, `(global.set $g (f64.const 1))`,
	},
	"vector global": {
		`(global $g (mut v128) (v128.const i64x2 0 0)) (func (export "_initialize") (global.set $g (v128.const i64x2 0 5)))`,
		`(i64.ne (i64x2.extract_lane 1 (global.get $g)) (i64.const 5))`, `(global.set $g (v128.const i64x2 1 1))`,
	},
	"table": {
		`(table 2 funcref) (elem declare func $size) (func (export "_initialize") (table.set 0 (i32.const 0) (ref.func $size)))`,
		`(ref.is_null (table.get 0 (i32.const 0)))`, `(table.set 0 (i32.const 0) (ref.null func))`,
	},
	"grown table": {`(table 0 funcref)`, `(table.size 0)`, `(drop (table.grow 0 (ref.null func) (i32.const 1)))`},
	"segment":     {`(data $d "x")`, `(memory.init $d (i32.const 0) (i32.const 0) (i32.const 1)) (i32.const 0)`, `(data.drop $d)`},
}

func TestStateDoesNotLeakBetweenMessages(t *testing.T) {
	for name, mutation := range stateMutations {
		// If its state is clean, the guest writes an empty document. The input's length then selects a return, a trap or a
		// timeout.
		spec := newWATSpec(t, mutation.fields+`(func (export "process") (result i32) (local $ending i32)
			(local.set $ending (call $size))
			`+mutation.check+` (if (then (return (i32.const 1))))
			(call $write (i32.const 0) (i32.const 0))
			`+mutation.mutate+`
			(if (i32.eq (local.get $ending) (i32.const 4)) (then unreachable))
			(loop (br_if 0 (i32.eq (local.get $ending) (i32.const 7))))
			(i32.const 0))`)
		for _, tracking := range memimage.Supported() {
			e := newEngine(t, EngineConfig{})
			e.tracking = tracking
			m := prepareModule(t, e, spec)
			for i, ending := range strings.Fields("ok ok ok trap ok ok timeout ok ok") {
				task, host := newTask(t, ending, longTimeout)
				task.Host = &countingTimeoutHost{fakeHost: host}
				result := m.Run(abi.StepProcess, task)
				if !task.IsWritten || (result.Err == nil) != (ending == "ok") {
					t.Errorf("%s with %v, message %d: got %+v and written = %t, expected %q and true", name, tracking, i, result, task.IsWritten, ending)
				}
			}
		}
	}
}

func TestInstancesAreReused(t *testing.T) {
	m := prepareModule(t, newEngine(t, EngineConfig{}), newWATSpec(t, `(func (export "process") (result i32) (drop (memory.grow (i32.const 1023))) (i32.const 0))`))
	p := m.cachedPool.Load()
	first := p.idleInstances[0]
	for range 3 {
		runSuccessfully(t, m, "")
	}
	if len(p.idleInstances) != 1 || p.idleInstances[0] != first {
		t.Errorf("got the idle instances %p, expected only the first, %p", p.idleInstances, first)
	}
}

func TestConcurrentRunsAreIsolated(t *testing.T) {
	m := newEngine(t, EngineConfig{}).NewModule(newWATSpec(t, `(func (export "process") (result i32) (local $n i32)
		(local.set $n (call $read (i32.const 1000) (i32.const 1000)))
		(i64.store (i32.const 24) (i64.const 100_000))
		(drop (call $poll (i32.const 0) (i32.const 64) (i32.const 1) (i32.const 128)))
		(call $write (i32.const 1000) (local.get $n)) (i32.const 0))`))
	runConcurrently(64, func(caller int) {
		for i := range 20 {
			document := fmt.Sprint(caller, " ", i)
			checkOutput(t, m, document, document)
		}
	})
}

func TestRandomReadDuringInitWithoutReseedIsPerMessage(t *testing.T) {
	const drawsAtStart = `(func (export "_initialize") (drop (call $random (i32.const 0) (i32.const 16))))
		(func (export "process") (result i32) (call $write (i32.const 0) (i32.const 16)) (i32.const 0))`
	for _, reseed := range []string{``, `(func (export "reseed") (result i32) (i32.const 1))`} {
		m := newEngine(t, EngineConfig{}).NewModule(newWATSpec(t, drawsAtStart+reseed))
		if info, err := m.Prepare(t.Context()); err != nil || len(info.Warnings) != 1 {
			t.Fatalf("got %+v and %v, expected one warning", info, err)
		}
		task, host := newTask(t, "", time.Hour)
		host.random = func(p []byte) { copy(p, "from the message") }
		m.Run(abi.StepProcess, task)
		if string(task.Body.Bytes) != "from the message" {
			t.Errorf("got %q, expected the host's random bytes", task.Body.Bytes)
		}
		if first, second := runSuccessfully(t, m, ""), runSuccessfully(t, m, ""); first == second {
			t.Errorf("two messages got %x and %x, expected different random bytes", first, second)
		}
	}
}
