package rewrite

import (
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
)

// FuzzRewrite checks that Rewrite never panics, bounds the output size, and preserves whether a module is valid.
func FuzzRewrite(f *testing.F) {
	f.Add([]byte(buildModuleWithBody("\x00\x03\x40\x0c\x00\x0b\x0b")))
	for _, text := range []string{
		`(module (import "a" "b" (func $b (param i32))) (memory (export "memory") 1 2) (table 2 funcref)
		  (global $g (mut v128) (v128.const i64x2 1 2)) (elem (i32.const 0) $f) (elem func $f) (data "abc") (start $s)
		  (func $s (memory.init 0 (i32.const 0) (i32.const 0) (i32.const 3)) (table.set 0 (i32.const 1) (ref.func $f)))
		  (func $f (export "f") (param i32) (result i32 i64)
		    (call $b (local.get 0)) (memory.copy (i32.const 0) (i32.const 1) (local.get 0))
		    (global.set $g (v128.load (i32.const 0))) (i32.const 1) (i64.const 2) (br_if 0 (local.get 0))))`,
		`(module (func $f (param $pc i32) (result i32)
		  (block (loop (block (block (block (br_table 0 1 1 2 (local.get $pc)))
		    (br_if 3 (call $f (i32.const 0))))
		    (if (call $f (i32.const 1)) (then (local.set $pc (i32.const 0)) (br 2))))
		    (local.set $pc (i32.const 2)) (br 0))) (i32.const 1)))`,
	} {
		f.Add(guestbuild.AssembleWAT(f, text))
	}
	engine := newInterpreterRuntime(f)
	f.Fuzz(func(t *testing.T, wasm []byte) {
		m, err := Rewrite(wasm, DefaultLimits())
		if err != nil {
			return
		}
		if len(m.Binary) > 1024+64*len(wasm) {
			t.Fatalf("the input has %d bytes and the output %d, expected at most 64 times as many", len(wasm), len(m.Binary))
		}
		validate := func(wasm []byte) error {
			compiled, err := engine.CompileModule(t.Context(), wasm)
			if err != nil {
				return err
			}
			return compiled.Close(t.Context())
		}
		if before, after := validate(stripCustomSections(wasm)), validate(m.Binary); (before == nil) != (after == nil) {
			t.Fatalf("the original gives %v, and the rewritten module %v", before, after)
		}
	})
}

// stripCustomSections removes the custom sections, which do not affect validity although wazero parses them.
func stripCustomSections(wasm []byte) []byte {
	out := buffer(binaryHeader)
	for r := (reader{data: wasm, pos: len(binaryHeader)}); r.remaining() > 0; {
		id := r.readByte()
		if content := r.readBytes(r.readU32()); id != sectionCustom {
			out = out.section(id, content)
		}
	}
	return out
}
