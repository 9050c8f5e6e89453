package rewrite

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/internal/guestbuild"
)

const generatedFunctions = 24

// generator writes random modules that hash every executed statement into $trace. Each loop iteration and call decrements
// $steps, so every function terminates.
type generator struct {
	*rand.Rand
	functionIndex int
}

func generateModule(seed uint64) string {
	g := generator{Rand: rand.New(rand.NewPCG(seed, 0))}
	var functions, table strings.Builder
	for g.functionIndex = range generatedFunctions {
		body := g.generateDispatcher()
		if g.IntN(3) == 0 {
			body = g.generateStatements(4, nil)
		}
		fmt.Fprintf(&functions, "(func $f%d (export \"f%[1]d\") (param $pc i32) (result i32) (local $x i32) %s %s (local.get $x))\n", g.functionIndex, consumeStepWAT, body)
		fmt.Fprintf(&table, " $f%d", g.functionIndex)
	}
	return `(module (memory 1) (table funcref (elem` + table.String() + `))
	  (global $trace (export "trace") (mut i32) (i32.const 1)) (global $steps (export "steps") (mut i32) (i32.const 0))
	  (func $mix (param i32) (result i32)
	    (global.set $trace (i32.rotl (i32.mul (i32.add (global.get $trace) (local.get 0)) (i32.const 0x9e3779b1)) (i32.const 15)))
	    (global.get $trace))` + functions.String() + ")"
}

const consumeStepWAT = `(global.set $steps (i32.sub (global.get $steps) (i32.const 1)))
  (if (i32.lt_s (global.get $steps) (i32.const 0)) (then (return (local.get $x))))`

// generateValueBelow returns an expression for a value less than n that depends on all previously executed statements.
func (g *generator) generateValueBelow(n int) string {
	return fmt.Sprintf("(i32.rem_u (call $mix (i32.const %d)) (i32.const %d))", g.Int32(), n)
}

func (g *generator) generateStatements(depth int, labels []string) (text string) {
	for range 1 + g.IntN(4) {
		text += g.generateStatement(depth, labels) + "\n"
	}
	return text
}

func (g *generator) generateStatement(depth int, labels []string) string {
	label := fmt.Sprintf("$l%d", depth)
	inner := func() string { return g.generateStatements(depth-1, append(slices.Clone(labels), label)) }
	outer := func() string { return labels[g.IntN(len(labels))] }
	switch kind := g.IntN(12); {
	case kind == 0 && depth > 0:
		return fmt.Sprintf("(block %s %s)", label, inner())
	case kind == 1 && depth > 0:
		return fmt.Sprintf("(loop %s %s %s)", label, consumeStepWAT, inner())
	case kind == 2 && depth > 0:
		return fmt.Sprintf("(if %s %s (then %s) (else %s))", label, g.generateValueBelow(2), inner(), inner())
	case kind == 3 && len(labels) > 0:
		return fmt.Sprintf("(br_if %s %s)", outer(), g.generateValueBelow(2))
	case kind == 4 && len(labels) > 0:
		return fmt.Sprintf("(br_table %s %s %s %s)", outer(), outer(), outer(), g.generateValueBelow(4))
	case kind == 5:
		return fmt.Sprintf("(local.set $x (call $f%d %s))", g.IntN(g.functionIndex+1), g.generateValueBelow(20))
	case kind == 6: // as Go calls a function value
		return fmt.Sprintf("(local.set $pc %s) (local.set $x (call_indirect (param i32) (result i32) (i32.const 0) (local.get $pc)))", g.generateValueBelow(g.functionIndex+1))
	case kind == 7:
		return fmt.Sprintf("(memory.%s %s %s %s)", []string{"copy", "fill"}[g.IntN(2)], g.generateValueBelow(65_000), g.generateValueBelow(60_000), g.generateValueBelow(2000))
	case kind == 8:
		return fmt.Sprintf("(if (i32.eqz %s) (then (return (local.get $x))))", g.generateValueBelow(20))
	default:
		return fmt.Sprintf("(local.set $x (call $mix (i32.xor (local.get $x) (i32.load %s))))", g.generateValueBelow(65_000))
	}
}

// generateDispatcher returns a dispatch loop like those of Go's compiler, with forward and backward jumps. Some deviate from
// that form in a way that prevents restructuring.
func (g *generator) generateDispatcher() string {
	segments, firstEmpty, emptyCount := 1+g.IntN(10), 0, 0
	if g.IntN(generatedFunctions) == 0 { // The output then dispatches with br_table.
		firstEmpty, emptyCount = g.IntN(segments), maxDispatchBranches
		segments += emptyCount
	}
	isEmpty := func(s int) bool { return s >= firstEmpty && s < firstEmpty+emptyCount }
	var targets []string
	for s := range segments {
		if isEmpty(s) && s%100 != 0 {
			continue
		}
		for range g.IntN(3) {
			targets = append(targets, fmt.Sprint(s))
		}
	}
	targets = append(targets, fmt.Sprint(segments-1))
	parts := []string{"(block $exit (loop $top " + strings.Repeat("block ", segments) + "(br_table " + strings.Join(targets, " ") + " (local.get $pc))"}
	for s := range segments {
		if isEmpty(s) {
			parts = append(parts, "end")
			continue
		}
		parts = append(parts, "\nend "+consumeStepWAT)
		if g.IntN(2) == 0 { // Otherwise the segment is short enough to be copied as a loop condition.
			parts = append(parts, g.generateStatements(1, nil))
		}
		jump := fmt.Sprintf("(local.set $pc (i32.const %d)) (br $top)", g.IntN(len(targets)+2))
		switch kind := g.IntN(40); {
		case kind == 0:
			parts = append(parts, "(local.set $x (call $mix (local.get $pc)))")
		case kind == 1:
			parts = append(parts, fmt.Sprintf("(local.set $pc %s) (br $top)", g.generateValueBelow(len(targets))))
		case kind < 5:
			parts = append(parts, fmt.Sprintf("(br_if $exit %s)", g.generateValueBelow(2)))
		case kind < 16:
			parts = append(parts, jump)
		case kind < 35:
			parts = append(parts, fmt.Sprintf("(if %s (then %s))", g.generateValueBelow(2), jump))
		}
	}
	return strings.Join(parts, " ") + "))"
}

// runAndDescribe calls one function and returns its results, its trap and the globals as text.
func runAndDescribe(t *testing.T, instance api.Module, name string, key uint64) string {
	steps := instance.ExportedGlobal("steps").(api.MutableGlobal)
	steps.Set(200)
	results, err := instance.ExportedFunction(name).Call(t.Context(), key)
	var trap string
	if err != nil {
		trap, _, _ = strings.Cut(err.Error(), "\n")
	}
	return fmt.Sprint(results, trap, instance.ExportedGlobal("trace").Get(), uint32(steps.Get()))
}

func TestRewrittenRandomModulesMatchOriginals(t *testing.T) {
	t.Parallel()
	reference, h := newInterpreterRuntime(t), newCompilerRuntime(t)
	for seed := range uint64(30) {
		wasm := guestbuild.AssembleWAT(t, generateModule(seed))
		if _, restructured := countDispatchers(t, wasm); restructured == 0 {
			t.Fatalf("seed %d does not exercise restructuring", seed)
		}
		original, rewritten := reference.instantiateBinary(t, wasm), h.instantiateBinary(t, mustRewrite(t, wasm).Binary)
		for function := range generatedFunctions {
			for key := range uint64(14) {
				name := fmt.Sprint("f", function)
				if expected, got := runAndDescribe(t, original, name, key), runAndDescribe(t, rewritten, name, key); got != expected {
					t.Fatalf("seed %d: %s(%d) gave %s, expected %s", seed, name, key, got, expected)
				}
			}
		}
		expected, _ := original.Memory().Read(0, 1<<16)
		if got, _ := rewritten.Memory().Read(0, 1<<16); !bytes.Equal(got, expected) {
			t.Fatalf("seed %d: the memories differ", seed)
		}
	}
	if h.yieldCount == 0 {
		t.Error("no run was long enough to yield")
	}
}
