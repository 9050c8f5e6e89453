package wasm

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/model"
)

const seedingMessageCount = 20

// runSeeded runs a message whose clock starts at start and whose randomness follows from seed, as in a replay.
func runSeeded(t testing.TB, m *Module, start time.Time, seed byte, mode model.SnapshotMode) (string, model.SnapshotMode) {
	t.Helper()
	task, host := newTask(t, "", longTimeout)
	now, random := start.UnixNano()+int64(seed)*1e6, rand.NewChaCha8([32]byte{seed, 1})
	host.now = func() int64 { now += 1000; return now }
	host.random = func(p []byte) { _, _ = random.Read(p) }
	task.Snapshot = mode
	if result := m.Run(abi.StepProcess, task); result.Err != nil {
		t.Fatal(result.Err)
	}
	return string(task.Body.Bytes), task.Snapshot
}

// countDistinctResults also checks that each message replays to the same result on a used instance.
func countDistinctResults(t *testing.T, m *Module, mode model.SnapshotMode) int {
	t.Helper()
	seen := map[string]bool{}
	for seed := range byte(seedingMessageCount) {
		first, recordedMode := runSeeded(t, m, m.spec.InitTime, seed, mode)
		if replayed, _ := runSeeded(t, m, m.spec.InitTime, seed, recordedMode); replayed != first {
			t.Errorf("the replay in mode %q gave %q, expected %q", recordedMode, replayed, first)
		}
		seen[first] = true
	}
	return len(seen)
}

func checkSeeding(t *testing.T, m *Module, expectedWarning string, expectedMode model.SnapshotMode, expectedCount int) {
	t.Helper()
	info, err := m.Prepare(t.Context())
	expectedWarnings := slices.DeleteFunc([]string{expectedWarning}, func(warning string) bool { return warning == "" })
	if err != nil || !slices.Equal(info.Warnings, expectedWarnings) {
		t.Fatalf("got the warnings %q and the error %v, expected %q", info.Warnings, err, expectedWarnings)
	}
	if _, mode := runSeeded(t, m, m.spec.InitTime, 0, ""); mode != expectedMode {
		t.Errorf("got the snapshot mode %q, expected %q", mode, expectedMode)
	}
	if count := countDistinctResults(t, m, ""); count != expectedCount {
		t.Errorf("got %d distinct results, expected %d", count, expectedCount)
	}
}

func selectGoInitializer(spec ModuleSpec, index int) ModuleSpec {
	spec.InitTime = time.Date(2000+index, 6, 15, 12, 59, 59, 999_000_123, time.UTC)
	return spec
}

// The subtests share one engine, so the guest is compiled once.
func TestGoGeneratorsDifferForEachMessage(t *testing.T) {
	t.Parallel()
	binary := guestbuild.BuildGoStripped(t, "testdata/seeding")
	e, spec := newEngine(t, EngineConfig{}), newSpec(binary)
	for index, test := range []struct{ name, expectedWarning string }{
		{"no generator", ""},
		{"stored time", ""},
		{"formatted and logged time", ""},
		{"maps", ""},
		{"NewSource from the clock, as ulid", warningClockSeed},
		{"PCG from the clock", warningClockSeed},
		{"PCG from math/rand/v2", warningMathRand},
		{"NewSource from math/rand", warningMathRand},
		{"counter from crypto/rand, as xid", warningHostRandom},
		{"reseed hook", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			expectedMode := model.SnapshotNever
			if test.expectedWarning == "" {
				expectedMode = model.SnapshotAlways
			}
			checkSeeding(t, e.NewModule(selectGoInitializer(spec, index)), test.expectedWarning, expectedMode, seedingMessageCount)
		})
	}
	t.Run("explicit modes", func(t *testing.T) {
		always, never := selectGoInitializer(spec, 4), selectGoInitializer(spec, 0)
		always.Snapshot, never.Snapshot = model.SnapshotAlways, model.SnapshotNever
		checkSeeding(t, e.NewModule(always), warningClockSeed, model.SnapshotAlways, 1)
		checkSeeding(t, e.NewModule(never), "", model.SnapshotNever, seedingMessageCount)
	})
	exportName := []byte(abi.ExportGoGenerator)
	specWithoutAddress := newSpec(bytes.ReplaceAll(binary, exportName, bytes.ToUpper(exportName)))
	t.Run("a hook that a warm-up sample registers", func(t *testing.T) {
		m := e.NewModule(withWarmup(selectGoInitializer(spec, 10), "sample"))
		checkSeeding(t, m, "", model.SnapshotAlways, seedingMessageCount)
		actual, _ := runSeeded(t, m, m.spec.InitTime, 1, "")
		expected, _ := runSeeded(t, e.NewModule(withWarmup(selectGoInitializer(specWithoutAddress, 10), "sample")), m.spec.InitTime, 1, "")
		if actual != expected {
			t.Errorf("got %q, expected %q as without %s", actual, expected, exportName)
		}
	})
	t.Run("the host's reseeding equals the export's", func(t *testing.T) {
		byHost, byExport := e.NewModule(selectGoInitializer(spec, 0)), e.NewModule(selectGoInitializer(specWithoutAddress, 0))
		actual, _ := runSeeded(t, byHost, byHost.spec.InitTime, 1, "")
		expected, _ := runSeeded(t, byExport, byHost.spec.InitTime, 1, "")
		if hostOffset, exportOffset := byHost.cachedPool.Load().goGeneratorOffset, byExport.cachedPool.Load().goGeneratorOffset; hostOffset == 0 || exportOffset != 0 {
			t.Fatalf("got the generator offsets %d and %d, expected only the first to be set", hostOffset, exportOffset)
		}
		if actual != expected {
			t.Errorf("got %q, expected %q", actual, expected)
		}
	})
	t.Run("a checkpoint overrides the mode", func(t *testing.T) {
		for _, mode := range []model.SnapshotMode{model.SnapshotFormat1, model.SnapshotAlways} {
			if count := countDistinctResults(t, e.NewModule(selectGoInitializer(spec, 4)), mode); count != 1 {
				t.Errorf("mode %q: got %d distinct results, expected 1", mode, count)
			}
		}
	})
}

func TestInvalidGeneratorAddressIsIgnored(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	for _, declaration := range []string{
		`(result i32) (i32.const -8)`,
		`(result i32) (i32.sub (i32.mul (memory.size) (i32.const 65536)) (i32.const 8))`,
		`(param i32)`,
	} {
		m := e.NewModule(newWATSpec(t, `
			(func (export "`+abi.ExportGoGenerator+`") `+declaration+`)
			(func $draw (export "reseed") (result i32) (call $random (i32.const 64) (i32.const 8)))
			(func (export "_initialize") (drop (call $draw)))
			(func (export "process") (result i32) (call $write (i32.const 64) (i32.const 8)) (i32.const 0))`))
		checkSeeding(t, m, "", model.SnapshotAlways, seedingMessageCount)
	}
}

func TestClockSeedsAreDistinguishedFromTimestamps(t *testing.T) {
	const (
		now        = `(i64.load (i32.const 0))`
		multiplier = `(func (param i64) (result i64) (i64.mul (local.get 0) (i64.const 6364136223846793005)))`
		xorshift   = `(drop (i64.shl (i64.shr_u (i64.shl (local.get 0) (i64.const 13)) (i64.const 7)) (i64.const 17)))`
		bitLength  = `(drop (i64.sub (i64.const 64) (i64.clz (local.get 0))))`
	)
	e := newEngine(t, EngineConfig{})
	for name, test := range map[string]struct {
		stored, extraCode string
		isSeed            bool
	}{
		"nanoseconds":                  {stored: now},
		"seconds":                      {stored: `(i64.div_u ` + now + ` (i64.const 1000000000))`},
		"floating-point seconds":       {stored: `(i64.reinterpret_f64 (f64.div (f64.convert_i64_u ` + now + `) (f64.const 1e9)))`},
		"nanoseconds with xorshift":    {stored: now, extraCode: `(func (param i64)` + xorshift + `)`, isSeed: true},
		"nanoseconds with Go's sort":   {stored: now, extraCode: `(func (param i64)` + bitLength + xorshift + `)`},
		"mixed":                        {stored: `(i64.mul ` + now + ` (i64.const 123456789123))`, isSeed: true},
		"truncated":                    {stored: `(i64.and ` + now + ` (i64.const 0xffffffff))`, isSeed: true},
		"nanoseconds with a generator": {stored: now, extraCode: multiplier, isSeed: true},
	} {
		t.Run(name, func(t *testing.T) {
			m := e.NewModule(newWATSpec(t, test.extraCode+`
				(func (export "_initialize")
					(drop (call $clock (i32.const 0) (i64.const 1) (i32.const 0))) (i64.store (i32.const 64) `+test.stored+`))
				(func (export "process") (result i32) (call $write (i32.const 64) (i32.const 8)) (i32.const 0))`))
			if test.isSeed {
				checkSeeding(t, m, warningClockSeed, model.SnapshotNever, seedingMessageCount)
			} else {
				checkSeeding(t, m, "", model.SnapshotAlways, 1)
			}
		})
	}
}

// newWizerPluginSpec returns a plug-in whose xorshift64* state is in a data segment, as Wizer leaves QuickJS's.
func newWizerPluginSpec(t *testing.T, extraParams, extraArguments string) ModuleSpec {
	return newSpec(guestbuild.AssembleWAT(t, `(module
		(import "extism:host/env" "alloc" (func $alloc (param i64) (result i64)))
		(import "extism:host/env" "store_u64" (func $store (param i64 i64)))
		(import "extism:host/env" "output_set" (func $output (param i64 i64)))
		(memory (export "memory") 1) (data (i32.const 1232) "seededat")
		(func (export "__invoke"))
		(func $random (param $context i32) `+extraParams+` (result i64) (local $x i64)
			(local.set $x (i64.load offset=208 (local.get $context)))
			(local.set $x (i64.xor (local.get $x) (i64.shr_u (local.get $x) (i64.const 12))))
			(local.set $x (i64.xor (local.get $x) (i64.shl (local.get $x) (i64.const 25))))
			(local.set $x (i64.xor (local.get $x) (i64.shr_u (local.get $x) (i64.const 27))))
			(i64.store offset=208 (local.get $context) (local.get $x))
			(i64.or (i64.shr_u (i64.mul (local.get $x) (i64.const 0x2545F4914F6CDD1D)) (i64.const 12)) (i64.const 0x3ff0000000000000)))
		(func (export "draw") (local $block i64)
			(call $store (local.tee $block (call $alloc (i64.const 8))) (call $random (i32.const 1024) `+extraArguments+`))
			(call $output (local.get $block) (i64.const 8))))`))
}

func TestPreinitializedQuickJSIsReseeded(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	m := e.NewModule(newWizerPluginSpec(t, "(param i64 i32 i32)", "(i64.const 0) (i32.const 0) (i32.const 0)"))
	checkSeeding(t, m, "", model.SnapshotAlways, seedingMessageCount)
	if count := countDistinctResults(t, m, model.SnapshotFormat1); count != 1 {
		t.Errorf("format 1 journals have no salt: got %d distinct results, expected 1", count)
	}
	// Another signature may be a program's own reproducible generator.
	checkSeeding(t, e.NewModule(newWizerPluginSpec(t, "", "")), warningPreinitialized, model.SnapshotAlways, 1)
}

func FuzzReadGoSymbols(f *testing.F) {
	table := make([]byte, 128)
	copy(table, goTableMagic)
	table[goFunctionCountOffset], table[goNameTableOffset], table[goFunctionTableOffset] = 1, 96, 72
	table[72], table[76] = 5, 8
	copy(table[96:], "main.main")
	f.Add(table)
	f.Fuzz(func(t *testing.T, memory []byte) {
		if symbols := readGoSymbols(memory, "main.main"); len(symbols) > 1 {
			t.Errorf("got the symbols %v, expected at most the requested one", symbols)
		}
	})
}

func BenchmarkGoSnapshotModes(b *testing.B) {
	e, spec := newEngine(b, EngineConfig{}), newSpec(guestbuild.BuildGoStripped(b, "testdata/seeding"))
	for name, index := range map[string]int{"snapshot": 0, "per-message": 4} {
		m := prepareModule(b, e, selectGoInitializer(spec, index))
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				runSeeded(b, m, m.spec.InitTime, 0, "")
			}
		})
	}
}
