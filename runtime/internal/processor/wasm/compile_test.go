package wasm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// newTenantSpec returns a module that is distinct for each name, and is charged to tenantBudget.
func newTenantSpec(t *testing.T, tenantBudget *budget.Budget, name string) ModuleSpec {
	spec := newWATSpec(t, echoWAT+fmt.Sprintf(`(func (export "%s"))`, name))
	spec.TenantBudget = tenantBudget
	return spec
}

// blockCompileSlots starts more compilations than tenantBudget has slots. They block until the test ends.
func blockCompileSlots(t *testing.T, e *Engine, tenantBudget *budget.Budget) {
	jobCount := e.compileSlots.slotsPerTenant + 3
	started := make(chan struct{}, jobCount)
	var jobs sync.WaitGroup
	t.Cleanup(jobs.Wait)
	for index := range jobCount {
		spec := ModuleSpec{Hash: fmt.Sprintf("blocked %p %d", tenantBudget, index), TenantBudget: tenantBudget, Load: func(context.Context) ([]byte, error) {
			started <- struct{}{}
			<-t.Context().Done()
			return nil, t.Context().Err()
		}}
		jobs.Go(func() { _, _ = e.NewModule(spec).Prepare(t.Context()) })
	}
	<-started
	stored, _ := e.compileSlots.byTenant.Load(tenantBudget)
	for tenantSlots := stored.(*semaphore.Weighted); tenantSlots.TryAcquire(1); time.Sleep(time.Millisecond) {
		tenantSlots.Release(1)
	}
}

func prepareWithTimeout(t *testing.T, e *Engine, spec ModuleSpec, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	_, err := e.NewModule(spec).Prepare(ctx)
	return err
}

func TestOneTenantsCompilationsDoNotDelayAnothers(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	blockCompileSlots(t, e, e.budget.NewShare())
	if err := prepareWithTimeout(t, e, newTenantSpec(t, e.budget.NewShare(), "other"), time.Minute); err != nil {
		t.Errorf("the other tenant's upload: got %v, expected nil", err)
	}
}

func TestCachedLoadDoesNotWaitForCompileSlot(t *testing.T) {
	config := EngineConfig{CacheDir: t.TempDir()}
	prepareModule(t, newEngine(t, config), newTenantSpec(t, nil, "cached"))
	e := newEngine(t, config)
	tenantBudget := e.budget.NewShare()
	blockCompileSlots(t, e, tenantBudget)
	blockCompileSlots(t, e, e.budget.NewShare())
	if err := prepareWithTimeout(t, e, newTenantSpec(t, tenantBudget, "cached"), time.Minute); err != nil {
		t.Errorf("the cached module: got %v, expected nil", err)
	}
}

func TestCacheOnlyContextNeverCompiles(t *testing.T) {
	wasm, _ := newWATSpec(t, echoWAT).Load(t.Context())
	module, err := rewrite.Rewrite(wasm, newRewriteLimits())
	if err != nil {
		t.Fatal(err)
	}
	if _, err := newCompiledCode(newCacheOnlyContext(), module, t.TempDir()); !errors.Is(err, context.Canceled) {
		t.Errorf("with an empty cache: got %v, expected %v", err, context.Canceled)
	}
}

func TestChildProcessFillsCache(t *testing.T) {
	wasm, _ := newWATSpec(t, echoWAT).Load(t.Context())
	module, err := rewrite.Rewrite(wasm, newRewriteLimits())
	if err != nil {
		t.Fatal(err)
	}
	e := newEngine(t, EngineConfig{CacheDir: t.TempDir()})
	e.compileWorkerCount, module.Cost.Time = 2, minParallelCompileTime
	entry := e.cache.getEntryPath("valid")
	e.fillCacheInParallel(module, entry)
	code, err := newCompiledCode(newCacheOnlyContext(), module, entry)
	if err != nil {
		t.Fatalf("loading what the child process compiled: %v", err)
	}
	code.close()

	module.Binary = module.Binary[:len(module.Binary)/2]
	checkErrorContains(t, runChildCompiler(t.Context(), compileRequest{module.Binary, t.TempDir(), 2}), "exit status 1")
	if _, err := e.compileIntoCache(module, "invalid"); err == nil {
		t.Error("a truncated module was compiled")
	}

	e.cancelLifetime(errClosed)
	if _, err := e.compileIntoCache(module, "closed"); !errors.Is(err, errClosed) {
		t.Errorf("got %v from a closed engine, expected %v", err, errClosed)
	}
}

func TestAbandonedUploadLeavesCompileQueue(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	spec := newTenantSpec(t, e.budget.NewShare(), "abandoned")
	spec.IsLoadInMemory = true
	blockCompileSlots(t, e, spec.TenantBudget)
	p, err := e.retainPool(spec)
	if err != nil {
		t.Fatal(err)
	}
	defer p.release(nil)
	_ = prepareWithTimeout(t, e, spec, 0)
	select {
	case <-p.buildDone:
		if !errors.Is(p.buildErr, errUploadAbandoned) {
			t.Errorf("the build ended with %v, expected %v", p.buildErr, errUploadAbandoned)
		}
	case <-time.After(time.Minute):
		t.Error("the build is still queued, expected it to end")
	}
}

func TestCostlyUploadIsRejectedBeforeCompiling(t *testing.T) {
	const count = 5000
	var reads strings.Builder
	for index := range count {
		fmt.Fprintf(&reads, "(drop (local.get %d))", index)
	}
	for name, c := range map[string]struct{ functions, expected string }{
		"locals by branches, padded": {
			"(func (local" + strings.Repeat(" i32", count) + ")" + strings.Repeat("(if (local.get 0) (then))", count) + reads.String() + strings.Repeat(" nop", 560_000) + ")",
			"the limit is 512 MiB",
		},
		"one long function": {"(func (local i32)" + strings.Repeat("(drop (i32.load (local.get 0)))", 100_000) + ")", "on this node"},
		"many loops":        {strings.Repeat("(func"+strings.Repeat("(loop)", 10_000)+")", 12), "the limit is 3m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEngine(t, EngineConfig{Budget: budget.New(128 * mib)})
			_, err := e.NewModule(newWATSpec(t, echoWAT+c.functions)).Prepare(t.Context())
			if !errors.Is(err, ErrRejected) || !strings.Contains(err.Error(), c.expected) {
				t.Errorf("got %v, expected a rejection that contains %q", err, c.expected)
			}
		})
	}
}

func TestStoredModuleIsExemptFromCostLimits(t *testing.T) {
	e, spec := newEngine(t, EngineConfig{}), newWATSpec(t, echoWAT)
	e.compileCapacity = 1
	if _, err := e.NewModule(spec).Prepare(t.Context()); !errors.Is(err, ErrRejected) {
		t.Errorf("as an upload: got %v, expected %v", err, ErrRejected)
	}
	spec.IsStored = true
	if got := runSuccessfully(t, e.NewModule(spec), "stored"); got != "stored" {
		t.Errorf("as a stored module: got %q, expected %q", got, "stored")
	}
}

func TestShareIsChargedForCodeImageAndInstanceOnlyDuringRun(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	spec := newWATSpec(t, `(func (export "process") (result i32) `+emitWAT+` (i32.const 0))`)
	spec.TenantBudget = e.budget.NewShare()
	m := prepareModule(t, e, spec)
	code := m.cachedPool.Load().code
	var usedDuringRun int64
	task, host := newTask(t, "", time.Minute)
	host.do = func(processor.Request) (processor.Answer, error) {
		usedDuringRun = spec.TenantBudget.Used()
		return processor.Answer{}, nil
	}
	result := m.Run(abi.StepProcess, task)
	if expected := code.memoryBytes + code.OverheadBytes + 2*pageBytes; result.Err != nil || usedDuringRun != expected || spec.TenantBudget.Used() != 0 {
		t.Errorf("got %v, with %d bytes used during the run and %d after it, expected nil, %d and 0", result.Err, usedDuringRun, spec.TenantBudget.Used(), expected)
	}
}

func TestInitialisationIsChargedToShare(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	spec := newWATSpec(t, echoWAT+`(func (export "_initialize") (drop (memory.grow (i32.const 512))))`)
	spec.TenantBudget = e.budget.NewShare()
	spec.TenantBudget.SetLimit(16 * mib)
	if _, err := e.NewModule(spec).Prepare(t.Context()); !errors.Is(err, budget.ErrExhausted) || spec.TenantBudget.Used() != 0 {
		t.Errorf("got %v with %d bytes used, expected %v and 0", err, spec.TenantBudget.Used(), budget.ErrExhausted)
	}
}
