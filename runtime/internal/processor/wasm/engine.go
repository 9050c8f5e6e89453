// Package wasm runs uploaded modules. Each message gets a clean instance that can always be interrupted.
//
// An Engine has one program for each module hash, a program has one pool for each initConfig, and a pool has the memory image
// to which its instances are reset. All scripts share the program of their JavaScript engine, and each has its own pools.
package wasm

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/memimage"
)

// ErrRejected wraps the error for a module that can never run.
var ErrRejected = errors.New("the module was refused")

var errClosed = errors.New("the node is shutting down")

// EngineConfig configures an Engine.
type EngineConfig struct {
	// Budget is charged for instances, images, compiled code and compilations. It is required.
	Budget *budget.Budget
	// CacheDir, when set, keeps compiled code across restarts.
	CacheDir string
	// ParallelCompile compiles a large module in a child process. It needs CacheDir.
	ParallelCompile bool
	Logger          *slog.Logger
}

// Engine owns a node's compiled modules and their instances.
type Engine struct {
	budget   *budget.Budget
	logger   *slog.Logger
	cache    *diskCache
	tracking memimage.Tracking
	// getDefaultTenantBudget is the tenant budget of a ModuleSpec that has none.
	getDefaultTenantBudget func() *budget.Budget
	// compileSlots limits compilations, and loadSlots loads from the disk cache.
	compileSlots, loadSlots *fairSlots
	// compileMemory holds the estimated memory of the compilations in progress, up to compileCapacity.
	compileMemory   *semaphore.Weighted
	compileCapacity int64
	// compileWorkerCount is the parallelism of a child process, of which childCompilerLock allows one. There is none if it is 1.
	compileWorkerCount int
	childCompilerLock  sync.Mutex
	// sweepCount measures idle time. It is cheaper for a message to read than the clock.
	sweepCount atomic.Int64

	lifetimeCtx     context.Context
	cancelLifetime  context.CancelCauseFunc
	backgroundTasks sync.WaitGroup

	// mu is locked before pool.mu, and is never held while acquiring from the budget.
	mu       sync.Mutex
	programs map[string]*program
}

// NewEngine starts an engine, which must be closed.
func NewEngine(config EngineConfig) (*Engine, error) {
	trackings := memimage.Supported()
	slotsPerTenant, compileCapacity := int64(max(1, runtime.GOMAXPROCS(0)/2)), baseCompileCapacity+config.Budget.Limit()/2
	e := &Engine{
		budget:   config.Budget,
		logger:   cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		tracking: trackings[len(trackings)-1],
		programs: map[string]*program{},

		getDefaultTenantBudget: sync.OnceValue(config.Budget.NewShare),
		compileSlots:           newFairSlots(slotsPerTenant), loadSlots: newFairSlots(slotsPerTenant),
		compileMemory: semaphore.NewWeighted(compileCapacity), compileCapacity: compileCapacity, compileWorkerCount: countCompileWorkers(config),
	}
	if config.CacheDir != "" {
		var err error
		e.cache, err = openDiskCache(config.CacheDir)
		if err != nil {
			return nil, err
		}
	}
	e.lifetimeCtx, e.cancelLifetime = context.WithCancelCause(context.Background())
	e.budget.SetReclaimFunc(e.reclaim)
	e.backgroundTasks.Go(e.sweepUntilClosed)
	e.logger.Debug("wasm engine started", "tracking", e.tracking)
	return e, nil
}

// Close frees idle modules immediately, and the others when their runs end. It waits until ctx ends for running compilations,
// which cannot be interrupted.
func (e *Engine) Close(ctx context.Context) error {
	e.mu.Lock()
	e.cancelLifetime(errClosed)
	for _, program := range e.programs {
		e.unloadProgram(program)
	}
	e.mu.Unlock()

	finished := make(chan struct{})
	go func() {
		e.backgroundTasks.Wait()
		close(finished)
	}()
	select {
	case <-finished:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// retainPool returns the pool for spec with a reference added, and starts to build it if it is new.
func (e *Engine) retainPool(spec ModuleSpec) (*pool, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lifetimeCtx.Err() != nil {
		return nil, errClosed
	}
	hash := spec.getProgramHash()
	owner := e.programs[hash]
	if owner == nil {
		owner = &program{hash: hash, isScriptEngine: spec.Script != nil, pools: map[initConfig]*pool{}}
		e.programs[hash] = owner
	}
	key := spec.getInitConfig()
	p := owner.pools[key]
	if p == nil {
		// The build holds its own reference, so it continues after its callers time out.
		p = &pool{engine: e, program: owner, initConfig: key, buildDone: make(chan struct{}), refCount: 1}
		p.source = moduleSource{load: spec.Load, loadWarmup: spec.LoadWarmup, isStored: spec.IsStored, script: spec.Script}
		p.source.queueCtx, p.source.cancelQueue = context.WithCancelCause(e.lifetimeCtx)
		owner.pools[key] = p
		e.backgroundTasks.Go(p.build)
	}
	p.tryRetain()
	return p, nil
}
