package rewrite

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
)

func checkRejected(t *testing.T, wasm []byte, limits Limits, reason string) {
	t.Helper()
	if _, err := Rewrite(wasm, limits); err == nil || !strings.Contains(err.Error(), reason) {
		t.Errorf("got %v, expected an error that contains %q", err, reason)
	}
}

func TestEachLimitIsInclusive(t *testing.T) {
	for _, c := range []struct {
		limit, fields, reason string
		minimum               uint64
	}{
		{"Types", `(type (func)) (type (func (param i32)))`, "types", 2},
		{"Functions", `(func) (func)`, "functions", 2},
		{"Imports", `(import "a" "b" (func)) (import "a" "c" (func))`, "imports", 2},
		{"Exports", `(func (export "a") (export "b"))`, "exports", 2},
		{"Globals", `(global i32 (i32.const 0)) (global i32 (i32.const 0))`, "globals", 2},
		{"Tables", `(table 0 funcref) (table 0 funcref)`, "tables", 2},
		{"TableEntries", `(table 3 funcref) (table 4 funcref)`, "table entries", 7},
		{"TableEntries", `(func) (elem func 0 0) (elem func 0)`, "elements", 3},
		{"Segments", `(memory 1) (data "a") (data "b")`, "data segments", 2},
		{"Segments", `(elem func) (elem func)`, "element segments", 2},
		{"Arity", `(type (func (param i32 i32)))`, "parameters", 2},
		{"Arity", `(type (func (result i32 i32)))`, "results", 2},
		{"Locals", `(func (local i32 i32 i64))`, "locals", 3},
		{"FunctionBytes", `(func nop nop)`, "bytes in one function", 4},
		{"Nesting", `(func (block (loop)))`, "nested blocks", 3},
		{"BranchTargets", `(func (br_table 0 0 0 (i32.const 0)))`, "targets", 2},
	} {
		t.Run(c.reason, func(t *testing.T) {
			wasm, limits := guestbuild.AssembleWAT(t, "(module "+c.fields+")"), DefaultLimits()
			limit := reflect.ValueOf(&limits).Elem().FieldByName(c.limit)
			limit.SetUint(c.minimum)
			if _, err := Rewrite(wasm, limits); err != nil {
				t.Error(err)
			}
			limit.SetUint(c.minimum - 1)
			checkRejected(t, wasm, limits, "too many "+c.reason)
		})
	}
}

// buildModuleWithBody returns a module with one function. body starts with its local declarations.
func buildModuleWithBody(body string) string {
	return string(buffer(binaryHeader).section(sectionType, buffer{1}.signature(Signature{})).
		section(sectionFunction, []byte{1, 0}).section(sectionCode, buffer{1}.lengthPrefixed([]byte(body))))
}

func TestRejectionErrorsNameCause(t *testing.T) {
	wat := func(fields string) string { return string(guestbuild.AssembleWAT(t, "(module "+fields+")")) }
	for _, c := range []struct{ wasm, reason string }{
		{"", "empty"},
		{"\n(module)", "wat2wasm"},
		{"\x7fELF\x02\x01\x01\x00", "GOOS=wasip1"},
		{"\x00asm\x01", "truncated"},
		{"\x00asm\x0d\x00\x01\x00", "component"},
		{binaryHeader + "\x01\x05\xff\xff\xff\xff\x0f", "too many types"},
		{binaryHeader + "\x01\x02\x90\x03", "truncated"},
		{binaryHeader + "\x01\x01\x00\x01\x01\x00", "repeated"},
		{binaryHeader + "\x05\x04\x01\x03\x01\x01", "threads"},
		{binaryHeader + "\x05\x03\x01\x04\x01", "64-bit"},
		{binaryHeader + "\x05\x05\x02\x00\x01\x00\x01", "multiple memories"},
		{buildModuleWithBody("\x01\xff\xff\xff\xff\x0f\x7f\x0b"), "too many locals"},
		{buildModuleWithBody("\x00\x12\x00\x0b"), "tail calls"},
		{buildModuleWithBody("\x00\x06\x40\x0b\x0b"), "exception handling"},
		// These indices would refer to items that the rewriter adds.
		{buildModuleWithBody("\x00\x42\x00\x24\x00\x0b"), "global 0 does not exist"},
		{buildModuleWithBody("\x00\x10\x01\x0b"), "function 1 does not exist"},
		{buildModuleWithBody("\x00\x10\x00\x0c\x01\x0b"), "label 1 does not exist"},
		{buildModuleWithBody("\x00\x02\x01\x0b\x0b"), "type 1 does not exist"},
		{wat(`(table 100000000 funcref)`), "too many table entries"},
		{wat(`(import "env" "memory" (memory 1))`), "only functions can be imported"},
		{wat(`(import "sluice:meter" "yield" (func))`), "reserved"},
		{wat(`(func (export "sluice:restore"))`), "reserved"},
	} {
		t.Run(c.reason, func(t *testing.T) { checkRejected(t, []byte(c.wasm), DefaultLimits(), c.reason) })
	}
}

func TestSuperlinearCompileCostIsRejected(t *testing.T) {
	const n = 3000
	var reads strings.Builder
	for i := range n {
		fmt.Fprintf(&reads, "(drop (local.get %d))", i)
	}
	for name, fields := range map[string]string{
		"locals by blocks": "(func (local" + strings.Repeat(" i32", n) + ")" + strings.Repeat("(block)", n) + reads.String() + ")",
		"globals by calls": strings.Repeat("(global (mut i32) (i32.const 0))", n) + "(func" + strings.Repeat("(call 0)", n) + ")",
	} {
		t.Run(name, func(t *testing.T) {
			checkRejected(t, guestbuild.AssembleWAT(t, "(module "+fields+")"), DefaultLimits(), "too costly to compile")
		})
	}
}

func TestTablesGrowOnlyToTheLimit(t *testing.T) {
	limits := DefaultLimits()
	limits.TableEntries = 100
	m, err := Rewrite(guestbuild.AssembleWAT(t, `(module (table 10 funcref) (table $grown 20 funcref)
	  (func (export "grow") (param i32) (result i32) (table.grow $grown (ref.null func) (local.get 0))))`), limits)
	if err != nil {
		t.Fatal(err)
	}
	instance := newCompilerRuntime(t).instantiateBinary(t, m.Binary)
	for _, step := range []struct{ delta, expected int32 }{{71, -1}, {70, 20}, {1, -1}} {
		if got := int32(callExport(t, instance, "grow", uint64(step.delta))[0]); got != step.expected {
			t.Errorf("growing by %d gave %d, expected %d", step.delta, got, step.expected)
		}
	}
}
