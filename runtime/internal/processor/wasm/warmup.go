package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

const (
	warmupUnusedPrefix = "warmup is not used, because "
	perMessageReason   = "the guest is initialised anew for each message"
	scriptSampleRemedy = `use a sample that does not, or set snapshot to "always" if the script seeds no generator with them`
	// minWarmupPasses is how often the samples run before the snapshot. The second pass shows whether the first left state.
	minWarmupPasses = 2
	// maxSampleErrorBytes bounds the part of a sample's error that a warning quotes.
	maxSampleErrorBytes = 512
)

// sampleLimits are constant, because a node's own limits must not change a snapshot.
var sampleLimits = processor.Limits{DocumentBytes: 16 * model.MaxWarmupBytes, RegisterBytes: model.MaxWarmupBytes}

// unusableWarmupError is a reason to keep the snapshot from before warm-up. Every node finds the same one.
type unusableWarmupError struct{ error }

func newUnusableError(format string, args ...any) error {
	return unusableWarmupError{fmt.Errorf(format, args...)}
}

// warmup builds the snapshot of a pool that has samples, starting from its snapshot after initialisation.
type warmup struct {
	pool    *pool
	samples model.Warmup
	// expected has each sample's task after a run on a clean instance.
	expected []*processor.Task
	deadline time.Time
}

// applyWarmup replaces the template's image with one that has processed the samples, or adds a warning that says why not.
// If it fails, it frees the template.
func (p *pool) applyWarmup() error {
	if p.snapshot == model.SnapshotWithoutWarmup || p.snapshot == model.SnapshotFormat1 {
		p.resolvedSnapshot = p.snapshot
		return nil
	}
	samples, err := p.source.loadWarmup(p.engine.lifetimeCtx)
	if err == nil {
		w := warmup{pool: p, samples: samples, deadline: time.Now().Add(p.timeout)}
		err = w.replaceImage()
	}
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(unusableWarmupError)):
		p.info.Warnings = append(p.info.Warnings, warmupUnusedPrefix+err.Error())
		if !p.initializesPerMessage {
			p.resolvedSnapshot = model.SnapshotWithoutWarmup
		}
		return nil
	}
	if p.image != nil {
		p.releaseImage()
	}
	p.releaseScript()
	if errors.Is(err, errInitTimeout) {
		// Falling back would make the snapshot depend on the node's load.
		return wrapRejected(fmt.Errorf("its warmup samples took too long, so use fewer or smaller ones: %w", err))
	}
	return fmt.Errorf("run the warmup samples: %w", err)
}

func (w *warmup) replaceImage() error {
	p := w.pool
	switch {
	case p.initializesPerMessage:
		return newUnusableError(perMessageReason)
	case p.entryExport == exportCommand:
		return newUnusableError("a command runs only once, from _start: remove warmup")
	case !p.code.HasPortableGlobals:
		return newUnusableError("the module has globals that cannot be copied to another instance: remove warmup")
	}
	for i := range w.samples {
		if err := w.recordExpectedResult(i); err != nil {
			return err
		}
	}
	passCount := minWarmupPasses
	if p.goSymbols != nil {
		var err error
		if passCount, err = w.planGoPasses(); err != nil {
			return err
		}
	}
	return w.withInstance(func(inst *instance, host *sampleHost) error {
		for range passCount {
			if _, _, err := w.runPass(inst, host); err != nil {
				return err
			}
		}
		return w.captureImage(inst, host)
	})
}

// withInstance calls use with a temporary instance that starts from the snapshot after initialisation.
func (w *warmup) withInstance(use func(*instance, *sampleHost) error) error {
	p := w.pool
	host := &sampleHost{initHost: p.newProbeHost(), seed: p.seed}
	host.now, host.deadline = p.initEndTime, w.deadline
	inst, err := p.newInstance(host)
	if err != nil {
		return err
	}
	if p.canReseed {
		// Samples always use the export, since one of them may register a reseed hook.
		inst.reseed = inst.module.ExportedFunction(abi.ExportReseed)
	}
	image, imageBytes := p.image, p.imageBytes
	defer func() {
		inst.close()
		// An image must outlive the instances that map it.
		if p.image != image {
			image.Close()
			p.engine.budget.Release(imageBytes)
		}
	}()
	return use(inst, host)
}

// recordExpectedResult runs the sample at index as a first message, which is when a guest reads what it caches.
func (w *warmup) recordExpectedResult(index int) error {
	p := w.pool
	return w.withInstance(func(inst *instance, host *sampleHost) error {
		initialGoroutineCount := inst.countUnreportedGoroutines()
		task, err := w.runSample(inst, host, index)
		switch {
		case err != nil:
			return err
		case inst.countUnreportedGoroutines() > initialGoroutineCount:
			return newUnusableError("sample %d failed: %w", index+1, errPendingWork)
		case host.hasGuestReadClock(inst.memory.Bytes(), p.initTime, p.goSymbols != nil):
			return newUnusableError("sample %d reads the clock, and the guest could keep that time: use a sample that does not", index+1)
		case !w.allowsRandom() && inst.mayHaveDrawnRandom(host):
			return w.newSeedingError(index)
		}
		w.expected = append(w.expected, task)
		return nil
	})
}

// allowsRandom reports whether a generator that a sample seeds may be part of the snapshot.
func (w *warmup) allowsRandom() bool {
	return w.pool.snapshot == model.SnapshotAlways || w.pool.reseedsOwnGenerators
}

func (w *warmup) newSeedingError(index int) error {
	remedy := snapshotRemedy
	if w.pool.script != nil {
		remedy = scriptSampleRemedy
	}
	return newUnusableError("sample %d may draw random numbers, and a generator seeded with them would repeat: %s", index+1, remedy)
}

// mayHaveDrawnRandom reports whether the sample that just ran used random values, apart from those that reseed its runtime.
func (inst *instance) mayHaveDrawnRandom(host *sampleHost) bool {
	if inst.js != nil {
		host.entropy[0] |= 1 // as in seedRandom
		return host.randomReadCount > 1 || !bytes.Equal(host.entropy, inst.js.getRandomState())
	}
	reseedCount := 0
	if inst.reseed != nil || inst.pool.goGeneratorOffset != 0 {
		reseedCount = 1
	}
	// The host cannot observe calls of a salted Math.random.
	return host.randomReadCount > reseedCount || inst.randomSalt != nil
}

// runPass runs each sample, and checks that earlier ones did not change its result. It returns the number of readings of any
// clock, and of the wall clock.
func (w *warmup) runPass(inst *instance, host *sampleHost) (readingCount, realtimeCount int, err error) {
	for i, expected := range w.expected {
		task, err := w.runSample(inst, host, i)
		if err != nil {
			return 0, 0, err
		}
		if !bytes.Equal(task.Body.Bytes, expected.Body.Bytes) || task.MediaType != expected.MediaType || !maps.Equal(task.Registers, expected.Registers) {
			return 0, 0, newUnusableError("the result of sample %d depends on the samples that ran before it, so real messages would too: keep no message's data in global variables", i+1)
		}
		readingCount, realtimeCount = readingCount+host.clockReadingCount, realtimeCount+len(host.realtimeReadings)
	}
	return readingCount, realtimeCount, nil
}

// runSample runs the process step on the sample at index, and does not reset the instance.
func (w *warmup) runSample(inst *instance, host *sampleHost, index int) (*processor.Task, error) {
	sample := w.samples[index]
	task := &processor.Task{Host: host, Limits: sampleLimits, Body: processor.Document{Bytes: sample.Document}, MediaType: sample.ContentType}
	host.startSample()
	inst.resetRunState(host, task)
	verdict, err := inst.execute(abi.StepProcess)
	if err == nil {
		err = inst.buildResult(verdict).Err
	}
	if err == nil {
		err = inst.finishSample()
	}
	if interruptErr := host.CheckInterrupt(); interruptErr != nil {
		return nil, interruptErr
	}
	switch {
	case errors.Is(err, budget.ErrExhausted):
		return nil, err
	case host.refusal != nil:
		return nil, newUnusableError("sample %d %w: use a sample that succeeds without it", index+1, host.refusal)
	case err != nil:
		text, _, _ := strings.Cut(truncateToValidUTF8(err.Error(), maxSampleErrorBytes), "\n")
		return nil, newUnusableError("sample %d failed: %s", index+1, text)
	case inst.dirtyFlag.Get() != 0:
		return nil, newUnusableError("sample %d changes the module's tables or segments, which a snapshot does not hold: remove warmup", index+1)
	}
	return task, nil
}

var errPendingWork = errors.New("it left a goroutine or a timer, which would run during a real message")

// finishSample lets the guest's SDK discard its state for the sample, and report work that is still pending.
func (inst *instance) finishSample() error {
	if js := inst.js; js != nil {
		return js.catchAbort(func() {
			if js.checkResult(js.callFunction(js.getProperty(js.preludeRuntime, "finishSample"), jsUndefined)).toNumber() != 0 {
				inst.trap(errPendingWork)
			}
		})
	}
	steps, err := inst.detectSteps()
	if err == nil && steps&abi.FlagPendingWork != 0 {
		return errPendingWork
	}
	return err
}

// captureImage makes the state of inst the pool's snapshot. withInstance frees the previous image.
func (w *warmup) captureImage(inst *instance, host *sampleHost) error {
	p := w.pool
	if js := inst.js; js != nil {
		if err := js.catchAbort(func() { js.prepareSnapshot(int(uint32(js.getStackPointer().Get()))) }); errors.As(err, new(guestFault)) {
			return unusableWarmupError{err}
		} else if err != nil {
			return err
		}
	}
	if p.canReseed && p.goGeneratorOffset != 0 {
		// A sample may have registered a reseed hook.
		var err error
		if p.goGeneratorOffset, err = inst.queryGoGenerator(); err != nil {
			return err
		}
	}
	wasPortable := p.isPortable
	p.image, p.initEndTime, p.initializedBytes = nil, host.now, int64(len(inst.memory.Bytes()))
	err := p.captureImage(inst)
	p.isPortable = wasPortable
	return err
}
