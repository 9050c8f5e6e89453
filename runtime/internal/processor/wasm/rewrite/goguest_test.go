package rewrite

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
)

func TestRewrittenGoGuestMatchesOriginal(t *testing.T) {
	t.Parallel()
	wasm := guestbuild.BuildGo(t, "testdata/workload")
	original, rewritten := newInterpreterRuntime(t).instantiateBinary(t, wasm), newCompilerRuntime(t).instantiateBinary(t, mustRewrite(t, wasm).Binary)
	for _, name := range []string{"transform", "hash", "shuffle", "concurrent", "nest", "recovered", "moved"} {
		for _, arg := range []uint64{0, 7, 200} {
			if expected, got := callExport(t, original, name, arg), callExport(t, rewritten, name, arg); !slices.Equal(got, expected) {
				t.Errorf("%s(%d) = %v, expected %v", name, arg, got, expected)
			}
		}
	}
	size := uint64(rewritten.Memory().Size())
	callExport(t, rewritten, "load", size-8)
	if _, err := rewritten.ExportedFunction("load").Call(t.Context(), size-7); err == nil || !strings.Contains(err.Error(), "out of bounds memory access") {
		t.Errorf("a load past the end of memory returned %v, expected a trap", err)
	}
}

// The speed of Go guests depends on findGoFrame recognising the output of Go's compiler.
func TestGoFunctionsUseFrameBase(t *testing.T) {
	m, err := decode(guestbuild.BuildGo(t, "testdata/workload"), DefaultLimits())
	if err != nil || !m.isFromGoCompiler {
		t.Fatalf("decode returned %v, expected a module from Go's compiler", err)
	}
	var f function
	recognisedCount := 0
	for i, body := range m.bodies {
		if err := m.decodeCode(&f, uint32(m.importedFunctions+i), &body); err != nil {
			t.Fatal(err)
		}
		if f.findGoFrame() != nil {
			recognisedCount++
		}
	}
	if recognisedCount < len(m.bodies)*95/100 {
		t.Errorf("recognised the frames of %d of %d functions, expected at least 95%%", recognisedCount, len(m.bodies))
	}
}

// An upload can claim to be Go's output, so the optimiser must accept any sequence of instructions.
func TestGoOptimizerAcceptsMutatedFunctions(t *testing.T) {
	t.Parallel()
	m, err := decode(guestbuild.BuildGo(t, "testdata/workload"), DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	m.addSupportFunctions()
	e, random, emittedCount := emitter{m: m}, rand.New(rand.NewPCG(1, 2)), 0
	for range 20_000 {
		i := random.IntN(len(m.bodies))
		source := m.bodies[i].data[m.bodies[i].pos:]
		if len(source) > 1000 {
			continue
		}
		body := reader{data: slices.Clone(source)}
		start := random.IntN(len(source))
		body.data = slices.Replace(body.data, start, min(start+random.IntN(6), len(source)), source[random.IntN(len(source)):][:1]...)
		if m.decodeCode(&e.function, uint32(m.importedFunctions+i), &body) == nil && len(e.emitFunction()) > 0 {
			emittedCount++
		}
	}
	if emittedCount < 1000 {
		t.Errorf("only %d mutated functions were decoded, expected at least 1000", emittedCount)
	}
}

// The speed of Go guests depends on findDispatcher recognising the output of Go's compiler.
func TestGoFunctionsAreRestructured(t *testing.T) {
	candidateCount, recognisedCount := countDispatchers(t, guestbuild.BuildGo(t, "testdata/workload"))
	if recognisedCount == 0 || recognisedCount < candidateCount*99/100 {
		t.Errorf("recognised %d of %d dispatch loops, expected at least 99%%", recognisedCount, candidateCount)
	}
}

// countDispatchers counts the functions with a loop and a br_table, and those that are restructured.
func countDispatchers(t *testing.T, wasm []byte) (candidateCount, recognisedCount int) {
	t.Helper()
	m, err := decode(wasm, DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	e := emitter{m: m}
	for i, body := range m.bodies {
		if err := m.decodeCode(&e.function, uint32(m.importedFunctions+i), &body); err != nil {
			t.Fatal(err)
		}
		if len(e.branchTables) > 0 && slices.ContainsFunc(e.code, func(instr instruction) bool { return instr.op == opLoop }) {
			candidateCount++
		}
		if e.findDispatcher() != nil {
			recognisedCount++
		}
	}
	return candidateCount, recognisedCount
}

func BenchmarkRewrite(b *testing.B) {
	wasm := guestbuild.BuildGo(b, "testdata/workload")
	b.SetBytes(int64(len(wasm)))
	b.ReportAllocs()
	for b.Loop() {
		mustRewrite(b, wasm)
	}
}
