package rewrite

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestLongRunningCodeIsInterruptible(t *testing.T) {
	for name, fields := range map[string]string{
		"empty loop":            `(func $run (loop (br 0)))`,
		"br_table":              `(func $run (loop (br_table 0 0 (i32.const 1))))`,
		"loop with a parameter": `(func $run (i32.const 0) (loop (param i32) (br 0)))`,
		"dispatcher": `(func $run (local $pc i32)
		  (loop (block (block (br_table 0 1 (local.get $pc)))) (local.set $pc (i32.const 0)) (br 0)))`,
		"recursion without a loop": `(func $run (call $fork (i32.const 60)))
		  (func $fork (param i32) (if (local.get 0) (then
		    (call $fork (i32.sub (local.get 0) (i32.const 1))) (call $fork (i32.sub (local.get 0) (i32.const 1))))))`,
		"indirect recursion": `(table funcref (elem $fork)) (func $run (call $fork (i32.const 60)))
		  (func $fork (param i32) (if (local.get 0) (then
		    (call_indirect (param i32) (i32.sub (local.get 0) (i32.const 1)) (i32.const 0))
		    (call_indirect (param i32) (i32.sub (local.get 0) (i32.const 1)) (i32.const 0)))))`,
		"one long fill": `(memory 128) (func $run (memory.fill (i32.const 0) (i32.const 1) (i32.const 8000000)))`,
		"one long copy": `(memory 128) (func $run (memory.copy (i32.const 1) (i32.const 0) (i32.const 8000000)))`,
		"table fills": `(table 400000 funcref) (func $run` +
			strings.Repeat(`(table.fill 0 (i32.const 0) (ref.null func) (i32.const 400000))`, 16) + `)`,
	} {
		t.Run(name, func(t *testing.T) {
			h := newCompilerRuntime(t)
			h.stopAtYield = 3
			instance := h.instantiateRewritten(t, `(module (export "run" (func $run)) `+fields+`)`)
			if _, err := instance.ExportedFunction("run").Call(t.Context()); !errors.Is(err, errStopped) {
				t.Errorf("got %v after %d yields, expected %v", err, h.yieldCount, errStopped)
			}
		})
	}
}

func TestYieldCountIsProportionalToInstructions(t *testing.T) {
	const iterationCount, instructionsPerIteration = 2_000_000, 5
	h := newCompilerRuntime(t)
	instance := h.instantiateRewritten(t, `(module (func (export "count") (param i32)
	  (loop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))`)
	callExport(t, instance, "count", 100)
	if h.yieldCount != 0 {
		t.Errorf("a short run yielded %d times, expected 0", h.yieldCount)
	}
	callExport(t, instance, "count", iterationCount)
	if minYields := iterationCount * instructionsPerIteration / fuelPerYield; h.yieldCount < minYields || h.yieldCount > 2*minYields {
		t.Errorf("yielded %d times, expected from %d to twice that", h.yieldCount, minYields)
	}
}

func TestDepthIsBoundedByFrameSize(t *testing.T) {
	measureDepth := func(locals int) uint64 {
		instance := newCompilerRuntime(t).instantiateRewritten(t, `(module (global $depth (export "depth") (mut i32) (i32.const 0))
		  (func $recurse (export "recurse") (local `+strings.Repeat("i64 ", locals)+`)
		    (global.set $depth (i32.add (global.get $depth) (i32.const 1))) (call $recurse)))`)
		var depths [2]uint64
		for i := range depths {
			if _, err := instance.ExportedFunction("recurse").Call(t.Context()); !errors.Is(err, errOverflow) {
				t.Fatalf("got %v, expected a stack overflow", err)
			}
			depths[i] = instance.ExportedGlobal("depth").Get()
			callExport(t, instance, ExportRestore)
		}
		if depths[0] != depths[1] {
			t.Errorf("got the depths %d before and %d after a restore, expected equal values", depths[0], depths[1])
		}
		return depths[0]
	}
	if small := measureDepth(1); small < 10_000 {
		t.Errorf("small frames reached a depth of %d, expected at least 10000", small)
	}
	if large := measureDepth(1000); large*1000*8 > uint64(DefaultLimits().StackBytes) {
		t.Errorf("large frames reached a depth of %d, past the limit", large)
	}
}

func TestEveryFunctionExitReleasesFrame(t *testing.T) {
	for _, exit := range []string{"", "return", "br 0", "(br_if 0 (i32.const 1))", "(br_table 0 0 (i32.const 1))"} {
		instance := newCompilerRuntime(t).instantiateRewritten(t, fmt.Sprintf(`(module (func $leaf)
		  (func $pair (result i32 i64) (call $leaf) (i32.const 1) (i64.const 2) %s)
		  (func (export "repeat") (param i32)
		    (loop (call $pair) drop drop (br_if 0 (local.tee 0 (i32.sub (local.get 0) (i32.const 1)))))))`, exit))
		if _, err := instance.ExportedFunction("repeat").Call(t.Context(), 200_000); err != nil {
			t.Errorf("exit by %q: %v", exit, err)
		}
	}
}

func TestChunkedCopyAndFillMatchUnchunked(t *testing.T) {
	const size = 4 * chunkBytes
	instance := newCompilerRuntime(t).instantiateRewritten(t, fmt.Sprintf(`(module (memory %d)
	  (func (export "copy") (param i32 i32 i32) (memory.copy (local.get 0) (local.get 1) (local.get 2)))
	  (func (export "fill") (param i32 i32 i32) (memory.fill (local.get 0) (local.get 1) (local.get 2))))`, size>>16))
	got, _ := instance.Memory().Read(0, size)
	randomBytes := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(randomBytes)
	for _, length := range []uint64{0, chunkBytes, chunkBytes + 1, 3 * chunkBytes, size - 7, size} {
		for _, offsets := range [][2]uint64{{0, 7}, {7, 0}, {chunkBytes, 3}} {
			for _, op := range []string{"copy", "fill"} {
				destination, source, expected := offsets[0], offsets[1], bytes.Clone(randomBytes)
				fits := destination+length <= size && (op == "fill" || source+length <= size)
				if fits && op == "copy" {
					copy(expected[destination:], randomBytes[source:source+length])
				} else if fits {
					copy(expected[destination:], bytes.Repeat([]byte{byte(source)}, int(length)))
				}
				copy(got, randomBytes)
				if _, err := instance.ExportedFunction(op).Call(t.Context(), destination, source, length); (err == nil) != fits || !bytes.Equal(got, expected) {
					t.Errorf("%s(%d, %d, %d) left the wrong memory, or the wrong error: %v", op, destination, source, length, err)
				}
			}
		}
	}
}
