package wasm

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
)

var (
	errTimeout  = errors.New("timeout")
	errLogLimit = errors.New("past the log limit")
)

const (
	mib = 1 << 20
	// longTimeout is a timeout that no passing test reaches.
	longTimeout = time.Minute
)

// fakeHost has the real clock and randomness unless a test replaces them.
type fakeHost struct {
	deadline time.Time
	now      func() int64
	random   func([]byte)
	do       func(processor.Request) (processor.Answer, error)
	logs     []string
	cleanup  func(func())
}

func (h *fakeHost) CheckInterrupt() error {
	if time.Now().Before(h.deadline) {
		return nil
	}
	return errTimeout
}

func (h *fakeHost) Context() context.Context {
	ctx, cancel := context.WithDeadline(context.Background(), h.deadline)
	h.cleanup(cancel)
	return ctx
}

func (h *fakeHost) Now() int64                                 { return h.now() }
func (h *fakeHost) ReadRandom(p []byte, _ processor.RandomUse) { h.random(p) }

func (*fakeHost) GetSystemRegister(name string) (string, bool) {
	return "probe", name == abi.SysChannel
}

func (h *fakeHost) Sleep(d, _ time.Duration) error {
	time.Sleep(min(d, time.Until(h.deadline)))
	return h.CheckInterrupt()
}

func (h *fakeHost) Log(level abi.Level, text string) error {
	if len(h.logs) == 1000 {
		return errLogLimit
	}
	h.logs = append(h.logs, fmt.Sprintf("%d %s", level, text))
	return nil
}

func (h *fakeHost) Do(request processor.Request) (processor.Answer, error) { return h.do(request) }

func newTask(t testing.TB, document string, timeout time.Duration) (*processor.Task, *fakeHost) {
	host := &fakeHost{
		deadline: time.Now().Add(timeout), cleanup: t.Cleanup,
		now: func() int64 { return time.Now().UnixNano() }, random: func(p []byte) { rand.Read(p) },
	}
	return &processor.Task{
		Host: host, Body: processor.Document{Bytes: []byte(document)},
		Limits: processor.Limits{DocumentBytes: mib, RegisterBytes: 4096},
	}, host
}

// newEngine checks at the end of the test that the engine released all of its budget.
func newEngine(t testing.TB, config EngineConfig) *Engine {
	t.Helper()
	if config.Budget == nil {
		config.Budget = budget.New(2048 * mib)
	}
	e, err := NewEngine(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := e.Close(context.Background()); err != nil {
			t.Error(err)
		}
		if used := config.Budget.Used(); used != 0 || len(e.programs) != 0 {
			t.Errorf("a closed engine holds %d bytes and %d programs, expected none", used, len(e.programs))
		}
	})
	return e
}

func newSpec(wasm []byte) ModuleSpec {
	return ModuleSpec{
		Hash: fmt.Sprintf("%x", sha256.Sum256(wasm)), Seed: [32]byte{1}, InitTime: time.Unix(1_700_000_000, 0),
		MemoryLimit: 64 * mib, InitTimeout: longTimeout,
		Load: func(context.Context) ([]byte, error) { return wasm, nil },
	}
}

// importsWAT is in scope for the fields passed to newWATSpec.
const importsWAT = `
(import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
(import "sluice_v1" "document_write" (func $write (param i32 i32)))
(import "sluice_v1" "content_type_set" (func $type (param i32 i32)))
(import "sluice_v1" "register_set" (func $set (param i32 i32 i32 i32)))
(import "sluice_v1" "option_set" (func $option (param i32 i32 i32 i32)))
(import "sluice_v1" "emit" (func $emit (param i32 i32 i32 i32) (result i32)))
(import "sluice_v1" "answer_read" (func $answer (param i32 i32 i32) (result i32)))
(import "sluice_v1" "log" (func $log (param i32 i32 i32)))
(import "wasi_snapshot_preview1" "random_get" (func $random (param i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "clock_time_get" (func $clock (param i32 i64 i32) (result i32)))
(import "wasi_snapshot_preview1" "poll_oneoff" (func $poll (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "fd_write" (func $print (param i32 i32 i32 i32) (result i32)))
(import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
(memory (export "memory") 1)
(func $size (result i32) (call $read (i32.const 0) (i32.const 0)))
`

func newWATSpec(t testing.TB, fields string) ModuleSpec {
	t.Helper()
	return newSpec(guestbuild.AssembleWAT(t, "(module"+importsWAT+fields+")"))
}

const echoWAT = `(func (export "process") (result i32)
	(call $write (i32.const 0) (call $read (i32.const 0) (i32.const 65536))) (i32.const 0))`

func prepareModule(t testing.TB, e *Engine, spec ModuleSpec) *Module {
	t.Helper()
	m := e.NewModule(spec)
	if _, err := m.Prepare(t.Context()); err != nil {
		t.Fatal(err)
	}
	return m
}

func runDocument(t testing.TB, m *Module, document string) (string, processor.Result) {
	task, _ := newTask(t, document, longTimeout)
	result := m.Run(abi.StepProcess, task)
	return string(task.Body.Bytes), result
}

// runSuccessfully returns the output for document, and reports an error if the run fails. Any goroutine may call it.
func runSuccessfully(t testing.TB, m *Module, document string) string {
	t.Helper()
	got, result := runDocument(t, m, document)
	if result.Verdict != abi.Succeeded || result.Err != nil {
		t.Errorf("%.40q: got %+v, expected success", document, result)
	}
	return got
}

func checkErrorContains(t testing.TB, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got %v, expected an error that contains %q", err, text)
		}
	}
}
