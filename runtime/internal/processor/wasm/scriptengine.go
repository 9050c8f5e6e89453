package wasm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/runtime/internal/processor/script"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// ScriptComponent is an engine or a prelude that a script pins.
type ScriptComponent struct {
	// Hash is that of a script.Component.
	Hash string
	Load func(context.Context) ([]byte, error)
}

// ScriptRuntime is what a script runs on.
type ScriptRuntime struct{ Engine, Prelude ScriptComponent }

// loadVerified checks the content against the hash, because tenants share what is built from it.
func (c ScriptComponent) loadVerified(ctx context.Context, name string) ([]byte, error) {
	content, err := c.Load(ctx)
	if err != nil {
		return nil, fmt.Errorf("load the script %s: %w", name, err)
	}
	if hash := script.NewComponent(content).Hash; hash != c.Hash {
		return nil, fmt.Errorf("the stored script %s has the hash %s instead of %s: deploy the script again", name, hash, c.Hash)
	}
	return content, nil
}

// engineLayout has the offsets of the fields for which QuickJS's API has no working setter.
type engineLayout struct {
	// stackLimit is in JSRuntime, and randomState in JSContext.
	stackLimit, randomState uint64
}

// engineLayouts is keyed by the engine's hash. Stored versions pin their engine, so an entry must never be removed.
var engineLayouts = map[string]engineLayout{
	"718f30dac3b2b42f2ab18d622f8ca11139e193e40f941519165710e4a9b168a3": {stackLimit: 128, randomState: 288}, // QuickJS-ng 0.15.1
}

const (
	// scriptStackBytes is the engine's C stack, in linear memory. A JavaScript frame takes about 450 bytes of it.
	scriptStackBytes = 1152 << 10
	// scriptStackMarginBytes is the part of it that is left for the C functions that do not check the limit.
	scriptStackMarginBytes = 64 << 10
	// Past maxNativeStackBytes, the engine's next check throws a RangeError. Recursion that has no check ends the run
	// nativeStackMarginBytes later.
	maxNativeStackBytes    = 20 << 20
	nativeStackMarginBytes = 2 << 20

	preludeTimeout = time.Minute
)

// loadEngine returns the rewritten engine.
func (r *ScriptRuntime) loadEngine(ctx context.Context) (*rewrite.Module, error) {
	if _, isKnown := engineLayouts[r.Engine.Hash]; !isKnown {
		return nil, fmt.Errorf("a later release of Sluice deployed the script, with the engine %s: upgrade this node", r.Engine.Hash)
	}
	binary, err := r.Engine.loadVerified(ctx, "engine")
	if err != nil {
		return nil, err
	}
	limits := newRewriteLimits()
	limits.Interpreter = &rewrite.Interpreter{MaxFrameBytes: 8 << 10, MaxFuelCharge: 64}
	for _, name := range scriptCallbackNames {
		limits.Interpreter.Callbacks = append(limits.Interpreter.Callbacks, rewrite.Import{Module: rewrite.ImportModule, Name: name, Signature: scriptCallbacks[name].signature})
	}
	return rewrite.Rewrite(binary, limits)
}

// releaseNativeStacks lets the native stacks be collected.
func (js *quickJS) releaseNativeStacks() {
	clear(js.functions[:])
	js.inst.memory.extraStackBytes = 0
}

// preludeState is an engine's state after it evaluated a prelude. Each script starts from a copy.
type preludeState struct {
	jsHandles
	// The memory is lowMemory, then the C stack, which is empty, and then highMemory, which is followed by zeros.
	lowMemory, highMemory []byte
	stackTop, memoryBytes int
}

// preludeCache holds an engine's preludeState for each prelude hash.
type preludeCache struct {
	mu     sync.Mutex
	states map[string]*preludeState
	// chargedBytes is their charge to the node's budget.
	chargedBytes atomic.Int64
}

// getPreludeState returns the state for the pool's prelude, which it evaluates on first use.
func (p *pool) getPreludeState() (*preludeState, error) {
	cache, prelude := &p.code.preludes, p.source.script.Prelude
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if state := cache.states[prelude.Hash]; state != nil {
		return state, nil
	}
	source, err := prelude.loadVerified(p.engine.lifetimeCtx, "prelude")
	if err != nil {
		return nil, err
	}
	// Compiling in another instance keeps the source and the parser's garbage out of every script's snapshot.
	var bytecode []byte
	if err := p.withNewEngine(func(js *quickJS) { bytecode = js.compilePrelude(string(source)) }); err != nil {
		return nil, err
	}
	var state *preludeState
	if err := p.withNewEngine(func(js *quickJS) { state = js.evaluatePrelude(bytecode) }); err != nil {
		return nil, err
	}
	size := int64(len(state.lowMemory) + len(state.highMemory))
	if err := p.engine.budget.TryAcquire(size); err != nil {
		return nil, &budgetShortageError{size, err}
	}
	cache.chargedBytes.Add(size)
	if cache.states == nil {
		cache.states = map[string]*preludeState{}
	}
	cache.states[prelude.Hash] = state
	return state, nil
}

// withNewEngine calls use with a temporary instance that has a JavaScript context, and no input that depends on the script.
func (p *pool) withNewEngine(use func(*quickJS)) error {
	inst, err := p.instantiate()
	if err != nil {
		return err
	}
	defer inst.close()
	inst.resetRunState(newInitHost(p.engine.lifetimeCtx, nil, initConfig{timeout: preludeTimeout}, slog.New(slog.DiscardHandler)), nil)
	return wrapScriptInitError(inst.js.catchAbort(func() {
		inst.js.createContext()
		use(inst.js)
	}))
}

// getStackPointer returns the C stack pointer, which is the engine's only mutable global.
func (js *quickJS) getStackPointer() api.MutableGlobal {
	return js.inst.module.ExportedGlobal(js.inst.pool.code.Globals[0]).(api.MutableGlobal)
}

func (js *quickJS) createContext() {
	js.call(cInitialize)
	// The linker's stack has only 64 KiB, and this build of QuickJS sets no limit on it.
	stackBottom := js.allocate(scriptStackBytes)
	js.getStackPointer().Set(stackBottom + scriptStackBytes)
	js.scratch = js.allocate(scratchBytes)
	js.runtime = js.callForAddress(cNewRuntime)
	js.context = js.callForAddress(cNewContext, js.runtime)
	js.setStackLimit(stackBottom + scriptStackMarginBytes)
}

func (js *quickJS) getStackLimit() uint64 {
	return uint64(littleEndian.Uint32(js.inst.sliceMemory(js.runtime+js.inst.pool.script.layout.stackLimit, 4)))
}

// setStackLimit makes QuickJS throw a RangeError when the C stack pointer is below address.
func (js *quickJS) setStackLimit(address uint64) {
	littleEndian.PutUint32(js.inst.sliceMemory(js.runtime+js.inst.pool.script.layout.stackLimit, 4), uint32(address))
}

// checkPreludeResult returns value, or aborts if it is an exception.
func (js *quickJS) checkPreludeResult(value jsValue) jsValue {
	if value == jsException {
		message, stack := js.describeError(jsValue(js.call(cGetException, js.context)))
		js.inst.abortOnError(fmt.Errorf("the script prelude failed: %s\n%s", message, stack))
	}
	return value
}

func (js *quickJS) compilePrelude(source string) (bytecode []byte) {
	const writeBytecode, stripSource, stripDebug = 1 << 0, 1 << 4, 1 << 5
	function := js.checkPreludeResult(js.evaluate(source, "<prelude>", evalStrict|evalCompileOnly))
	address := js.callForAddress(cWriteObject, js.context, js.scratch+scratchOutput, uint64(function), writeBytecode|stripSource|stripDebug)
	return bytes.Clone(js.inst.sliceMemory(address, js.readOutput()))
}

func (js *quickJS) evaluatePrelude(bytecode []byte) *preludeState {
	const hostGlobal, genericMagic, readBytecode = "__sluice", 1, 1
	firstCallback := uint64(js.inst.pool.code.FirstCallbackIndex)
	js.call(cSetModuleLoader, js.runtime, firstCallback+callbackResolveImport, 0, 0)
	js.call(cSetRejectionTracker, js.runtime, firstCallback+callbackTrackRejection, 0)
	global, host := jsValue(js.call(cGetGlobalObject, js.context)), jsValue(js.call(cNewObject, js.context))
	for i, function := range listNativeFunctions() {
		js.setProperty(host, function.name, jsValue(js.call(cNewCFunction, js.context, firstCallback+callbackNative, js.writeName(function.name), 0, genericMagic, uint64(i))))
	}
	js.setProperty(global, hostGlobal, host)

	address := js.writeBuffer(bytecode)
	function := js.checkPreludeResult(jsValue(js.call(cReadObject, js.context, address, uint64(len(bytecode)), readBytecode)))
	clear(js.inst.sliceMemory(address, uint64(len(bytecode))))
	js.freeBuffer(address)
	js.checkPreludeResult(jsValue(js.call(cEvalFunction, js.context, uint64(function))))
	if js.preludeRuntime.tag() != tagObject {
		js.inst.abortOnError(errors.New("the script prelude did not call setRuntime"))
	}
	js.load, js.run, js.resume = js.getProperty(js.preludeRuntime, "load"), js.getProperty(js.preludeRuntime, "run"), js.getProperty(js.preludeRuntime, "resume")

	js.setProperty(global, hostGlobal, js.getProperty(js.preludeRuntime, "exports"))
	names := js.copyText(js.checkPreludeResult(js.evaluate("Object.keys("+hostGlobal+").join()", "<prelude>", 0)), func(int) {})
	js.checkPreludeResult(js.evaluate(fmt.Sprintf("export const {%s} = %s; delete globalThis.%[2]s", names, hostGlobal), sdkModuleName, evalModule))
	js.runJobs()
	js.call(cRunGC, js.runtime)

	memory, stackTop := js.inst.memory.Bytes(), int(uint32(js.getStackPointer().Get()))
	return &preludeState{
		jsHandles: js.jsHandles, stackTop: stackTop, memoryBytes: len(memory),
		lowMemory: bytes.Clone(memory[:stackTop-scriptStackBytes]), highMemory: bytes.Clone(bytes.TrimRight(memory[stackTop:], "\x00")),
	}
}

// restorePrelude copies state to a new instance.
func (js *quickJS) restorePrelude(state *preludeState) {
	inst := js.inst
	inst.module.Memory().Grow(uint32((state.memoryBytes - len(inst.memory.Bytes())) / pageBytes)) // It aborts the run if it fails.
	copy(inst.memory.Bytes(), state.lowMemory)
	copy(inst.memory.Bytes()[state.stackTop:], state.highMemory)
	js.getStackPointer().Set(uint64(state.stackTop))
	js.jsHandles = state.jsHandles
}
