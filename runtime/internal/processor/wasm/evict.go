package wasm

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

const (
	sweepInterval = 5 * time.Second
	// These are the number of sweeps for which an unused instance and an unused module are kept.
	instanceIdleSweeps = int64(time.Minute / sweepInterval)
	moduleIdleSweeps   = int64(15 * time.Minute / sweepInterval)
	// maxIdleModules is needed because even the smallest module holds a file descriptor, mappings and about 300 KB.
	maxIdleModules = 256
	// maxIdleScripts is the same limit for the scripts that share an engine, each of which holds at least 400 KB.
	maxIdleScripts = 512
)

// UnloadModule frees the module with this hash once its current runs end. A Module for it stays valid, and loads it again.
func (e *Engine) UnloadModule(hash string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if program := e.programs[hash]; program != nil {
		e.unloadProgram(program)
		return
	}
	for _, program := range e.programs {
		for config, p := range program.pools {
			if config.scriptHash == hash {
				p.requestUnload()
				p.evict()
			}
		}
	}
}

func (p *pool) requestUnload() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.isUnloadRequested = true
}

// unloadProgram evicts each of program's pools now or, if it is in use, when its last reference is released. The caller holds
// e.mu.
func (e *Engine) unloadProgram(program *program) {
	for _, p := range program.pools {
		p.requestUnload()
	}
	e.evictProgram(program)
}

// evictProgram frees the parts of program that are not in use. The caller holds e.mu.
func (e *Engine) evictProgram(program *program) {
	for _, p := range program.pools {
		p.evict()
	}
	e.removeIfUnused(program)
}

// removeIfUnloaded is removeIfUnused for a program whose pool was unloaded or failed. It keeps a script engine's code until the
// engine closes. The caller holds e.mu.
func (e *Engine) removeIfUnloaded(program *program) {
	if !program.isScriptEngine || program.code.Load() == nil || e.lifetimeCtx.Err() != nil {
		e.removeIfUnused(program)
	}
}

// removeIfUnused frees program's code if it has no pools, and returns the bytes freed. The caller holds e.mu.
func (e *Engine) removeIfUnused(program *program) (freed int64) {
	if len(program.pools) > 0 || e.programs[program.hash] != program {
		return 0
	}
	delete(e.programs, program.hash)
	if c := program.code.Swap(nil); c != nil {
		c.close()
		freed = c.memoryBytes + c.preludes.chargedBytes.Load()
		e.budget.Release(freed)
	}
	return freed
}

// reclaim tries to release bytes to the budget: first from idle instances, then from idle images and code.
func (e *Engine) reclaim(bytes int64) {
	e.mu.Lock()
	defer e.mu.Unlock()
	programs := e.sortProgramsByLastUse()
	for _, program := range programs {
		for _, p := range program.pools {
			bytes -= p.closeIdleInstances(func(_ *instance, freed int64) bool { return freed < bytes })
		}
	}
	for _, program := range programs {
		for _, p := range program.sortPoolsByLastUse() {
			if bytes <= 0 {
				return
			}
			bytes -= p.evict()
		}
		if bytes > 0 {
			bytes -= e.removeIfUnused(program)
		}
	}
}

// sortProgramsByLastUse returns the programs, least recently used first. The caller holds e.mu.
func (e *Engine) sortProgramsByLastUse() []*program {
	for _, program := range e.programs {
		for _, p := range program.pools {
			program.lastUsedSweep = max(program.lastUsedSweep, p.lastUsedSweep.Load())
		}
	}
	return slices.SortedFunc(maps.Values(e.programs), func(a, b *program) int { return cmp.Compare(a.lastUsedSweep, b.lastUsedSweep) })
}

// sortPoolsByLastUse returns the program's pools, least recently used first. The caller holds Engine.mu.
func (p *program) sortPoolsByLastUse() []*pool {
	return slices.SortedFunc(maps.Values(p.pools), func(a, b *pool) int { return cmp.Compare(a.lastUsedSweep.Load(), b.lastUsedSweep.Load()) })
}

func (e *Engine) sweepUntilClosed() {
	for backoff.Sleep(e.lifetimeCtx, sweepInterval) {
		e.sweep()
		if e.cache != nil && e.cache.needsPrune.Swap(false) {
			e.cache.prune(maxCacheBytes)
		}
	}
}

// sweep frees the instances and modules that have been idle too long, and the idle modules beyond maxIdleModules.
func (e *Engine) sweep() {
	now := e.sweepCount.Add(1)
	e.mu.Lock()
	defer e.mu.Unlock()
	programs := e.sortProgramsByLastUse()
	for i, program := range programs {
		pools := program.sortPoolsByLastUse()
		for poolIndex, p := range pools {
			p.closeIdleInstances(func(inst *instance, _ int64) bool { return now-inst.idleSinceSweep > instanceIdleSweeps })
			if idle := now - p.lastUsedSweep.Load(); idle > moduleIdleSweeps || idle > 1 && len(pools)-poolIndex > maxIdleScripts {
				p.evict()
			}
		}
		if idle := now - program.lastUsedSweep; idle > moduleIdleSweeps || idle > 1 && len(programs)-i > maxIdleModules && !program.isScriptEngine {
			e.evictProgram(program)
		}
	}
}
