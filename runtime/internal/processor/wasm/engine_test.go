package wasm

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
)

const emitWAT = `(drop (call $emit (i32.const 0) (i32.const 0) (i32.const 0) (i32.const 0)))`

func TestStackIsChargedAsItGrows(t *testing.T) {
	// The guest recurses 100 calls deep for each byte of its document, and then emits.
	const recursionWAT = `(func $deep (param $depth i32)
			(if (local.get $depth) (then (call $deep (i32.sub (local.get $depth) (i32.const 1)))) (else ` + emitWAT + `)))
		(func (export "process") (result i32) (call $deep (i32.mul (call $size) (i32.const 100))) (i32.const 0))`
	runAtDepth := func(e *Engine, m *Module, depth int) (usedBytes int64, err error) {
		task, host := newTask(t, strings.Repeat("x", depth/100), longTimeout)
		host.do = func(processor.Request) (processor.Answer, error) {
			usedBytes = e.budget.Used()
			return processor.Answer{}, nil
		}
		err = m.Run(abi.StepProcess, task).Err
		return usedBytes, err
	}
	const deep, tooDeep = 25_000, 70_000
	e := newEngine(t, EngineConfig{Budget: budget.New(200 * mib)})
	m := prepareModule(t, e, newWATSpec(t, recursionWAT))
	shallowBytes, _ := runAtDepth(e, m, 0)
	// The instance is reused, and must neither lose the charge nor gain a higher limit.
	for _, depth := range []int{deep, deep, 0, deep, deep} {
		if usedBytes, err := runAtDepth(e, m, depth); err != nil || usedBytes < shallowBytes+2*mib || usedBytes > shallowBytes+7*mib {
			t.Fatalf("at depth %d: got %v with %d bytes in use, expected 2 to 7 MiB more than %d", depth, err, usedBytes, shallowBytes)
		}
	}
	_, err := runAtDepth(e, m, tooDeep)
	checkErrorContains(t, err, "stack overflow")

	heldBytes := e.budget.Limit() - shallowBytes - mib
	if err := e.budget.TryAcquire(heldBytes); err != nil {
		t.Fatal(err)
	}
	defer e.budget.Release(heldBytes)
	if _, err := runAtDepth(e, m, deep); !errors.Is(err, budget.ErrExhausted) {
		t.Errorf("with no memory for the stack: got %v, expected %v", err, budget.ErrExhausted)
	}
}

func TestNestedCallsAndGrowthNeverWait(t *testing.T) {
	e := newEngine(t, EngineConfig{Budget: budget.New(200 * mib)})
	m := prepareModule(t, e, newWATSpec(t, `(func (export "process") (result i32) (drop (memory.grow (i32.const 1023))) `+emitWAT+` (i32.const 0))`))
	var runNested func(depth int) processor.Result
	runNested = func(depth int) processor.Result {
		task, host := newTask(t, "", time.Hour)
		task.IsNested = depth > 0
		host.do = func(processor.Request) (processor.Answer, error) {
			if depth == 32 {
				return processor.Answer{}, nil
			}
			return processor.Answer{}, runNested(depth + 1).Err
		}
		return m.Run(abi.StepProcess, task)
	}
	runConcurrently(64, func(int) {
		if result := runNested(0); result.Verdict != abi.Retry || !errors.Is(result.Err, budget.ErrExhausted) {
			t.Errorf("got %+v, expected a retry with %v", result, budget.ErrExhausted)
		}
	})
}

func TestBudgetShortageReclaimsIdleMemory(t *testing.T) {
	e := newEngine(t, EngineConfig{Budget: budget.New(40 * mib)})
	m := prepareModule(t, e, newWATSpec(t, echoWAT))
	if err := e.budget.TryAcquire(40 * mib); err != nil {
		t.Fatalf("an idle module kept its memory: %v", err)
	}
	if _, err := m.Prepare(t.Context()); !errors.Is(err, budget.ErrExhausted) || errors.Is(err, ErrRejected) {
		t.Errorf("an upload without memory: got %v, expected %v and no rejection", err, budget.ErrExhausted)
	}
	task, _ := newTask(t, "", 20*time.Millisecond)
	if result := m.Run(abi.StepProcess, task); result.Verdict != abi.Retry || !errors.Is(result.Err, errTimeout) {
		t.Errorf("a message without memory: got %+v, expected a retry with %v", result, errTimeout)
	}
	time.AfterFunc(10*time.Millisecond, func() { e.budget.Release(40 * mib) })
	runSuccessfully(t, m, "")
}

func TestIdleInstancesAndThenModulesAreEvicted(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	m := prepareModule(t, e, newWATSpec(t, echoWAT))
	for range instanceIdleSweeps + 1 {
		e.sweep()
	}
	if used := e.budget.Used(); used != pageBytes+m.cachedPool.Load().code.memoryBytes {
		t.Errorf("%d bytes are held, expected only the image and %d of code", used, m.cachedPool.Load().code.memoryBytes)
	}
	for range moduleIdleSweeps {
		e.sweep()
	}
	if used := e.budget.Used(); used != 0 || len(e.programs) != 0 {
		t.Errorf("%d bytes and %d programs are held, expected none", used, len(e.programs))
	}
	runSuccessfully(t, m, "")
}

func TestIdleModulesBeyondLimitAreEvictedInLRUOrder(t *testing.T) {
	e, spec := newEngine(t, EngineConfig{}), newWATSpec(t, echoWAT)
	oldest := prepareModule(t, e, spec)
	e.sweep()
	for i := range maxIdleModules {
		spec.Hash = fmt.Sprint(i)
		prepareModule(t, e, spec)
	}
	e.sweep()
	e.sweep()
	if oldest.IsReady() || len(e.programs) != maxIdleModules {
		t.Errorf("got %d modules and the oldest loaded = %t, expected %d and false", len(e.programs), oldest.IsReady(), maxIdleModules)
	}
	runSuccessfully(t, oldest, "")
}

func TestUnloadModuleDoesNotFailConcurrentRuns(t *testing.T) {
	e, spec := newEngine(t, EngineConfig{}), newWATSpec(t, echoWAT)
	kept := e.NewModule(spec)
	runConcurrently(8, func(caller int) {
		for range 100 {
			if caller > 1 {
				checkOutput(t, kept, "kept", "kept")
				continue
			}
			other := spec
			other.MemoryLimit += int64(caller) * mib
			runSuccessfully(t, e.NewModule(other), "")
			e.UnloadModule(spec.Hash)
		}
	})
}

func TestCloseDuringRun(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	m := prepareModule(t, e, newWATSpec(t, `(func (export "process") (result i32) `+emitWAT+` (i32.store (i32.const 0) (i32.const 1)) (i32.const 0))`))
	task, host := newTask(t, "", longTimeout)
	host.do = func(processor.Request) (processor.Answer, error) { return processor.Answer{}, e.Close(t.Context()) }
	if result := m.Run(abi.StepProcess, task); result.Err != nil || e.budget.Used() != 0 {
		t.Errorf("got %+v, with %d bytes held, expected success and 0", result, e.budget.Used())
	}
	if _, result := runDocument(t, m, ""); result.Verdict != abi.Retry {
		t.Errorf("after closing: got %+v, expected a retry", result)
	}
}

func findCacheFile(t *testing.T, dir string) (path string, size int64) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(dir, "*", "*", "*"))
	if len(files) != 1 {
		t.Fatalf("the cache holds %q, expected one file", files)
	}
	info, err := os.Stat(files[0])
	if err != nil {
		t.Fatal(err)
	}
	return files[0], info.Size()
}

func TestCorruptCacheIsRebuiltOrBypassed(t *testing.T) {
	config, spec := EngineConfig{CacheDir: filepath.Join(t.TempDir(), "cache")}, newWATSpec(t, echoWAT)
	prepareModule(t, newEngine(t, config), spec)
	path, fullSize := findCacheFile(t, config.CacheDir)
	for _, size := range []int64{0, 10, fullSize / 2, fullSize - 1} {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
		runSuccessfully(t, newEngine(t, config).NewModule(spec), "")
		if _, newSize := findCacheFile(t, config.CacheDir); newSize != fullSize {
			t.Errorf("after truncation to %d bytes: the file has %d bytes, expected %d", size, newSize, fullSize)
		}
	}
	e := newEngine(t, config)
	if err := errors.Join(os.RemoveAll(config.CacheDir), os.WriteFile(config.CacheDir, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	runSuccessfully(t, e.NewModule(spec), "")
}

func TestPruningKeepsTheNewestEntries(t *testing.T) {
	cache := &diskCache{dir: t.TempDir()}
	countEntries := func() int {
		entries, _ := os.ReadDir(cache.dir)
		return len(entries)
	}
	for name, age := range map[string]time.Duration{"new.compiled": 0, "older.compiled": time.Hour, "stale.compiled": 2 * maxCacheAge, "unrelated": 2 * maxCacheAge} {
		path := filepath.Join(cache.dir, name)
		if err := errors.Join(os.WriteFile(path, make([]byte, 100), 0o600), os.Chtimes(path, time.Time{}, time.Now().Add(-age))); err != nil {
			t.Fatal(err)
		}
	}
	cache.prune(1000)
	if countEntries() != 3 {
		t.Errorf("%d entries are left, expected all but the stale one", countEntries())
	}
	cache.prune(150)
	if _, err := os.Stat(filepath.Join(cache.dir, "new.compiled")); err != nil || countEntries() != 2 {
		t.Errorf("%d entries are left and Stat of the newest gave %v, expected 2 and nil", countEntries(), err)
	}
}
