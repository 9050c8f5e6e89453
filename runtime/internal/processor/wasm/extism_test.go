package wasm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

func TestGoPlugin(t *testing.T) {
	t.Parallel()
	e, spec := newEngine(t, EngineConfig{}), newSpec(guestbuild.BuildGo(t, "testdata/plugin"))
	// The plug-in draws while initialising, so by default it is initialised for each message.
	perMessage := prepareModule(t, e, spec)
	checkRandomnessPerMessage(t, perMessage)
	checkOutput(t, perMessage, "count", "1")
	spec.Snapshot = model.SnapshotAlways
	m := e.NewModule(spec)
	if info, err := m.Prepare(t.Context()); err != nil || !slices.Equal(info.Warnings, []string{warningMathRand}) {
		t.Fatalf("got %+v and %v, expected the warning %q", info, err, warningMathRand)
	}
	checkFailure(t, m, "panic", "panic: out of stock", "main.explode")
	for _, document := range []string{"", "odd length", strings.Repeat("0123456789", 100_000)} {
		checkOutput(t, m, document, document)
		checkStoredDocumentOutput(t, m, document, document)
		checkOutput(t, m, "count", "1")
	}
	checkRandomnessPerMessage(t, m)
	checkOutput(t, m, "fixed", runSuccessfully(t, m, "fixed"))

	task, host := newTask(t, "fail", longTimeout)
	checkErrorContains(t, m.Run(abi.StepProcess, task).Err, "no such order")
	if task.Registers["return.statuscode"] != "422" || !slices.Equal(host.logs, []string{"2 about to fail"}) {
		t.Errorf("got the registers %v and the logs %q, expected return.statuscode 422 and one warning", task.Registers, host.logs)
	}

	pendingWarning := warmupUnusedPrefix + "sample 1 failed: " + errPendingWork.Error()
	for sample, expected := range map[string][]string{
		"runnable goroutine": {warningMathRand, pendingWarning},
		"blocked goroutine":  {warningMathRand, pendingWarning},
		"finished goroutine": {warningMathRand},
	} {
		if info, err := e.NewModule(withWarmup(spec, sample)).Prepare(t.Context()); err != nil || !slices.Equal(info.Warnings, expected) {
			t.Errorf("%s: got the warnings %q and the error %v, expected %q", sample, info.Warnings, err, expected)
		}
	}
}

func newPluginSpec(t testing.TB, fields string) ModuleSpec {
	t.Helper()
	var text strings.Builder
	for name, signature := range map[string]string{
		"alloc": "(param i64) (result i64)", "free": "(param i64)", "length": "(param i64) (result i64)", "reset": "",
		"load_u64": "(param i64) (result i64)", "store_u64": "(param i64 i64)", "store_u8": "(param i64 i32)",
		"input_load_u64": "(param i64) (result i64)", "input_length": "(result i64)", "input_offset": "(result i64)",
		"output_set": "(param i64 i64)", "error_set": "(param i64)", "var_set": "(param i64 i64)", "config_get": "(param i64) (result i64)",
	} {
		fmt.Fprintf(&text, "(import \"extism:host/env\" %q (func $%s %s))\n", name, name, signature)
	}
	spec := newSpec(guestbuild.AssembleWAT(t, "(module"+text.String()+importsWAT+fields+")"))
	spec.MemoryLimit = 8 * mib
	return spec
}

func TestPluginFaultsFailOnlyTheirMessage(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	for body, expected := range map[string]string{
		`(drop (call $load_u64 (i64.const 4096)))`:                                     "offset 4096",
		`(drop (call $load_u64 (i64.const -4)))`:                                       "outside the blocks",
		`(call $store_u64 (i64.const 0x100000000) (i64.const 1))`:                      "offset 4294967296",
		`(drop (call $input_load_u64 (i64.const 1)))`:                                  "outside the blocks",
		`(call $output_set (call $input_offset) (i64.const -1))`:                       "outside the blocks",
		`(call $error_set (i64.const 9999))`:                                           "offset 9999",
		`(drop (call $alloc (i64.const -1)))`:                                          "memory limit",
		`(loop (drop (call $alloc (i64.const 1))) (br 0))`:                             "memory limit",
		`(drop (call $alloc (i64.const 5000000))) (drop (memory.grow (i32.const 80)))`: "memory limit",
		`(drop (memory.grow (i32.const 80))) (drop (call $alloc (i64.const 5000000)))`: "memory limit",
		`(call $output_set (call $alloc (i64.const 2000000)) (i64.const 2000000))`:     "document limit",
		`(call $var_set (call $input_offset) (call $alloc (i64.const 2000000)))`:       "vars are past",
		`(call $error_set (call $input_offset))`:                                       "bad",
		`(call $exit (i32.const 7))`:                                                   "status 7",
	} {
		m := prepareModule(t, e, newPluginSpec(t, `(func (export "run") (if (i64.ne (call $input_length) (i64.const 0)) (then `+body+`)))`))
		checkFailure(t, m, "bad", expected)
		checkOutput(t, m, "", "")
	}
}

func TestPluginBlocksAreCleanAndReused(t *testing.T) {
	m := prepareModule(t, newEngine(t, EngineConfig{}), newPluginSpec(t, `(func (export "run") (local $at i64) (local $n i32)
		(local.set $at (call $alloc (i64.const 8)))
		(if (i64.ne (call $load_u64 (local.get $at)) (i64.const 0)) (then unreachable))
		(call $store_u64 (local.get $at) (i64.const -1))
		(loop
			(local.set $at (call $alloc (i64.const 1000001)))
			(if (i64.ne (call $length (local.get $at)) (i64.const 1000001)) (then unreachable))
			(call $free (local.get $at)) (call $free (local.get $at))
			(br_if 0 (i32.lt_u (local.tee $n (i32.add (local.get $n) (i32.const 1))) (i32.const 100))))
		(if (i64.eq (call $alloc (i64.const 1000001)) (call $alloc (i64.const 1000001))) (then unreachable))
		(call $store_u64 (local.get $at) (i64.const -1))
		(if (i64.eq (call $input_length) (i64.const 1)) (then (call $reset))))`))
	for _, document := range []string{"", "x", "", strings.Repeat("long", 100), ""} {
		checkOutput(t, m, document, "")
	}
}

func TestPluginBlocksCountTowardTheBudget(t *testing.T) {
	nodeBudget := budget.New(24 * mib)
	spec := newPluginSpec(t, `(func (export "run") (drop (call $alloc (i64.shl (call $input_length) (i64.const 20)))))`)
	spec.MemoryLimit = 64 * mib
	m := prepareModule(t, newEngine(t, EngineConfig{Budget: nodeBudget}), spec)
	before := nodeBudget.Used()
	runSuccessfully(t, m, "1234")
	if nodeBudget.Used() < before+4*mib {
		t.Errorf("4 MiB of blocks were charged %d bytes, expected at least 4 MiB", nodeBudget.Used()-before)
	}
	for range maxOversizedMessages + 1 {
		runSuccessfully(t, m, "")
	}
	if nodeBudget.Used() > before {
		t.Errorf("%d bytes are still held after many small messages, expected 0", nodeBudget.Used()-before)
	}
	if _, result := runDocument(t, m, strings.Repeat("x", 30)); result.Verdict != abi.Retry {
		t.Errorf("past the budget: got %+v, expected a retry", result)
	}
}

func TestPluginLoopOfLoadsIsStopped(t *testing.T) {
	m := prepareModule(t, newEngine(t, EngineConfig{}), newPluginSpec(t, `(func (export "run") (loop (drop (call $load_u64 (i64.const 0))) (br 0)))`))
	task, _ := newTask(t, "", 20*time.Millisecond)
	checkErrorContains(t, m.Run(abi.StepProcess, task).Err, errTimeout.Error())
}

func TestPluginEntry(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	spec := newPluginSpec(t, `(global $started (mut i32) (i32.const 0))
		(func (export "_initialize") (global.set $started (i32.const 1)))
		(func (export "hs_init") (param i32 i32) (global.set $started (i32.mul (global.get $started) (i32.const 5))))
		(func (export "validate") unreachable)
		(func (export "status") (result i32) (global.get $started))`)
	checkRejected(t, e, spec, `set entry to one of ["validate" "status"]`)
	spec.Entry = "other"
	checkRejected(t, e, spec, `no function "other"`)
	spec.Entry = "status"
	m := e.NewModule(spec)
	if info, err := m.Prepare(t.Context()); err != nil || info.Steps != abi.StepProcess {
		t.Fatalf("got %+v and %v, expected only the process step", info, err)
	}
	checkFailure(t, m, "", "status 5")
}

func TestPluginThatReadsConfigWhileInitialising(t *testing.T) {
	m := newEngine(t, EngineConfig{}).NewModule(newPluginSpec(t, `(global $value (mut i64) (i64.const 0))
		(func (export "__wasm_call_ctors") (global.set $value (call $config_get (call $input_offset))))
		(func (export "run") (call $output_set (global.get $value) (call $length (global.get $value))))`))
	if info, err := m.Prepare(t.Context()); err != nil || !slices.Equal(info.Warnings, []string{warningNeedsInput}) {
		t.Fatalf("got %+v and %v, expected the warning %q", info, err, warningNeedsInput)
	}
	for _, name := range []string{"one", "two"} {
		task, host := newTask(t, name, longTimeout)
		host.do = func(request processor.Request) (processor.Answer, error) {
			return processor.Answer{Data: []byte(request.Name + "!")}, nil
		}
		if result := m.Run(abi.StepProcess, task); string(task.Body.Bytes) != name+"!" {
			t.Errorf("got %q and %+v, expected %q", task.Body.Bytes, result, name+"!")
		}
	}
}
