package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/script"
	"github.com/sluice/sluice/runtime/model"
)

const (
	scriptSnapshotRemedy = `do that in the handler, or set snapshot to "always" if the values may repeat`

	warningScriptRandom = "the script draws random numbers at its top level" + perMessageCost + scriptSnapshotRemedy
	warningScriptClock  = "the script derives a value other than a timestamp from the clock at its top level" + perMessageCost + scriptSnapshotRemedy

	// verdictPending is the prelude's result for a step that has not finished.
	verdictPending = -1
	// heapReserveBytes is free heap in a snapshot, so that a small message does not grow the memory.
	heapReserveBytes = 128 << 10
	// gcAllowanceBytes is how much a message may allocate before the first search for cycles, which writes to every object.
	gcAllowanceBytes = 2 << 20
)

// scriptTemplate is the part of a template that only a script has.
type scriptTemplate struct {
	jsHandles
	layout    engineLayout
	sourceMap *script.SourceMap
}

// buildScriptTemplate is buildTemplate for a script.
func (p *pool) buildScriptTemplate() (inst *instance, err error) {
	load := p.source.load
	p.code, err = p.getCode()
	if err != nil {
		return nil, err
	}
	encoded, err := load(p.engine.lifetimeCtx)
	if err != nil {
		return nil, fmt.Errorf("load the script: %w", err)
	}
	release, err := p.acquireWorkingMemory(binaryCopies * int64(len(encoded)))
	if err != nil {
		return nil, err
	}
	defer release()
	defer func() {
		if err != nil {
			p.releaseScript()
		}
	}()
	code, err := p.decodeScript(encoded)
	if err != nil {
		return nil, err
	}
	prelude, err := p.getPreludeState()
	if err != nil {
		return nil, err
	}
	host := newInitHost(p.engine.lifetimeCtx, nil, p.initConfig, p.engine.logger.With("module", p.scriptHash))
	var warning string
	inst, err = p.compileScript(host, prelude, code, func(js *quickJS) {
		seed := bytes.Clone(js.seedRandom())
		host.entropy = nil
		p.info.Steps = js.evaluateModule()
		if len(host.entropy) > 0 || !bytes.Equal(seed, js.getRandomState()) {
			warning = warningScriptRandom
		}
	})
	if err != nil {
		return inst, err
	}
	p.initEndTime = host.now
	if warning == "" && host.clockReadings != (clockReadingCounts{}) {
		isSeeded, err := p.isSeededFromClock(inst, prelude, code)
		if err != nil {
			return inst, err
		}
		if isSeeded {
			warning = warningScriptClock
		}
	}
	if warning != "" {
		p.info.Warnings = []string{warning}
	}
	p.resolvedSnapshot = model.SnapshotAlways
	if p.snapshot == model.SnapshotNever || warning != "" && !p.snapshot.IsForced() {
		// The snapshot then holds the compiled module, which each message evaluates.
		p.initializesPerMessage, p.resolvedSnapshot, p.initEndTime = true, model.SnapshotNever, 0
		p.initializedBytes = int64(len(inst.memory.Bytes()))
		inst.close()
		inst, err = p.compileScript(p.newProbeHost(), prelude, code, func(*quickJS) {})
		if err != nil {
			return inst, err
		}
	}
	p.script.jsHandles = inst.js.jsHandles
	return inst, p.captureImage(inst)
}

// decodeScript sets p.script, and returns the code to evaluate.
func (p *pool) decodeScript(encoded []byte) (code string, err error) {
	artifact, err := script.DecodeArtifact(encoded)
	if err != nil {
		return "", fmt.Errorf("decode the stored script: %w", err)
	}
	code, sourceMap, err := artifact.SplitCode()
	if err != nil {
		return "", wrapRejected(err)
	}
	if err := p.engine.budget.TryAcquire(sourceMap.Size()); err != nil {
		return "", &budgetShortageError{sourceMap.Size(), err}
	}
	p.script, p.scriptBytes = &scriptTemplate{layout: engineLayouts[p.source.script.Engine.Hash], sourceMap: sourceMap}, sourceMap.Size()
	return code, nil
}

// releaseScript undoes decodeScript, and returns the bytes freed.
func (p *pool) releaseScript() (freed int64) {
	freed, p.scriptBytes = p.scriptBytes, 0
	p.engine.budget.Release(freed)
	return freed
}

// compileScript returns an instance that has compiled code and then run initialize, and is ready for a snapshot. The caller
// must release the instance, which may be nil, even if there is an error.
func (p *pool) compileScript(host *initHost, prelude *preludeState, code string, initialize func(*quickJS)) (*instance, error) {
	inst, err := p.instantiate()
	if err != nil {
		return nil, err
	}
	js := inst.js
	inst.resetRunState(host, nil)
	defer inst.resetRunState(nil, nil)
	return inst, wrapScriptInitError(js.catchAbort(func() {
		js.restorePrelude(prelude)
		js.module = js.evaluate(code, script.EvaluatedName, evalModule|evalCompileOnly)
		if js.module == jsException {
			scriptErr := js.takeException()
			if js.refusedImport != "" {
				scriptErr.Position = p.script.sourceMap.LocateImport(code, js.refusedImport)
			}
			if js.refusedImport != "" && scriptErr.Position != nil {
				scriptErr.Message += "\n    at " + scriptErr.Position.String()
			}
			inst.trap(scriptErr)
		}
		initialize(js)
		js.prepareSnapshot(prelude.stackTop)
	}))
}

// wrapScriptInitError wraps err in ErrRejected if the script caused it.
func wrapScriptInitError(err error) error {
	if errors.As(err, new(*model.ScriptError)) {
		return wrapRejected(err)
	}
	return wrapInitError(err)
}

func (js *quickJS) getRandomState() []byte {
	return js.inst.memory.Bytes()[js.context+js.inst.pool.script.layout.randomState:][:8]
}

// seedRandom seeds Math.random from the host, and returns its state.
func (js *quickJS) seedRandom() []byte {
	state := js.getRandomState()
	js.inst.host.ReadRandom(state, processor.RandomForSeed)
	state[0] |= 1 // xorshift never leaves zero.
	return state
}

// evaluateModule runs the script's top level, passes its exports to the prelude, and returns its steps.
func (js *quickJS) evaluateModule() abi.Step {
	const promisePending, promiseRejected = 0, 2
	promise := js.checkResult(jsValue(js.call(cEvalFunction, js.context, uint64(js.retain(js.module)))))
	js.drainJobs()
	switch int32(js.call(cPromiseState, js.context, uint64(promise))) {
	case promisePending:
		js.inst.trap(errors.New("an await at the script's top level never settles: wait for timers and operations only in a handler"))
	case promiseRejected:
		js.inst.trap(js.newScriptError(jsValue(js.call(cPromiseResult, js.context, uint64(promise)))))
	}
	namespace := js.checkResult(jsValue(js.call(cGetModuleNamespace, js.context, uint64(uint32(js.module)))))
	steps := js.checkResult(js.callFunction(js.load, namespace))
	js.drainJobs()
	if rejections := js.takeUnhandledRejections(); len(rejections) > 0 {
		js.inst.trap(js.newScriptError(jsValue(js.call(cPromiseResult, js.context, uint64(rejections[0])))))
	}
	return abi.Step(steps.toNumber())
}

// prepareSnapshot minimises the pages that the snapshot stores, and those that a message writes.
func (js *quickJS) prepareSnapshot(stackTop int) {
	// A stack overflow that the top level or a sample caught has raised the limit.
	js.setStackLimit(uint64(stackTop - scriptStackBytes + scriptStackMarginBytes))
	js.call(cRunGC, js.runtime)
	js.fillHeapGaps()
	js.call(cSetGCThreshold, js.runtime, uint64(len(js.inst.memory.Bytes())-stackTop+gcAllowanceBytes))
	// Writing zeros to an untouched page would make it resident.
	const chunkBytes = 4 << 10
	for chunk := range slices.Chunk(js.inst.memory.Bytes()[stackTop-scriptStackBytes:stackTop], chunkBytes) {
		if bytes.Count(chunk, []byte{0}) != len(chunk) {
			clear(chunk)
		}
	}
	js.releaseNativeStacks()
}

// fillHeapGaps grows the heap by heapReserveBytes, and allocates the free blocks before that, so that a message's allocations
// are adjacent.
func (js *quickJS) fillHeapGaps() {
	reserve := js.allocate(heapReserveBytes)
	js.call(cFree, reserve)
	for size := heapReserveBytes / 2; size >= 8; size /= 2 {
		address := js.allocate(size)
		for address < reserve {
			address = js.allocate(size)
		}
		js.call(cFree, address)
	}
}

// runScript is execute for a script.
func (inst *instance) runScript(step abi.Step) (verdict abi.Verdict, err error) {
	js, task := inst.js, inst.task
	js.jsHandles, js.unhandledRejections = inst.pool.script.jsHandles, rejectionSet{}
	err = js.catchAbort(func() {
		js.seedRandom()
		if inst.pool.initializesPerMessage {
			inst.task = nil
			js.evaluateModule()
			inst.task = task
		}
		result := js.checkResult(js.callFunction(js.run, newJSInt(int32(step))))
		if result.toNumber() == float64(abi.Succeeded) && (len(js.unhandledRejections.positions) > 0 || uint32(js.call(cIsJobPending, js.runtime)) != 0) {
			result = newJSInt(verdictPending)
		}
		for result.toNumber() == verdictPending {
			js.drainJobs()
			result = js.checkResult(js.callFunction(js.resume, jsUndefined))
		}
		verdict = abi.Verdict(result.toNumber())
	})
	if inst.memory.extraStackBytes > 0 {
		js.releaseNativeStacks()
	}
	return verdict, err
}

// checkResult returns value, or aborts the run if it is an exception.
func (js *quickJS) checkResult(value jsValue) jsValue {
	if value == jsException {
		js.inst.trap(js.takeException())
	}
	return value
}

func (js *quickJS) drainJobs() {
	if !js.runJobs() {
		js.inst.trap(js.takeException())
	}
}

func (js *quickJS) takeException() *model.ScriptError {
	return js.newScriptError(jsValue(js.call(cGetException, js.context)))
}

// describeError returns a thrown value as text, and its stack trace if it has one. It may run the script's code.
func (js *quickJS) describeError(thrown jsValue) (message, stack string) {
	checkSize := nativeCall{quickJS: js}.checkArgumentSize
	message = string(js.copyText(thrown, checkSize))
	if thrown.tag() == tagObject {
		if value := js.getProperty(thrown, "stack"); value.isString() {
			stack = string(js.copyText(value, checkSize))
		}
	}
	return message, stack
}

func (js *quickJS) newScriptError(thrown jsValue) *model.ScriptError {
	js.inst.setScriptError(js.describeError(thrown))
	return &model.ScriptError{Message: js.inst.errorText, Position: js.inst.errorPosition}
}

// setScriptError sets the step's error to message, followed by stack with the author's positions.
func (inst *instance) setScriptError(message, stack string) {
	// A secret could be split by the mapping, and so escape a later redaction.
	stack, inst.errorPosition = inst.pool.script.sourceMap.MapStack(string(inst.redact([]byte(stack))))
	inst.setErrorText([]byte(strings.TrimRight(message+"\n"+stack, "\n")))
}
