package wasm

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// program is the compiled code and the pools of one module hash.
type program struct {
	hash string
	// isScriptEngine is true if the code outlives its pools, since the next script needs it too.
	isScriptEngine bool
	// compileMu makes pools that are built concurrently share one compilation.
	compileMu sync.Mutex
	code      atomic.Pointer[compiledCode]

	// Engine.mu guards these fields. lastUsedSweep also covers evicted pools.
	pools         map[initConfig]*pool
	lastUsedSweep int64
}

// compiledCode is a compiled module. It has its own wazero runtime, because a shared runtime retains the function types of
// every module that it has compiled.
type compiledCode struct {
	*rewrite.Module
	runtime  wazero.Runtime
	cache    wazero.CompilationCache
	compiled wazero.CompiledModule
	kind     Kind
	// kernel is nil unless the module is an Extism plug-in.
	kernel wazero.CompiledModule
	// memoryBytes is its estimated size, which is charged to the node's budget.
	memoryBytes int64
	// preludes is empty unless the module is a script engine.
	preludes preludeCache
}

func wrapRejected(cause error) error { return fmt.Errorf("%w: %w", ErrRejected, cause) }

// newCacheOnlyContext returns a context with which newCompiledCode loads cached code, and fails instead of compiling.
// wazero reads its cache first, and only its compilation workers check for cancellation.
func newCacheOnlyContext() context.Context {
	ctx, cancel := context.WithCancel(experimental.WithCompilationWorkers(context.Background(), 2))
	cancel()
	return ctx
}

// newCompiledCode compiles module under compileCtx, or loads it from cacheDir unless that is empty.
func newCompiledCode(compileCtx context.Context, module *rewrite.Module, cacheDir string) (_ *compiledCode, err error) {
	ctx := context.Background()
	c := &compiledCode{Module: module, kind: DetectKind(module)}
	config := wazero.NewRuntimeConfig().WithDebugInfoEnabled(false)
	if cacheDir != "" {
		c.cache, err = wazero.NewCompilationCacheWithDir(cacheDir)
		if err != nil {
			return nil, err
		}
		config = config.WithCompilationCache(c.cache)
	}
	c.runtime = wazero.NewRuntimeWithConfig(ctx, config)
	// Compilation stays on this goroutine, where its panics can be caught.
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("the compiler failed: %v", value)
		}
		if err != nil {
			c.close()
		}
	}()
	c.compiled, err = c.runtime.CompileModule(compileCtx, module.Binary)
	if err != nil {
		return nil, err
	}
	if c.kind == KindExtism {
		c.kernel, err = c.runtime.CompileModule(ctx, rewrite.BuildKernel())
		if err != nil {
			return nil, err
		}
	}
	return c, linkImports(ctx, c.runtime, module.Imports)
}

// close releases the machine code, which wazero unmaps in a later garbage collection. Closing fails only for open files, and
// guests have none.
func (c *compiledCode) close() {
	_ = c.runtime.Close(context.Background())
	if c.cache != nil {
		_ = c.cache.Close(context.Background())
	}
}
