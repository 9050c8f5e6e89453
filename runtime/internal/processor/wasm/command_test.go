package wasm

import (
	"io"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

func checkOutput(t testing.TB, m *Module, document, expected string) {
	t.Helper()
	if got := runSuccessfully(t, m, document); got != expected {
		t.Errorf("%.40q: got %.80q, expected %.80q", document, got, expected)
	}
}

func checkFailure(t testing.TB, m *Module, document string, texts ...string) {
	t.Helper()
	_, result := runDocument(t, m, document)
	if result.Verdict != abi.Failed {
		t.Errorf("%.40q: got %+v, expected a failure", document, result)
	}
	checkErrorContains(t, result.Err, texts...)
}

func checkRandomnessPerMessage(t testing.TB, m *Module) {
	t.Helper()
	seen := map[string]bool{}
	for range 20 {
		seen[runSuccessfully(t, m, "random")] = true
	}
	if len(seen) != 20 {
		t.Errorf("20 messages drew %d different numbers, expected 20", len(seen))
	}
	replay := func() string {
		task, host := newTask(t, "random", longTimeout)
		host.random = func(p []byte) { copy(p, strings.Repeat("7", len(p))) }
		m.Run(abi.StepProcess, task)
		return string(task.Body.Bytes)
	}
	if first, second := replay(), replay(); first != second || first == "random" {
		t.Errorf("the same entropy gave %s and %s, expected equal numbers", first, second)
	}
}

func checkStoredDocumentOutput(t testing.TB, m *Module, document, expected string) {
	t.Helper()
	task, _ := newTask(t, "", longTimeout)
	task.Body = processor.Document{Stored: io.NewSectionReader(strings.NewReader(document), 0, int64(len(document)))}
	if result := m.Run(abi.StepProcess, task); result.Err != nil || string(task.Body.Bytes) != expected {
		t.Errorf("a stored document gave %d bytes and %+v, expected %.40q (%d bytes)", len(task.Body.Bytes), result, expected, len(expected))
	}
}

func TestGoCommand(t *testing.T) {
	t.Parallel()
	m := prepareModule(t, newEngine(t, EngineConfig{}), buildGoCommand(t, "./testdata/command"))
	checkFailure(t, m, "fail", "status 3", "no such order")
	checkFailure(t, m, "panic", "panic: out of stock", "main.explode")
	checkFailure(t, m, "flood", "document limit")
	checkOutput(t, m, "hello", "HELLO")
	checkOutput(t, m, "", "")
	checkStoredDocumentOutput(t, m, strings.Repeat("a", mib), strings.Repeat("A", mib))
	checkRandomnessPerMessage(t, m)

	task, _ := newTask(t, "environment", longTimeout)
	task.Registers = abi.Registers{"order.id": "a=7"}
	if result := m.Run(abi.StepProcess, task); string(task.Body.Bytes) != "probe a=7 probe" {
		t.Errorf("got %q and %+v, expected %q", task.Body.Bytes, result, "probe a=7 probe")
	}

	registers := abi.Registers{"order.id": "a=7", "order.note": "x\x00sys.channel=other"}
	task, _ = newTask(t, "environment", longTimeout)
	task.Registers = registers
	checkErrorContains(t, m.Run(abi.StepProcess, task).Err, `"order.note" contains a NUL`)
	task, _ = newTask(t, "environment", longTimeout)
	task.Registers, task.Snapshot = registers, model.SnapshotFormat1
	if result := m.Run(abi.StepProcess, task); string(task.Body.Bytes) != "probe a=7 probe" {
		t.Errorf("format 1 replay: got %q and %+v, expected %q", task.Body.Bytes, result, "probe a=7 probe")
	}
}

func TestCommandMayUseTheABIAndIsCleanAfterExit(t *testing.T) {
	m := prepareModule(t, newEngine(t, EngineConfig{}), newWATSpec(t, `(data (i32.const 0) "0")
		(func (export "_start")
			(i32.store8 (i32.const 0) (i32.add (i32.load8_u (i32.const 0)) (i32.const 1)))
			(call $write (i32.const 0) (i32.const 1)) (call $exit (i32.const 0)))`))
	for range 3 {
		checkOutput(t, m, "x", "1")
	}
	if idle := len(m.cachedPool.Load().idleInstances); idle != 1 {
		t.Errorf("%d instances were kept, expected 1", idle)
	}
}

func TestTrapShowsRustNames(t *testing.T) {
	m := prepareModule(t, newEngine(t, EngineConfig{}), newWATSpec(t, `
		(func $_ZN4shop5price17h0123456789abcdefE unreachable)
		(func $_RNvCs1234_4shop5total (export "_start") (call $_ZN4shop5price17h0123456789abcdefE))`))
	checkFailure(t, m, "", "in shop::price < shop::total")
}

func BenchmarkGoCommand(b *testing.B) {
	m := prepareModule(b, newEngine(b, EngineConfig{}), buildGoCommand(b, "./testdata/command"))
	document := strings.Repeat("a", 1024)
	for b.Loop() {
		runSuccessfully(b, m, document)
	}
}
