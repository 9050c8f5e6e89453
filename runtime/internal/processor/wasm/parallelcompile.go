package wasm

import (
	"cmp"
	"context"
	"encoding/gob"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
	"github.com/sluice/sluice/runtime/internal/selfexec"
)

// A panic in one of wazero's parallel workers cannot be recovered. They therefore run in a child process, which only fills the
// disk cache. Whatever happens to it, the node then loads or compiles the module as usual.
const (
	compilerVariable = "SLUICE_WASM_COMPILER"
	// minParallelCompileTime is the rewrite.Cost.Time from which the workers save more than the child process costs.
	minParallelCompileTime = time.Second
	maxCompileWorkers      = 4
)

// compileRequest is the standard input of the child process.
type compileRequest struct {
	Binary         []byte
	CacheDirectory string
	WorkerCount    int
}

func init() {
	selfexec.RunIfChild(compilerVariable, func() int {
		if err := serveCompileRequest(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			return 1
		}
		return 0
	})
}

func serveCompileRequest() error {
	var request compileRequest
	if err := gob.NewDecoder(os.Stdin).Decode(&request); err != nil {
		return err
	}
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // It ends if the parent dies.
		os.Exit(1)
	}()
	ctx := experimental.WithCompilationWorkers(context.Background(), request.WorkerCount)
	_, err := newCompiledCode(ctx, &rewrite.Module{Binary: request.Binary}, request.CacheDirectory)
	return err
}

// fillCacheInParallel compiles a large module into cacheDirectory, unless another child process is running or memory is short.
func (e *Engine) fillCacheInParallel(module *rewrite.Module, cacheDirectory string) {
	if e.compileWorkerCount < 2 || module.Cost.Time < minParallelCompileTime || !e.childCompilerLock.TryLock() {
		return
	}
	defer e.childCompilerLock.Unlock()
	// The caller has acquired the memory of one worker. The workers' code is copied once more, as is the binary.
	extraBytes := int64(e.compileWorkerCount-1)*module.Cost.FunctionBytes + module.Cost.CodeBytes + binaryCopies*int64(len(module.Binary))
	if !e.compileMemory.TryAcquire(extraBytes) {
		return
	}
	defer e.compileMemory.Release(extraBytes)
	if err := runChildCompiler(e.lifetimeCtx, compileRequest{module.Binary, cacheDirectory, e.compileWorkerCount}); err != nil && e.lifetimeCtx.Err() == nil {
		e.logger.Debug("parallel compilation failed, so the module is compiled on one core", "error", err)
	}
}

// countCompileWorkers returns the value of Engine.compileWorkerCount.
func countCompileWorkers(config EngineConfig) int {
	if !config.ParallelCompile {
		return 1
	}
	return min(runtime.GOMAXPROCS(0), maxCompileWorkers)
}

func runChildCompiler(ctx context.Context, request compileRequest) error {
	command, err := selfexec.NewCommand(ctx, compilerVariable)
	if err != nil {
		return err
	}
	var stderr strings.Builder
	command.Stderr = &stderr
	stdin, err := command.StdinPipe()
	if err != nil {
		return err
	}
	if err := command.Start(); err != nil {
		return err
	}
	writeErr := gob.NewEncoder(stdin).Encode(request)
	if err := cmp.Or(command.Wait(), writeErr); err != nil {
		return fmt.Errorf("%w: %s", err, truncateToValidUTF8(stderr.String(), maxTraceBytes))
	}
	return nil
}
