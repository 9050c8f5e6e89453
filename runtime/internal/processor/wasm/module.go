package wasm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

// ModuleSpec identifies a module version and the settings with which a channel runs it.
type ModuleSpec struct {
	// Hash identifies the content that Load returns.
	Hash string
	// Script is nil unless Load returns an encoded script.Artifact.
	Script *ScriptRuntime
	// Seed and InitTime are the random seed and the clock value during initialisation.
	Seed     [32]byte
	InitTime time.Time
	// Entry is the export that processes a message. The default depends on the kind of module.
	Entry string
	// MemoryLimit bounds one instance's linear memory, in bytes.
	MemoryLimit int64
	// Snapshot overrides the choice of whether messages start from a snapshot, unless it is empty or SnapshotAuto.
	Snapshot model.SnapshotMode
	// InitTimeout bounds initialisation, not counting compilation.
	InitTimeout time.Duration
	// Load is called whenever the module has to be compiled.
	Load func(context.Context) ([]byte, error)
	// LoadWarmup returns the samples that run before the snapshot, which Hash must cover. It is nil if there are none.
	LoadWarmup func(context.Context) (model.Warmup, error)
	// IsLoadInMemory is true if Load retains the module in memory. A queued compilation is then cancelled with its caller's
	// context.
	IsLoadInMemory bool
	// IsStored exempts a module that was accepted earlier from the limits on the cost of compiling.
	IsStored bool
	// TenantBudget is the tenant's share of the engine's budget. It may be nil if there is only one tenant.
	TenantBudget *budget.Budget
}

// initConfig is the part of a ModuleSpec that determines the state after initialisation. It is the key of a pool.
type initConfig struct {
	tenantBudget *budget.Budget
	seed         [32]byte
	initTime     int64
	entry        string
	memoryLimit  int64
	timeout      time.Duration
	snapshot     model.SnapshotMode
	// scriptHash is the ModuleSpec.Hash of a script, or empty.
	scriptHash string
}

func (s ModuleSpec) getInitConfig() initConfig {
	config := initConfig{s.TenantBudget, s.Seed, s.InitTime.UnixNano(), s.Entry, min(s.MemoryLimit, maxMemoryBytes), s.InitTimeout, s.Snapshot, ""}
	if s.Script != nil {
		config.scriptHash = s.Hash
	}
	return config
}

// getProgramHash returns the key of the compiled code. Its prefix separates an engine from an upload of the same bytes.
func (s ModuleSpec) getProgramHash() string {
	if s.Script != nil {
		return "script-engine:" + s.Script.Engine.Hash
	}
	return s.Hash
}

// ModuleInfo is what Prepare detects about a module.
type ModuleInfo struct {
	Steps    abi.Step
	Warnings []string
}

// Module is a lazily loaded handle for a ModuleSpec. It needs no closing, and is safe for concurrent use.
type Module struct {
	engine *Engine
	spec   ModuleSpec
	// cachedPool lets a message skip Engine.mu until that pool is evicted.
	cachedPool atomic.Pointer[pool]
}

// NewModule returns a handle for spec, without loading anything.
func (e *Engine) NewModule(spec ModuleSpec) *Module {
	if spec.TenantBudget == nil {
		spec.TenantBudget = e.getDefaultTenantBudget()
	}
	return &Module{engine: e, spec: spec}
}

// Prepare compiles and initialises the module. An error wraps ErrRejected if the
// module caused it. It does not wait for memory.
func (m *Module) Prepare(ctx context.Context) (ModuleInfo, error) {
	p, err := m.retainPool(func() context.Context { return ctx })
	if err != nil {
		return ModuleInfo{}, err
	}
	defer p.release(nil)
	return ModuleInfo{Steps: p.info.Steps, Warnings: slices.Clone(p.info.Warnings)}, nil
}

// IsReady reports whether a message would start without waiting for Prepare.
func (m *Module) IsReady() bool {
	p := m.cachedPool.Load()
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return !p.isEvicted
}

// Run performs one step on a clean instance. If the budget is exhausted before the guest starts, it waits for memory unless
// task.IsNested is true.
func (m *Module) Run(step abi.Step, task *processor.Task) processor.Result {
	for {
		result, err := m.tryRun(step, task)
		if err == nil {
			return result
		}
		shortageErr, isShortage := errors.AsType[*budgetShortageError](err)
		if isShortage && !task.IsNested && task.Host.CheckInterrupt() == nil &&
			m.spec.TenantBudget.WaitToRetry(task.Host.Context(), shortageErr.requiredBytes, shortageErr.cause) {
			continue
		}
		return newStartFailureResult(err, task.Host.CheckInterrupt())
	}
}

// tryRun runs the step once. It returns an error only if the guest did not start on the message, so a retry is safe.
func (m *Module) tryRun(step abi.Step, task *processor.Task) (processor.Result, error) {
	p, err := m.retainPool(task.Host.Context)
	if err != nil {
		return processor.Result{}, err
	}
	var inst *instance
	defer func() { p.release(inst) }()
	if task.Snapshot == "" {
		task.Snapshot = p.resolvedSnapshot
	} else if task.Snapshot != p.resolvedSnapshot && task.Snapshot != m.spec.Snapshot {
		// The message's journal was recorded in another mode, which has a pool of its own.
		spec := m.spec
		spec.Snapshot = task.Snapshot
		return m.engine.NewModule(spec).tryRun(step, task)
	}
	if p.info.Steps&step == 0 {
		return processor.NewFailedResult(fmt.Errorf("the module has no handler for %q", p.getExportName(step))), nil
	}
	inst, err = p.acquireInstance(task.Host)
	if err != nil {
		return processor.Result{}, err
	}
	return inst.run(step, task), nil
}

// retainPool returns the module's pool once it is built, and the caller must release it. It calls getContext only if it may
// have to wait.
func (m *Module) retainPool(getContext func() context.Context) (*pool, error) {
	if p := m.cachedPool.Load(); p != nil && m.engine.lifetimeCtx.Err() == nil && p.tryRetain() {
		return p, nil
	}
	p, err := m.engine.retainPool(m.spec)
	if err != nil {
		return nil, err
	}
	ctx := getContext()
	select {
	case <-p.buildDone:
		err = p.buildErr
	case <-ctx.Done():
		if m.spec.IsLoadInMemory {
			p.source.cancelQueue(errUploadAbandoned)
		}
		err = fmt.Errorf("the module was still being compiled or initialised: %w", ctx.Err())
	}
	if err != nil {
		p.release(nil)
		return nil, err
	}
	m.cachedPool.Store(p)
	return p, nil
}

// newStartFailureResult returns the result for a message that got no instance. An initialisation timeout is retried: the module
// initialised in time at upload, so the node is overloaded.
func newStartFailureResult(err, interruptErr error) processor.Result {
	if errors.Is(err, ErrRejected) && !errors.Is(err, errInitTimeout) {
		return processor.NewFailedResult(err)
	}
	if interruptErr != nil && !errors.Is(err, interruptErr) {
		err = fmt.Errorf("%w: %w", interruptErr, err)
	}
	return processor.Result{Verdict: abi.Retry, Err: err}
}
