package rewrite

import (
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
)

func TestStartRunsOnlyWhenCalled(t *testing.T) {
	instance := newCompilerRuntime(t).instantiateRewritten(t, `(module (global $runs (export "runs") (mut i32) (i32.const 0))
	  (func $start (global.set $runs (i32.add (global.get $runs) (i32.const 1)))) (start $start))`)
	callExport(t, instance, ExportStart)
	if runs := instance.ExportedGlobal("runs").Get(); runs != 1 {
		t.Errorf("the start function ran %d times, expected 1", runs)
	}
}

func TestRestoreResetsEveryGlobalType(t *testing.T) {
	m := mustRewrite(t, guestbuild.AssembleWAT(t, `(module (func $f) (elem declare func $f)
	  (global $n (mut i64) (i64.const 0)) (global $v (mut v128) (v128.const i64x2 0 0)) (global $r (mut funcref) (ref.null func))
	  (func (export "set") (param i64)
	    (global.set $n (local.get 0)) (global.set $v (i64x2.splat (local.get 0)))
	    (global.set $r (select (result funcref) (ref.null func) (ref.func $f) (i64.eqz (local.get 0)))))
	  (func (export "get") (result i64 i64 i32)
	    (global.get $n) (i64x2.extract_lane 1 (global.get $v)) (i32.eqz (ref.is_null (global.get $r)))))`))
	if m.HasPortableGlobals || len(m.Globals) != 1 {
		t.Errorf("got HasPortableGlobals %v and the globals %v, expected false and one global", m.HasPortableGlobals, m.Globals)
	}
	instance := newCompilerRuntime(t).instantiateBinary(t, m.Binary)
	callExport(t, instance, "set", 7)
	callExport(t, instance, ExportSave)
	callExport(t, instance, "set", 0)
	callExport(t, instance, ExportRestore)
	if got := callExport(t, instance, "get"); !slices.Equal(got, []uint64{7, 7, 1}) {
		t.Errorf("got the globals %v, expected [7 7 1]", got)
	}
}

func TestTableAndSegmentChangesSetDirty(t *testing.T) {
	const zero, one = "(i32.const 0)", "(i32.const 1)"
	for code, expected := range map[string]uint64{
		"(table.set 0" + zero + "(ref.func 0))":             1,
		"(table.fill 0" + zero + "(ref.func 0)" + one + ")": 1,
		"(table.copy" + zero + zero + one + ")":             1,
		"(table.init 0" + zero + zero + one + ")":           1,
		"(drop (table.grow 0 (ref.func 0)" + one + "))":     1,
		"(elem.drop 0)":                            1,
		"(data.drop 0)":                            1,
		"(drop (table.get 0" + zero + "))":         0,
		"(memory.init 0" + zero + zero + one + ")": 0,
	} {
		instance := newCompilerRuntime(t).instantiateRewritten(t, `(module (memory 1) (table 1 funcref) (elem func 0) (data "a") (func (export "run") `+code+`))`)
		callExport(t, instance, "run")
		if got := instance.ExportedGlobal(ExportDirty).Get(); got != expected {
			t.Errorf("%s: got dirty %d, expected %d", code, got, expected)
		}
	}
}

func TestTrapsNameTheOriginalFunctions(t *testing.T) {
	instance := newCompilerRuntime(t).instantiateRewritten(t, `(module (import "wasi_snapshot_preview1" "sched_yield" (func $imported (result i32)))
	  (func $before) (func $inner unreachable) (func $outer (export "run") (call $inner)) (func $after))`)
	_, err := instance.ExportedFunction("run").Call(t.Context())
	if err == nil || !strings.Contains(err.Error(), ".inner()\n\t.outer()") {
		t.Errorf("got %v, expected a stack trace with inner and outer", err)
	}
}

func TestMalformedNameSectionIsDropped(t *testing.T) {
	names := buffer(nil).name("name").section(functionNamesID, buffer{1}.u32(99).name("nowhere"))
	m := mustRewrite(t, buffer(buildModuleWithBody("\x00\x0b")).section(sectionCustom, names))
	newCompilerRuntime(t).instantiateBinary(t, m.Binary)
	if strings.Contains(string(m.Binary), "nowhere") {
		t.Error("the name of a function that does not exist was kept")
	}
}
