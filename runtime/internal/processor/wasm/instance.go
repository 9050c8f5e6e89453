package wasm

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/memimage"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
	"github.com/sluice/sluice/runtime/model"
)

// instance is an instantiated module. It is not safe for concurrent use.
type instance struct {
	pool   *pool
	module api.Module
	memory linearMemory
	// heap is nil unless the module is an Extism plug-in.
	heap *blockHeap
	// js is nil unless the module is a script.
	js        *quickJS
	dirtyFlag api.Global
	// randomSalt is nil unless the host reseeds the module's Math.random.
	randomSalt api.MutableGlobal
	// Each api.Function retains a native stack, so only those that every message calls are cached.
	entry, reseed, restore api.Function
	ctx                    callContext
	stack                  [2]uint64
	// addedStackBytes is how much the native stack's limit has grown since the globals were restored.
	addedStackBytes int64

	createdAt time.Time
	// idleSinceSweep is Engine.sweepCount when the instance became idle.
	idleSinceSweep int64
	// lastCPU is where the instance was last taken from the pool, or nil.
	lastCPU *cpuToken
	// isClean is true if the instance's state equals the template's.
	isClean bool

	// timers is outside runState so that a new message clears only its count.
	timers timerHistory

	runState
}

// runState is the host's state for one message, or for initialisation.
type runState struct {
	host baseHost
	// task is nil during initialisation.
	task *processor.Task
	// abortErr is the error with which an import aborted the run.
	abortErr                   error
	workSinceYield, yieldCount int

	errorText string
	// errorPosition is where a script threw the error, or nil.
	errorPosition *model.SourcePosition
	retryAfter    time.Duration
	// polledAnswer is the answer that poll_oneoff has awaited and the guest has not consumed, or nil.
	polledAnswer *abi.Answer
	operationState
	outputState
	clockState
	pluginState
	commandState
}

// callContext passes the instance to its imports without a context.Value lookup.
type callContext struct {
	context.Context
	instance *instance
}

var anonymousModuleConfig = wazero.NewModuleConfig().WithName("").WithStartFunctions()

// instantiate creates an instance without running any guest code.
func (p *pool) instantiate() (_ *instance, err error) {
	size := int64(p.code.Memory.MinPages) * pageBytes
	minBytes := size
	if p.code.kind == KindExtism {
		minBytes += blockGap // the size of an empty blockHeap
	}
	if minBytes > p.memoryLimit {
		return nil, wrapRejected(newMemoryLimitError(minBytes, p.memoryLimit))
	}
	inst := &instance{pool: p, createdAt: time.Now()}
	inst.ctx, inst.memory.owner = callContext{context.Background(), inst}, inst
	defer func() {
		if err != nil {
			inst.close()
		}
	}()
	var ctx context.Context = &inst.ctx
	if p.code.kind == KindExtism {
		inst.heap, err = newBlockHeap(inst)
		if err != nil {
			return nil, err
		}
		ctx = experimental.WithImportResolver(ctx, func(name string) api.Module {
			if name == rewrite.KernelModule {
				return inst.heap.kernel
			}
			return nil
		})
	}
	if err := inst.memory.reserveBudget(max(size, p.imageBytes)); err != nil {
		return nil, err
	}
	inst.memory.Memory, err = memimage.New(int(p.memoryLimit), p.engine.tracking)
	if err != nil {
		return nil, err
	}
	allocator := experimental.MemoryAllocatorFunc(func(_, _ uint64) experimental.LinearMemory { return &inst.memory })
	module, err := p.code.runtime.InstantiateModule(experimental.WithMemoryAllocator(ctx, allocator), p.code.compiled, anonymousModuleConfig)
	if err != nil {
		return nil, wrapRejected(fmt.Errorf("it cannot be instantiated (%s): check its imports and segments", truncateToValidUTF8(err.Error(), maxTraceBytes)))
	}
	inst.module, inst.dirtyFlag = module, module.ExportedGlobal(rewrite.ExportDirty)
	if p.code.kind == KindScript {
		inst.js = &quickJS{inst: inst}
	} else {
		inst.entry = module.ExportedFunction(p.entryExport)
	}
	return inst, nil
}

// setImage makes image and the current globals the state that reset restores.
func (inst *instance) setImage(image *memimage.Image) error {
	if err := inst.memory.SetImage(image); err != nil {
		return err
	}
	if !inst.memory.syncAfterReset(inst.module.Memory()) {
		return errors.New("wazero did not accept the module's memory image")
	}
	inst.restore = inst.module.ExportedFunction(rewrite.ExportRestore)
	if inst.pool.code.HasRandomSalt && inst.pool.snapshot != model.SnapshotFormat1 {
		inst.randomSalt = inst.module.ExportedGlobal(rewrite.ExportRandomSalt).(api.MutableGlobal)
	}
	if inst.pool.canReseed && inst.pool.goGeneratorOffset == 0 {
		inst.reseed = inst.module.ExportedFunction(abi.ExportReseed)
	}
	if _, err := inst.call(inst.module.ExportedFunction(rewrite.ExportSave)); err != nil {
		return err
	}
	if err := inst.restoreGlobals(); err != nil {
		return err
	}
	inst.isClean = true
	return nil
}

func (inst *instance) close() {
	if inst.module != nil {
		_ = inst.module.Close(context.Background()) // fails only for open files, and guests have none
	}
	if inst.heap != nil {
		_ = inst.heap.kernel.Close(context.Background())
	}
	if inst.memory.Memory != nil {
		inst.memory.Close()
	}
	inst.memory.releaseTenantBudget()
	inst.pool.engine.budget.Release(inst.memory.nodeBudgetBytes)
}

func (inst *instance) resetRunState(host baseHost, task *processor.Task) {
	inst.runState = runState{host: host, task: task}
	inst.timers.count = 0
}

// call calls function with zeros for any parameters. After an error the instance must be reset or closed.
func (inst *instance) call(function api.Function) (int32, error) {
	clear(inst.stack[:])
	if err := function.CallWithStack(&inst.ctx, inst.stack[:]); err != nil {
		return 0, inst.translateError(err)
	}
	return api.DecodeI32(inst.stack[0]), nil
}

// run performs one step, and then resets the instance unless the step trapped or was aborted.
func (inst *instance) run(step abi.Step, task *processor.Task) processor.Result {
	inst.isClean = false
	inst.resetRunState(task.Host, task)
	inst.memory.Watch()
	verdict, err := inst.execute(step)
	switch {
	case err != nil && (errors.Is(err, budget.ErrExhausted) || errors.As(err, new(transientError))):
		return processor.Result{Verdict: abi.Retry, Err: err}
	case err != nil && !errors.Is(err, processor.ErrParked):
		return processor.NewFailedResult(err)
	}
	result := processor.NewFailedResult(err)
	if err == nil {
		result = inst.buildResult(verdict)
	}
	inst.resetRunState(nil, nil)
	inst.isClean = inst.reset()
	return result
}

// execute gives the guest this message's random state, and then runs step as the module's Kind requires.
func (inst *instance) execute(step abi.Step) (abi.Verdict, error) {
	if inst.js != nil {
		return inst.runScript(step)
	}
	if inst.randomSalt != nil {
		var salt [8]byte
		inst.host.ReadRandom(salt[:], processor.RandomForSeed)
		inst.randomSalt.Set(littleEndian.Uint64(salt[:]))
	}
	if inst.pool.initializesPerMessage && !inst.pool.initNeedsMessage {
		if err := inst.initializeForMessage(); err != nil {
			return 0, err
		}
	}
	if inst.reseed != nil {
		status, err := inst.call(inst.reseed)
		if err != nil {
			return 0, err
		}
		if status != 0 {
			return 0, fmt.Errorf("the module's reseed export returned %d, though it worked at start-up: make it always succeed or always fail", status)
		}
	} else if offset := inst.pool.goGeneratorOffset; offset != 0 {
		inst.reseedGo(offset)
	}
	switch inst.pool.code.kind {
	case KindExtism:
		return inst.runPlugin()
	case KindCommand:
		return inst.runCommand()
	default:
		return inst.runStep(step)
	}
}

// initializeForMessage initialises the module with the message's clock and randomness, but without access to the message.
func (inst *instance) initializeForMessage() error {
	task := inst.task
	if inst.heap != nil {
		inst.heap.clear()
	}
	inst.resetRunState(task.Host, nil)
	if err := inst.callInitializers(); err != nil {
		return wrapInitError(err)
	}
	inst.resetRunState(task.Host, task)
	return nil
}

func (inst *instance) runStep(step abi.Step) (abi.Verdict, error) {
	function := inst.entry
	if step != abi.StepProcess {
		function = inst.module.ExportedFunction(inst.pool.getExportName(step))
	}
	verdict, err := inst.call(function)
	if err != nil {
		return 0, err
	}
	return abi.Verdict(verdict), inst.task.Abort(inst.flushOutput())
}

// buildResult converts the verdict that the guest returned, with its error text, to a Result.
func (inst *instance) buildResult(verdict abi.Verdict) processor.Result {
	if verdict == abi.Succeeded {
		return processor.Result{}
	}
	err := errNoErrorText
	if inst.errorText != "" {
		err = errors.New(inst.errorText)
	}
	if inst.errorPosition != nil {
		err = &model.ScriptError{Message: err.Error(), Position: inst.errorPosition}
	}
	switch verdict {
	case abi.Failed:
		return processor.NewFailedResult(err)
	case abi.Retry, abi.Throttled:
		return processor.Result{Verdict: verdict, Err: err, RetryAfter: inst.retryAfter}
	default:
		return processor.NewFailedResult(fmt.Errorf("the module returned the verdict %d: return 0 (succeeded), 1 (failed), 2 (retry) or 3 (throttled)", verdict))
	}
}

// reset restores the template's state. It returns false if the instance cannot be reused.
func (inst *instance) reset() bool {
	if inst.restore == nil || inst.dirtyFlag.Get() != 0 || inst.heap != nil && !inst.heap.shouldReuse() {
		return false
	}
	if inst.restoreGlobals() != nil {
		return false
	}
	inst.memory.Reset()
	return inst.memory.syncAfterReset(inst.module.Memory())
}
