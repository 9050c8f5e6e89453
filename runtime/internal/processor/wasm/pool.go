package wasm

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// contendedInstanceLifetime is the age after which an instance is closed instead of reused while others wait for memory.
const contendedInstanceLifetime = 50 * time.Millisecond

// pool holds the instances of a program that have the same initConfig.
type pool struct {
	engine  *Engine
	program *program
	initConfig
	source moduleSource

	// buildErr and template may be read, while holding a reference, once buildDone is closed.
	buildDone chan struct{}
	buildErr  error
	template

	// lastUsedSweep is Engine.sweepCount at the last tryRetain.
	lastUsedSweep atomic.Int64

	mu       sync.Mutex
	refCount int
	// pinnedBytes is what the code and the image are charged to the tenant's budget.
	pinnedBytes int64
	// idleInstances has the most recently used instance last.
	idleInstances []*instance
	// If isUnloadRequested is true, releasing the last reference evicts the pool.
	isUnloadRequested, isEvicted bool
}

// tryRetain adds a reference, which prevents eviction until release. It returns false if the pool was already evicted.
func (p *pool) tryRetain() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.isEvicted {
		return false
	}
	p.refCount++
	p.isUnloadRequested = false
	p.lastUsedSweep.Store(p.engine.sweepCount.Load())
	return true
}

// acquireInstance returns a clean instance. The caller must hold a reference, and pass the instance to release even if there is
// also an error.
func (p *pool) acquireInstance(host processor.Host) (*instance, error) {
	p.mu.Lock()
	if err := p.pinSharedBytes(p.getSharedBytes()); err != nil {
		p.mu.Unlock()
		return nil, err
	}
	if len(p.idleInstances) > 0 {
		cpu := getCPUToken()
		index := selectIdleInstance(p.idleInstances, cpu)
		inst := p.idleInstances[index]
		p.idleInstances = slices.Delete(p.idleInstances, index, index+1)
		p.mu.Unlock()
		inst.lastCPU = cpu
		return inst, inst.memory.acquireTenantBudget(inst.memory.nodeBudgetBytes)
	}
	p.mu.Unlock()
	return p.newInstance(host)
}

// release drops a reference. If inst is not nil, it becomes idle or is closed.
func (p *pool) release(inst *instance) {
	e := p.engine
	if inst != nil && (!inst.isClean || e.budget.IsContended() && time.Since(inst.createdAt) > contendedInstanceLifetime) {
		inst.close()
		inst = nil
	}
	p.mu.Lock()
	if inst != nil {
		inst.memory.releaseTenantBudget()
		inst.idleSinceSweep = e.sweepCount.Load()
		p.idleInstances = append(p.idleInstances, inst)
	}
	p.refCount--
	p.unpinIfUnused()
	shouldEvict := p.refCount == 0 && (p.isUnloadRequested || e.lifetimeCtx.Err() != nil)
	p.mu.Unlock()
	if shouldEvict {
		e.mu.Lock()
		defer e.mu.Unlock()
		p.evict()
		e.removeIfUnloaded(p.program)
	}
}

// closeIdleInstances closes idle instances, oldest first, while shouldClose returns true. It returns the bytes freed.
func (p *pool) closeIdleInstances(shouldClose func(next *instance, freed int64) bool) (freed int64) {
	for {
		p.mu.Lock()
		if len(p.idleInstances) == 0 || !shouldClose(p.idleInstances[0], freed) {
			p.mu.Unlock()
			return freed
		}
		inst := p.idleInstances[0]
		p.idleInstances = slices.Delete(p.idleInstances, 0, 1)
		p.mu.Unlock()
		freed += inst.memory.nodeBudgetBytes
		inst.close()
	}
}

// evict frees the pool unless it has references, and returns the bytes freed. The caller holds Engine.mu.
func (p *pool) evict() (freed int64) {
	p.mu.Lock()
	canEvict := p.refCount == 0 && !p.isEvicted
	p.isEvicted = p.isEvicted || canEvict
	p.mu.Unlock()
	if !canEvict {
		return 0
	}
	p.unregister()
	freed = p.closeIdleInstances(func(*instance, int64) bool { return true })
	if p.image != nil {
		freed += p.imageBytes
		p.releaseImage()
	}
	freed += p.releaseScript()
	// Module.cachedPool may keep the pool reachable for a long time.
	p.template = template{}
	return freed
}

// unregister removes the pool from its program, so that later callers build a new one. The caller holds Engine.mu.
func (p *pool) unregister() {
	if p.program.pools[p.initConfig] == p {
		p.program.lastUsedSweep = max(p.program.lastUsedSweep, p.lastUsedSweep.Load())
		delete(p.program.pools, p.initConfig)
	}
}

func (p *pool) getExportName(step abi.Step) string {
	switch step {
	case abi.StepValidate:
		return abi.ExportValidate
	case abi.StepHandleResults:
		return abi.ExportHandleResults
	default:
		return p.entryExport
	}
}
