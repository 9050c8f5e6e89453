package wasm

import (
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/model"
)

func TestUnknownImportErrorsNameToolchainOption(t *testing.T) {
	const memory = `(memory (export "memory") 1)`
	e := newEngine(t, EngineConfig{})
	for fields, expected := range map[string]string{
		`(import "env" "abort" (func (param i32 i32 i32 i32)))` + memory:                   "asc --use abort=",
		`(import "env" "seed" (func (result f64)))` + memory:                               "@assemblyscript/wasi-shim",
		`(import "env" "extism_input_length" (func (result i64)))` + memory:                "version 1.0 or later of its Extism PDK",
		`(import "__wbindgen_placeholder__" "__wbindgen_describe" (func))` + memory:        "wasm32-wasip1",
		`(import "env" "emscripten_resize_heap" (func (param i32) (result i32)))` + memory: "WASI SDK",
		`(import "javy_quickjs_provider_v3" "canonical_abi_realloc" (func (param i32 i32 i32 i32) (result i32)))
		 (import "javy_quickjs_provider_v3" "memory" (memory 0))`: "without -C dynamic",
		`(import "javy-default-plugin-v1" "memory" (memory 0))
		 (import "javy-default-plugin-v1" "invoke" (func (param i32 i32 i32 i32 i32)))`: "without -C dynamic",
	} {
		checkRejected(t, e, newSpec(guestbuild.AssembleWAT(t, "(module "+fields+succeedWAT+")")), expected)
	}
}

// The command prints, for descriptors 0 to 3, the errno of each of the four calls as one byte.
func TestSeekingAStandardStreamGivesESPIPE(t *testing.T) {
	m := newEngine(t, EngineConfig{}).NewModule(newSpec(guestbuild.AssembleWAT(t, `(module
		(import "wasi_snapshot_preview1" "fd_pread" (func $pread (param i32 i32 i32 i64 i32) (result i32)))
		(import "wasi_snapshot_preview1" "fd_pwrite" (func $pwrite (param i32 i32 i32 i64 i32) (result i32)))
		(import "wasi_snapshot_preview1" "fd_seek" (func $seek (param i32 i64 i32 i32) (result i32)))
		(import "wasi_snapshot_preview1" "fd_tell" (func $tell (param i32 i32) (result i32)))
		(import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
		(memory (export "memory") 1) (data (i32.const 0) "\10\00\00\00\04\00\00\00")
		(func (export "_start") (local $fd i32)
			(loop $next
				(i32.store8 (i32.const 16) (call $pread (local.get $fd) (i32.const 0) (i32.const 1) (i64.const 0) (i32.const 8)))
				(i32.store8 (i32.const 17) (call $pwrite (local.get $fd) (i32.const 0) (i32.const 1) (i64.const 0) (i32.const 8)))
				(i32.store8 (i32.const 18) (call $seek (local.get $fd) (i64.const 0) (i32.const 1) (i32.const 8)))
				(i32.store8 (i32.const 19) (call $tell (local.get $fd) (i32.const 8)))
				(drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))
				(br_if $next (i32.lt_u (local.tee $fd (i32.add (local.get $fd) (i32.const 1))) (i32.const 4))))))`)))
	const espipe, ebadf = "\x46\x46\x46\x46", "\x08\x08\x08\x08"
	for mode, expected := range map[model.SnapshotMode]string{
		"":                    espipe + espipe + espipe + ebadf,
		model.SnapshotFormat1: ebadf + ebadf + ebadf + ebadf,
	} {
		if got, _ := runSeeded(t, m, time.Now(), 0, mode); got != expected {
			t.Errorf("mode %q: got the errnos %x, expected %x", mode, got, expected)
		}
	}
}
