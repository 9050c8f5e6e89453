package wasm

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/gobuild"
	"github.com/sluice/sluice/runtime/model"
)

// withWarmup keeps spec.Hash, so that the code is compiled once, and changes the seed, so that the pool differs.
func withWarmup(spec ModuleSpec, documents ...string) ModuleSpec {
	var samples model.Warmup
	for _, document := range documents {
		samples = append(samples, model.Sample{Document: []byte(document)})
	}
	copy(spec.Seed[:], samples.Hash())
	spec.LoadWarmup = func(context.Context) (model.Warmup, error) { return samples, nil }
	return spec
}

// checkWarmup expects one warning that contains expectedReason or, if that is empty, none.
func checkWarmup(t *testing.T, m *Module, expectedReason string) {
	t.Helper()
	info, err := m.Prepare(t.Context())
	warnings := strings.Join(info.Warnings, "\n")
	if err != nil || !strings.Contains(warnings, expectedReason) || (warnings == "") != (expectedReason == "") {
		t.Fatalf("got the warnings %q and the error %v, expected %q", info.Warnings, err, expectedReason)
	}
}

func checkDocument(t *testing.T, m *Module, document, expected string) {
	t.Helper()
	if got := runSuccessfully(t, m, document); got != expected {
		t.Errorf("%.40q: got %.200q, expected %.200q", document, got, expected)
	}
}

// newLazyWATSpec returns a module that, for a document that is not empty, runs action and sets a flag. It outputs the flag's value.
func newLazyWATSpec(t *testing.T, action string) ModuleSpec {
	t.Helper()
	return newWATSpec(t, `(global $flag (mut i32) (i32.const 48)) (data (i32.const 100) "name")
(func (export "process") (result i32)
  (if (call $size) (then `+action+` (global.set $flag (i32.const 49)) (drop (memory.grow (i32.const 1)))))
  (i32.store8 (i32.const 0) (global.get $flag)) (call $write (i32.const 0) (i32.const 1)) (i32.const 0))`)
}

func TestWarmupIsUsedOnlyIfSamplesAreIsolated(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ action, expectedReason string }{
		"pure":      {"", ""},
		"log":       {"(call $log (i32.const 1) (i32.const 100) (i32.const 4))", ""},
		"operation": {"(drop (call $emit (i32.const 100) (i32.const 4) (i32.const 0) (i32.const 0)))", `sample 1 uses the operation emit on "name"`},
		"clock":     {"(drop (call $clock (i32.const 1) (i64.const 0) (i32.const 8)))", "sample 1 reads the clock"},
		"random":    {"(drop (call $random (i32.const 8) (i32.const 8)))", "sample 1 may draw random numbers"},
		"verdict":   {"(global.set $flag (i32.const 50)) (return (i32.const 1))", "sample 1 failed"},
		"trap":      {"unreachable", "sample 1 failed"},
		"state":     {"(if (i32.eq (global.get $flag) (i32.const 49)) (then (call $type (i32.const 100) (i32.const 4))))", "depends on the samples"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEngine(t, EngineConfig{})
			m := e.NewModule(withWarmup(newLazyWATSpec(t, test.action), "sample"))
			checkWarmup(t, m, test.expectedReason)
			expected := "0"
			if test.expectedReason == "" {
				expected = "1"
			}
			for range 2 {
				checkDocument(t, m, "", expected)
			}
			e.UnloadModule(m.spec.Hash)
			if used := e.budget.Used(); used != 0 {
				t.Errorf("got %d bytes of the budget in use after unloading, expected 0", used)
			}
		})
	}
}

// Each instance of such a module runs its initialiser again, which leaves the globals as they were before the samples.
func TestWarmupKeepsGlobalsIfInitializationDropsSegment(t *testing.T) {
	t.Parallel()
	spec := newWATSpec(t, `(global $count (mut i32) (i32.const 48)) (data $table "x") (func (export "_initialize") (data.drop $table))
(func (export "process") (result i32)
  (if (call $size) (then (global.set $count (i32.const 49)) (i32.store8 (i32.const 1) (global.get $count)) (return (i32.const 0))))
  (i32.store8 (i32.const 0) (global.get $count)) (call $write (i32.const 0) (i32.const 2)) (i32.const 0))`)
	m := newEngine(t, EngineConfig{}).NewModule(withWarmup(spec, "sample"))
	checkWarmup(t, m, "")
	checkDocument(t, m, "", "11")
}

func TestJournalWithoutWarmupReplaysWithoutIt(t *testing.T) {
	t.Parallel()
	e, spec := newEngine(t, EngineConfig{}), withWarmup(newLazyWATSpec(t, "(drop (call $random (i32.const 8) (i32.const 8)))"), "sample")
	_, recordedMode := runSeeded(t, e.NewModule(spec), spec.InitTime, 0, "")
	spec.Snapshot = model.SnapshotAlways
	forced := e.NewModule(spec)
	checkDocument(t, forced, "", "1")
	if got, _ := runSeeded(t, forced, spec.InitTime, 0, recordedMode); got != "0" {
		t.Errorf("got %q from a replay in mode %q, expected 0", got, recordedMode)
	}
}

func TestWarmupTimeoutIsAnError(t *testing.T) {
	t.Parallel()
	spec := withWarmup(newLazyWATSpec(t, "(loop $forever (br $forever))"), "sample")
	spec.InitTimeout = time.Second
	_, err := newEngine(t, EngineConfig{}).NewModule(spec).Prepare(t.Context())
	if !errors.Is(err, ErrRejected) || !errors.Is(err, errInitTimeout) {
		t.Errorf("got %v, expected a rejection for the timeout", err)
	}
}

func TestFindQuietPass(t *testing.T) {
	for name, test := range map[string]struct{ start, end, period, expected int }{
		"distant collection":         {100, 120, 1000, minWarmupPasses},
		"imminent collection":        {5, 60, 1000, 61},
		"collection in every sample": {0, 0, 1, maxSearchCollections},
	} {
		pass := 0
		got, err := findQuietPass(func() (readingCount, realtimeCount int, err error) {
			pass++
			switch pass % test.period {
			case test.end:
				return 10, 1, nil
			case test.start:
				return 8, 0, nil
			}
			return 1, 0, nil
		})
		if got != test.expected || err != nil {
			t.Errorf("%s: got %d passes and the error %v, expected %d", name, got, err, test.expected)
		}
	}
}

// The subtests share one engine, so the guest is compiled once.
func TestGoWarmSnapshots(t *testing.T) {
	t.Parallel()
	output := filepath.Join(t.TempDir(), "guest.wasm")
	if err := gobuild.Build(t.Context(), gobuild.Options{Directory: "testdata/warmup", Output: output, Diagnostics: t.Output()}); err != nil {
		t.Fatal(err)
	}
	module, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	e, spec := newEngine(t, EngineConfig{}), newSpec(module)
	t.Run("codec caches", func(t *testing.T) {
		m := e.NewModule(spec)
		checkWarmup(t, m, "")
		checkDocument(t, m, "marshalers", "0")
		for _, codec := range []string{"json", "xml"} {
			// Building a cache allocates at least once for each of the 17 fields.
			const maxExtraCount = 12
			if count, err := strconv.Atoi(runSuccessfully(t, m, codec)); err != nil || count > maxExtraCount {
				t.Errorf("%s: got %d extra allocations in the first call (%v), expected at most %d", codec, count, err, maxExtraCount)
			}
		}
	})
	for sample, expectedReason := range map[string]string{
		"allocate 1": "", "allocate 6000": "", "time": "sample 2 reads the clock", "random": "sample 2 may draw random numbers",
		"goroutine": errPendingWork.Error(), "timer": errPendingWork.Error(),
	} {
		t.Run(sample, func(t *testing.T) {
			m := e.NewModule(withWarmup(spec, "build", sample))
			checkWarmup(t, m, expectedReason)
			checkDocument(t, m, "built", strconv.FormatBool(expectedReason == ""))
			if first, second := runSuccessfully(t, m, "random"), runSuccessfully(t, m, "random"); first == second {
				t.Errorf("got %s from two messages, expected different random numbers", first)
			}
		})
	}
	t.Run("garbage", func(t *testing.T) {
		// Without a search, two passes of one of these sizes would end just before a collection.
		for kib := 100; kib <= 1900; kib += 200 {
			m := e.NewModule(withWarmup(spec, "allocate "+strconv.Itoa(kib)))
			if got := runSuccessfully(t, m, "collections 500"); !strings.HasSuffix(got, " 0") {
				t.Errorf("a sample of %d KiB: got the collection counts %q, expected none in the message", kib, got)
			}
		}
	})
}
