package wasm

import (
	"errors"
	"fmt"
	"log/slog"

	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/memimage"
	"github.com/sluice/sluice/runtime/model"
)

// template is the result of initialising a pool's first instance, from which the others are created.
type template struct {
	code *compiledCode
	info ModuleInfo
	// entryExport is the export that processes a message.
	entryExport string
	// initNeedsMessage is true for a plug-in that reads its config, vars or input while initialising.
	initNeedsMessage bool
	// goGeneratorOffset is the address of the generator that the host reseeds in a Go module, in place of any reseed export, or 0.
	goGeneratorOffset int
	// canReseed is true if the module has a reseed export and it succeeded.
	canReseed bool
	// reseedsOwnGenerators is true if that export also covers the generators that the program seeded.
	reseedsOwnGenerators bool
	// goSymbols is nil unless the module is a Go program.
	goSymbols goSymbols
	// resolvedSnapshot is the mode that a checkpoint records. It is never SnapshotAuto.
	resolvedSnapshot model.SnapshotMode
	// initializesPerMessage is true if image was captured before initialisation.
	initializesPerMessage bool
	// imageBytes is the size of image, and initializedBytes the size of the memory after initialisation.
	imageBytes, initializedBytes int64
	image                        *memimage.Image
	// isPortable is true if image and globalValues hold all the state that initialisation created.
	isPortable   bool
	globalValues []uint64
	// initEndTime is the latest clock reading in image, in Unix nanoseconds.
	initEndTime int64
	// script is nil unless the module is a script. scriptBytes is its charge to the node's budget.
	script      *scriptTemplate
	scriptBytes int64
}

// build builds the template and closes buildDone. On failure it unregisters the pool, so the current waiters get the error and
// the next caller retries.
func (p *pool) build() {
	inst, err := p.buildTemplate()
	if err == nil && p.source.loadWarmup != nil {
		if inst != nil {
			inst.close()
		}
		inst, err = nil, p.applyWarmup()
	}
	p.buildErr = err
	if err != nil {
		p.engine.mu.Lock()
		p.unregister()
		p.mu.Lock()
		if p.isUnloadRequested || p.engine.lifetimeCtx.Err() != nil || p.program.code.Load() == nil {
			p.engine.removeIfUnloaded(p.program)
		}
		p.mu.Unlock()
		p.engine.mu.Unlock()
	}
	p.release(inst)
	close(p.buildDone)
}

// buildTemplate compiles and initialises the module, and selects its snapshot mode. The caller must release the returned
// instance, which may be nil, even if there is an error.
func (p *pool) buildTemplate() (inst *instance, err error) {
	if p.source.script != nil {
		return p.buildScriptTemplate()
	}
	p.code, err = p.getCode()
	if err != nil {
		return nil, err
	}
	p.entryExport, err = chooseEntry(p.code.Module, p.entry)
	if err != nil {
		return nil, err
	}
	inst, err = p.instantiate()
	if err != nil {
		return nil, err
	}
	result, err := inst.runInit(newInitHost(p.engine.lifetimeCtx, nil, p.initConfig, p.engine.logger.With("module", p.program.hash)))
	p.initializedBytes = int64(len(inst.memory.Bytes()))
	p.initNeedsMessage = p.code.kind == KindExtism && errors.Is(err, errNoMessage)
	if p.initNeedsMessage {
		p.info = ModuleInfo{Steps: abi.StepProcess, Warnings: []string{warningNeedsInput}}
		inst.close()
		return p.captureUninitialized()
	}
	if err != nil {
		return inst, err
	}
	p.info.Steps, p.canReseed, p.initEndTime = result.steps, result.canReseed, result.endTime
	p.inspectMemory(inst.memory.Bytes(), &result)
	if err := p.captureImage(inst); err != nil {
		return inst, err
	}
	closeInitial := func() {
		if inst != nil {
			inst.close()
			inst = nil
		}
	}
	warning, err := p.detectSeeding(result, closeInitial)
	if err != nil {
		p.releaseImage()
		return nil, err
	}
	if warning != "" {
		p.info.Warnings = append(p.info.Warnings, warning)
	}
	if p.code.HasExport(exportPDKInvoke) && p.code.kind == KindExtism && !p.code.HasRandomSalt {
		p.info.Warnings = append(p.info.Warnings, warningPreinitialized)
	}
	if p.snapshot == model.SnapshotNever || (warning != "" && !p.snapshot.IsForced()) {
		if p.source.isStored && p.snapshot != model.SnapshotNever {
			// A module that an earlier release accepted has no such warning on its channel.
			p.engine.logger.Warn("a stored module cannot start from a snapshot", "module", p.program.hash, "reason", warning)
		}
		closeInitial()
		p.releaseImage()
		return p.captureUninitialized()
	}
	p.resolveSnapshot(model.SnapshotAlways)
	return inst, nil
}

// resolveSnapshot records mode as the one in use, unless the pool replays format 1 journals.
func (p *pool) resolveSnapshot(mode model.SnapshotMode) {
	if p.snapshot == model.SnapshotFormat1 {
		mode = p.snapshot
	}
	p.resolvedSnapshot = mode
}

// captureUninitialized captures the image of an instance that has run no code. Each message then initialises a reset instance,
// which is much cheaper than creating a new one.
func (p *pool) captureUninitialized() (*instance, error) {
	p.initializesPerMessage, p.canReseed, p.goGeneratorOffset, p.initEndTime = true, false, 0, 0
	p.resolveSnapshot(model.SnapshotNever)
	inst, err := p.instantiate()
	if err != nil {
		return nil, err
	}
	return inst, p.captureImage(inst)
}

// captureImage saves the current state of inst as the one from which each message starts.
func (p *pool) captureImage(inst *instance) error {
	p.imageBytes, p.globalValues = int64(len(inst.memory.Bytes())), nil
	p.isPortable = p.code.HasPortableGlobals && inst.dirtyFlag.Get() == 0
	for _, name := range p.code.Globals {
		p.globalValues = append(p.globalValues, inst.module.ExportedGlobal(name).Get())
	}
	if err := p.engine.budget.TryAcquire(p.imageBytes); err != nil {
		return &budgetShortageError{inst.memory.nodeBudgetBytes + p.imageBytes, err}
	}
	image, err := inst.memory.CaptureImage()
	if err != nil {
		p.engine.budget.Release(p.imageBytes)
		return err
	}
	p.image = image
	if err := inst.setImage(image); err != nil {
		p.releaseImage()
		return err
	}
	return nil
}

func (p *pool) releaseImage() {
	p.image.Close()
	p.engine.budget.Release(p.imageBytes)
	p.image, p.imageBytes = nil, 0
}

// newInstance creates an instance from the template, for the message that host serves.
func (p *pool) newInstance(host processor.Host) (*instance, error) {
	inst, err := p.instantiate()
	if err != nil {
		return nil, err
	}
	if !p.isPortable && !p.initializesPerMessage {
		_, err = inst.runInit(newInitHost(host.Context(), host.CheckInterrupt, p.initConfig, slog.New(slog.DiscardHandler)))
	}
	if err == nil {
		// The globals belong to the image in every mode: warm-up changes them, and so does the creation of a script's context.
		for i, name := range p.code.Globals {
			inst.module.ExportedGlobal(name).(api.MutableGlobal).Set(p.globalValues[i])
		}
		err = inst.setImage(p.image)
	}
	if err == nil {
		// A message waits for memory only before it starts, so it reserves what initialisation will grow to.
		err = inst.memory.reserveBudget(p.initializedBytes)
	}
	if err != nil {
		inst.close()
		return nil, err
	}
	return inst, nil
}

// initResult is what the host observed during an initialisation.
type initResult struct {
	steps     abi.Step
	entropy   []byte
	canReseed bool
	endTime   int64
	// hasReseedHook is true if an SDK's reseed export also covers the program's own generators.
	hasReseedHook bool
	// goGeneratorOffset is what the module reports through abi.ExportGoGenerator, or 0.
	goGeneratorOffset int
	clockReadings     clockReadingCounts
	variation         *clockVariation
}

// runInit initialises the instance against the deterministic host, and queries its steps and reseed exports.
func (inst *instance) runInit(host *initHost) (result initResult, err error) {
	inst.resetRunState(host, nil)
	defer func() {
		err = wrapInitError(err)
		result.endTime = host.now
		inst.resetRunState(nil, nil)
	}()
	if err := inst.callInitializers(); err != nil {
		return result, err
	}
	result.steps, err = inst.detectSteps()
	if err != nil {
		return result, err
	}
	result.entropy, result.clockReadings = host.entropy, host.clockReadings
	result.hasReseedHook = result.steps&abi.FlagReseedHook != 0
	result.steps &^= stepFlags
	if reseed := inst.module.ExportedFunction(abi.ExportReseed); reseed != nil && inst.pool.code.kind == KindSluice {
		status, err := inst.call(reseed)
		if err != nil {
			return result, err
		}
		result.canReseed = status == 0
	}
	if result.canReseed {
		result.goGeneratorOffset, err = inst.queryGoGenerator()
	}
	return result, err
}

func (inst *instance) callInitializers() error {
	for _, name := range inst.pool.listInitializers() {
		if function := inst.module.ExportedFunction(name); function != nil {
			if _, err := inst.call(function); err != nil {
				return err
			}
		}
	}
	return inst.flushOutput()
}

const stepFlags = abi.FlagReseedHook | abi.FlagPendingWork

// detectSteps returns the steps that the module exports, restricted to those that its steps export lists if it has one. The
// result includes the stepFlags that the module sets.
func (inst *instance) detectSteps() (abi.Step, error) {
	p := inst.pool
	steps := abi.StepProcess
	if p.code.kind != KindSluice {
		return steps, nil
	}
	for _, step := range []abi.Step{abi.StepValidate, abi.StepHandleResults} {
		if p.code.HasExport(p.getExportName(step)) {
			steps |= step
		}
	}
	function := inst.module.ExportedFunction(abi.ExportSteps)
	if function == nil {
		return steps, nil
	}
	stepMask, err := inst.call(function)
	if err != nil {
		return 0, err
	}
	handled := abi.Step(stepMask)
	if p.entryExport != abi.ExportProcess {
		handled |= abi.StepProcess
	}
	if handled&abi.StepProcess == 0 {
		return 0, guestFault{errors.New("it registered no handler: call guest.Handle from init, since main never runs")}
	}
	return (steps | stepFlags) & handled, nil
}

// wrapInitError wraps err in ErrRejected if the module caused it.
func wrapInitError(err error) error {
	if errors.As(err, new(guestFault)) || errors.Is(err, errInitTimeout) {
		return wrapRejected(fmt.Errorf("it failed to initialise: %w", err))
	}
	return err
}
