package wasm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// maxFunctionCompileBytes and maxCompileTime limit an upload's rewrite.Cost on every node.
	maxFunctionCompileBytes = 512 << 20
	maxCompileTime          = 3 * time.Minute
	// baseCompileCapacity, plus half the budget, is the memory that a node's compilations may use together.
	// It lets a node with a small budget compile a Go module.
	baseCompileCapacity = 192 << 20
	// binaryCopies is how many copies of a module exist while it is rewritten and decoded.
	binaryCopies = 3
)

var (
	errNotCached       = errors.New("the module's code is not in the disk cache")
	errUploadAbandoned = errors.New("the upload was cancelled before the module was compiled: try again")
)

// moduleSource is how a pool's build loads its module.
type moduleSource struct {
	load     func(context.Context) ([]byte, error)
	isStored bool
	// loadWarmup is nil unless the version has samples.
	loadWarmup func(context.Context) (model.Warmup, error)
	// script is nil unless load returns a script, whose engine is the module to compile.
	script *ScriptRuntime
	// queueCtx cancels the build while it waits for a slot or for memory to compile with.
	queueCtx    context.Context
	cancelQueue context.CancelCauseFunc
}

// getCode returns the program's code, from memory, the disk cache or the compiler, and charges it to the pool's tenant.
func (p *pool) getCode() (c *compiledCode, err error) {
	e := p.engine
	c = p.program.code.Load()
	if c == nil {
		err = errNotCached
		// Loads have slots of their own, so that they never wait for a compilation.
		if e.cache != nil && e.cache.hasEntry(p.program.hash) {
			c, err = p.generateCode(e.loadSlots, p.loadFromCache)
		}
		if errors.Is(err, errNotCached) {
			c, err = p.generateCode(e.compileSlots, p.compile)
		}
	}
	// ModuleSpec.Load may retain a whole upload.
	p.source.load = nil
	p.source.cancelQueue(nil)
	if err != nil {
		return nil, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return c, p.pinSharedBytes(p.getTenantCodeBytes(c.memoryBytes))
}

// generateCode waits for one of slots, then loads and checks the module, and passes it to generate.
func (p *pool) generateCode(slots *fairSlots, generate func(*rewrite.Module) (*compiledCode, error)) (*compiledCode, error) {
	release, err := slots.acquire(p.source.queueCtx, p.tenantBudget)
	if err != nil {
		return nil, context.Cause(p.source.queueCtx)
	}
	defer release()
	p.program.compileMu.Lock()
	defer p.program.compileMu.Unlock()
	if c := p.program.code.Load(); c != nil {
		return c, nil
	}
	module, err := p.loadModule()
	if err != nil {
		return nil, err
	}
	c, err := generate(module)
	if err != nil {
		return nil, err
	}
	module.Binary = nil
	p.program.code.Store(c)
	return c, nil
}

// loadModule returns the rewritten module, or rejects it before any time is spent on compiling.
func (p *pool) loadModule() (*rewrite.Module, error) {
	if p.source.script != nil {
		return p.source.script.loadEngine(p.engine.lifetimeCtx)
	}
	wasm, err := p.source.load(p.engine.lifetimeCtx)
	if err != nil {
		return nil, fmt.Errorf("load the module: %w", err)
	}
	release, err := p.acquireWorkingMemory(binaryCopies * int64(len(wasm)))
	if err != nil {
		return nil, err
	}
	defer release()
	module, err := rewrite.Rewrite(wasm, newRewriteLimits())
	if err != nil {
		return nil, wrapRejected(err)
	}
	if err := checkImports(module.Imports); err != nil {
		return nil, err
	}
	if _, err := chooseEntry(module, p.entry); err != nil {
		return nil, err
	}
	if !p.source.isStored {
		err = p.engine.checkCost(module)
	}
	return module, err
}

// acquireWorkingMemory charges memory that is needed only during compilation. It charges at most a quarter
// of the tenant's limit, so that the rest suffices for the upload's body and the code. Engine.compileMemory bounds the rest.
func (p *pool) acquireWorkingMemory(bytes int64) (release func(), err error) {
	bytes = min(bytes, p.tenantBudget.Limit()/4)
	if err := p.tenantBudget.TryAcquire(bytes); err != nil {
		return nil, &budgetShortageError{bytes, err}
	}
	return func() { p.tenantBudget.Release(bytes) }, nil
}

// estimateCompileBytes returns the peak memory of compiling module. The machine code exists twice until it is mapped.
func estimateCompileBytes(module *rewrite.Module) int64 {
	return module.Cost.FunctionBytes + 2*module.Cost.CodeBytes + binaryCopies*int64(len(module.Binary))
}

// estimateCodeBytes returns the memory that module holds once it is compiled.
func estimateCodeBytes(module *rewrite.Module) int64 {
	const runtimeBytes = 300 << 10
	return runtimeBytes + module.Cost.CodeBytes + int64(len(module.Binary))
}

// checkCost returns an error if compiling module is estimated to exceed a memory or time limit.
func (e *Engine) checkCost(module *rewrite.Module) error {
	const remedy = "build it with optimisation, or split its largest functions"
	switch cost, totalBytes := module.Cost, estimateCompileBytes(module); {
	case cost.FunctionBytes > maxFunctionCompileBytes:
		return wrapRejected(fmt.Errorf("function %d is too costly to compile: it would take about %s of memory, and the limit is %s: %s",
			cost.Function, humanize.IBytes(uint64(cost.FunctionBytes)), humanize.IBytes(maxFunctionCompileBytes), remedy))
	case cost.Time > maxCompileTime:
		return wrapRejected(fmt.Errorf("it is too costly to compile: it would take about %s, and the limit is %s: %s", cost.Time.Round(time.Minute), maxCompileTime, remedy))
	case totalBytes > e.compileCapacity:
		return wrapRejected(fmt.Errorf("it is too costly to compile on this node: it would take about %s of memory, and the limit is %s: %s, or give the node more memory",
			humanize.IBytes(uint64(totalBytes)), humanize.IBytes(uint64(e.compileCapacity)), remedy))
	}
	return nil
}

// withCodeMemory acquires the memory for module's code from the budget, and releases it if generate fails.
func (p *pool) withCodeMemory(module *rewrite.Module, generate func() (*compiledCode, error)) (*compiledCode, error) {
	codeBytes := estimateCodeBytes(module)
	// The tenant is charged first, so that code which it may not run evicts no other tenant's.
	p.mu.Lock()
	err := p.pinSharedBytes(p.getTenantCodeBytes(codeBytes))
	p.mu.Unlock()
	if err != nil {
		return nil, err
	}
	if err := p.engine.budget.TryAcquire(codeBytes); err != nil {
		return nil, &budgetShortageError{codeBytes, err}
	}
	c, err := generate()
	if err != nil {
		p.engine.budget.Release(codeBytes)
		return nil, err
	}
	c.memoryBytes = codeBytes
	return c, nil
}

// loadFromCache never compiles. It removes an entry that is outdated or damaged, and returns errNotCached.
func (p *pool) loadFromCache(module *rewrite.Module) (*compiledCode, error) {
	return p.withCodeMemory(module, func() (*compiledCode, error) {
		cache := p.engine.cache
		entry := cache.getEntryPath(p.program.hash)
		c, err := newCompiledCode(newCacheOnlyContext(), module, entry)
		if err != nil {
			cache.remove(entry)
			return nil, errNotCached
		}
		cache.touch(entry)
		return c, nil
	})
}

// compile waits for Engine.compileMemory, and then compiles module.
func (p *pool) compile(module *rewrite.Module) (*compiledCode, error) {
	e := p.engine
	// Only a stored module can exceed the capacity. It is compiled alone.
	totalBytes := min(estimateCompileBytes(module), e.compileCapacity)
	if e.compileMemory.Acquire(p.source.queueCtx, totalBytes) != nil {
		return nil, context.Cause(p.source.queueCtx)
	}
	defer e.compileMemory.Release(totalBytes)
	release, err := p.acquireWorkingMemory(max(0, totalBytes-estimateCodeBytes(module)))
	if err != nil {
		return nil, err
	}
	defer release()
	return p.withCodeMemory(module, func() (*compiledCode, error) {
		c, err := e.compileIntoCache(module, p.program.hash)
		if err != nil && !errors.Is(err, errClosed) {
			return nil, wrapRejected(fmt.Errorf("it is not valid WebAssembly (%s): build it again, and check it with wasm-validate", truncateToValidUTF8(err.Error(), maxTraceBytes)))
		}
		return c, err
	})
}

// compileIntoCache compiles without the disk cache if that cannot be written.
func (e *Engine) compileIntoCache(module *rewrite.Module, hash string) (*compiledCode, error) {
	ctx := context.Background()
	if e.cache == nil {
		return newCompiledCode(ctx, module, "")
	}
	entry := e.cache.getEntryPath(hash)
	e.fillCacheInParallel(module, entry)
	// Close kills the child process, but could not interrupt the serial compilation that would replace it.
	if e.lifetimeCtx.Err() != nil {
		return nil, errClosed
	}
	c, cacheErr := newCompiledCode(ctx, module, entry)
	if cacheErr == nil {
		e.cache.touch(entry)
		return c, nil
	}
	e.cache.remove(entry)
	c, err := newCompiledCode(ctx, module, "")
	if err == nil {
		e.logger.Warn("compiled code could not be cached", "error", cacheErr)
	}
	return c, err
}
