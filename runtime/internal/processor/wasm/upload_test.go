package wasm

import (
	"context"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
)

func checkRejected(t *testing.T, e *Engine, spec ModuleSpec, text string) {
	t.Helper()
	_, err := e.NewModule(spec).Prepare(t.Context())
	checkErrorContains(t, err, text)
	if !errors.Is(err, ErrRejected) {
		t.Errorf("got %v, expected %v", err, ErrRejected)
	}
}

func TestUnusableModulesAreRejected(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	const memory = `(memory (export "memory") 1)`
	for fields, text := range map[string]string{
		`(import "env" "open" (func))` + memory + succeedWAT:              `"env.open", which the host does not have`,
		`(import "gojs" "runtime.wasmExit" (func))` + memory + succeedWAT: "GOOS=wasip1",
		`(import "sluice:meter" "yield" (func))` + memory + succeedWAT:    "sluice:meter",
		`(import "sluice_v1" "log" (func))` + memory + succeedWAT:         "declare it as (i32, i32, i32) -> ()",
		memory:                               `no function "process"`,
		succeedWAT:                           "no memory",
		memory + `(func (export "process"))`: "declare it as () -> (i32)",
		memory + succeedWAT + `(func (export "_initialize") (param i32))`:                               "declare it as () -> ()",
		`(memory (export "memory") 2000)` + succeedWAT:                                                  "memory limit of 64 MiB",
		memory + succeedWAT + `(data (i32.const 65536) "x")`:                                            "cannot be instantiated",
		memory + succeedWAT + `(func $boom (export "_initialize") unreachable)`:                         "unreachable\nin boom",
		memory + succeedWAT + `(func (export "steps") (result i32) (i32.const 0))`:                      "call guest.Handle",
		importsWAT + succeedWAT + `(func (export "_initialize") (drop (call $size)))`:                   "needs a message",
		importsWAT + succeedWAT + `(func (export "_initialize") (drop (memory.grow (i32.const 2000))))`: "memory limit",
	} {
		checkRejected(t, e, newSpec(guestbuild.AssembleWAT(t, "(module "+fields+")")), text)
	}
	var codeBytes int64
	for _, program := range e.programs {
		if code := program.code.Load(); code != nil {
			codeBytes += code.memoryBytes
		}
	}
	if used := e.budget.Used(); used != codeBytes {
		t.Errorf("rejected modules hold %d bytes, expected only %d of idle code", used, codeBytes)
	}
}

func TestMalformedUploadsAllocateLittle(t *testing.T) {
	const header = "\x00asm\x01\x00\x00\x00"
	valid := guestbuild.AssembleWAT(t, `(module (memory (export "memory") 1)`+succeedWAT+`)`)
	// The last instruction of process becomes an i64.const.
	mistyped := []byte(strings.Replace(string(valid), "\x41\x00\x0b", "\x42\x00\x0b", 1))
	e := newEngine(t, EngineConfig{CacheDir: t.TempDir()})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for wasm, text := range map[string]string{
		header + "\x01\x05\xff\xff\xff\xff\x0f":                                                             "",
		header + "\x04\x07\x01\x70\x00\x80\xc2\xd7\x2f":                                                     "table",
		header + "\x01\x04\x01\x60\x00\x00\x03\x02\x01\x00\x0a\x0a\x01\x08\x01\xff\xff\xff\xff\x07\x7f\x0b": "locals",
		"\x00asm\x0d\x00\x01\x00":                                                                           "component",
		string(valid[:30]):                                                                                  "",
		"#!/bin/sh":                                                                                         "WebAssembly",
		string(mistyped):                                                                                    "not valid WebAssembly",
	} {
		checkRejected(t, e, newSpec([]byte(wasm)), text)
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 100*mib {
		t.Errorf("rejecting them allocated %d bytes, expected at most 100 MiB", allocated)
	}
}

func TestEntryNamesAnotherExport(t *testing.T) {
	spec := newWATSpec(t, `(func (export "other") (result i32) (call $write (i32.const 0) (i32.const 2)) (i32.const 0))
		(func (export "handle_results") (result i32) (i32.const 0))`)
	spec.Entry = "other"
	m := newEngine(t, EngineConfig{}).NewModule(spec)
	if info, err := m.Prepare(t.Context()); err != nil || info.Steps != abi.StepProcess|abi.StepHandleResults {
		t.Errorf("got %+v and %v, expected the process and handle_results steps", info, err)
	}
	checkOutput(t, m, "", "\x00\x00")
}

func TestLoadFailureIsRetried(t *testing.T) {
	e, spec := newEngine(t, EngineConfig{}), newWATSpec(t, echoWAT)
	load, failures := spec.Load, 1
	spec.Load = func(ctx context.Context) ([]byte, error) {
		failures--
		if failures == 0 {
			return nil, io.ErrUnexpectedEOF
		}
		return load(ctx)
	}
	m := e.NewModule(spec)
	if _, result := runDocument(t, m, ""); result.Verdict != abi.Retry || !errors.Is(result.Err, io.ErrUnexpectedEOF) {
		t.Errorf("got %+v, expected a retry with %v", result, io.ErrUnexpectedEOF)
	}
	runSuccessfully(t, m, "")
}

func TestSlowLoadOutlivesCallerTimeout(t *testing.T) {
	e, spec := newEngine(t, EngineConfig{}), newWATSpec(t, echoWAT)
	load, proceed, loads := spec.Load, make(chan struct{}), 0
	spec.Load = func(ctx context.Context) ([]byte, error) {
		<-proceed
		loads++
		return load(ctx)
	}
	task, _ := newTask(t, "", 0)
	if result := e.NewModule(spec).Run(abi.StepProcess, task); !errors.Is(result.Err, errTimeout) {
		t.Errorf("got %+v, expected %v", result, errTimeout)
	}
	close(proceed)
	runConcurrently(8, func(caller int) {
		spec := spec
		spec.MemoryLimit += int64(caller) * mib
		runSuccessfully(t, e.NewModule(spec), "")
	})
	if loads != 1 {
		t.Errorf("the module was loaded %d times, expected 1", loads)
	}
}
