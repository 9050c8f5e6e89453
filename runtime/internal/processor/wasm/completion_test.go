package wasm

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// completionWAT polls abi.CompletionDescriptor twice, without blocking and then with a timer of an hour. Its document has the
// monotonic time before and after, the errno of a read after each poll, and the status of an await if the second read succeeds.
const completionWAT = `(module
(import "sluice_v1" "document_write" (func $write (param i32 i32)))
(import "sluice_v1" "await" (func $await (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_read" (func $read (param i32 i32 i32 i32) (result i32)))
(memory (export "memory") 1)
(func $poll_and_read (param $timeout i64) (result i32)
	(i64.store (i32.const 124) (local.get $timeout))
	(i32.store8 (i32.const 156) (i32.const 1))
	(i32.store (i32.const 164) (i32.const 1000))
	(drop (call $poll (i32.const 100) (i32.const 200) (i32.const 2) (i32.const 300)))
	(i64.store (i32.const 400) (i64.const 0x1_0000_0200))
	(call $read (i32.const 1000) (i32.const 400) (i32.const 1) (i32.const 300)))
(func (export "process") (result i32)
	(drop (call $clock (i32.const 1) (i64.const 1) (i32.const 0)))
	(i32.store8 (i32.const 16) (call $poll_and_read (i64.const 0)))
	(i32.store8 (i32.const 17) (call $poll_and_read (i64.const 3_600_000_000_000)))
	(if (i32.eqz (i32.load8_u (i32.const 17)))
		(then (i32.store8 (i32.const 18) (call $await (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))))
	(drop (call $clock (i32.const 1) (i64.const 1) (i32.const 8)))
	(call $write (i32.const 0) (i32.const 19))
	(i32.const 0)))`

func TestPollOnCompletionDescriptorAwaits(t *testing.T) {
	module := prepareModule(t, newEngine(t, EngineConfig{}), newSpec(guestbuild.AssembleWAT(t, completionWAT)))
	result := abi.Answer{Handle: 1, Status: abi.StatusNotFound}
	for name, test := range map[string]struct {
		answer   abi.Answer
		elapsed  time.Duration
		expected string
	}{
		"a result":                   {result, time.Minute, "[6 0 3] after 1m0s"},
		"the timer":                  {abi.Answer{Status: abi.StatusTimeout}, 2 * time.Hour, "[6 6 0] after 2h0m0s"},
		"a result, resumed too late": {result, 2 * time.Hour, "[6 0 3] after 59m59s"},
	} {
		task, host := newTask(t, "", longTimeout)
		now := time.Now().UnixNano()
		var timeouts []string
		host.now = func() int64 { return now }
		host.do = func(request processor.Request) (processor.Answer, error) {
			now += int64(test.elapsed)
			timeouts = append(timeouts, request.Option(abi.OptionTimeout))
			return processor.Answer{Answer: test.answer}, nil
		}
		if err := module.Run(abi.StepProcess, task).Err; err != nil {
			t.Fatal(err)
		}
		output := task.Body.Bytes
		actual := fmt.Sprintf("%v after %v", output[16:], time.Duration(littleEndian.Uint64(output[8:])-littleEndian.Uint64(output)))
		if actual != test.expected || !slices.Equal(timeouts, []string{"1h0m0s"}) {
			t.Errorf("%s: got %q and awaits with the timeouts %v, expected %q and one await of 1h", name, actual, timeouts, test.expected)
		}
	}
}
