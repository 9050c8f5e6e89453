package wasm

import (
	"errors"
	"log/slog"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime/model"
)

const (
	perMessageCost = ", so it is initialised anew for each message, which is much slower: "
	snapshotRemedy = `reseed in the SDK's hook (Go: guest.Reseed; Rust: reseed) or a reseed export, or set snapshot to "always" if the values may repeat`

	warningHostRandom = "the module draws random numbers while initialising (crypto/rand or random_get) and does not reseed them" + perMessageCost + snapshotRemedy
	warningMathRand   = "the module calls math/rand's top-level functions while initialising" + perMessageCost + snapshotRemedy
	warningClockSeed  = "the module seeds a generator from the clock while initialising" + perMessageCost + snapshotRemedy
	warningNeedsInput = "the plug-in uses its config, vars or input while initialising" + perMessageCost + "use them in the entry instead"

	warningPreinitialized = "the plug-in's interpreter was initialised at build time and the host cannot reseed it, so its default generator " +
		"returns the same values for every message: seed it in the entry from the system's random source (Python: random.seed())"

	// exportPDKInvoke is exported by Extism's PDKs for interpreted languages, which Wizer initialises at build time.
	exportPDKInvoke = "__invoke"
)

// AdjustWarnings returns a deployment's warnings as they apply under mode, which may have changed since. It does not modify warnings.
func AdjustWarnings(warnings []string, mode model.SnapshotMode, hasWarmup bool) []string {
	const warningWarmupUnused = warmupUnusedPrefix + perMessageReason
	warnings = slices.DeleteFunc(slices.Clone(warnings), func(warning string) bool {
		return warning == warningWarmupUnused || mode.IsExplicit() && isSeedingWarning(warning)
	})
	hasPerMessageWarning := slices.ContainsFunc(warnings, func(warning string) bool { return strings.Contains(warning, perMessageCost) })
	if hasWarmup && (mode == model.SnapshotNever || hasPerMessageWarning) {
		warnings = append(warnings, warningWarmupUnused)
	}
	return warnings
}

// isSeedingWarning reports whether a warning explains the host's choice of snapshot mode, which an explicit mode overrides.
func isSeedingWarning(warning string) bool {
	return strings.HasSuffix(warning, snapshotRemedy) || strings.HasSuffix(warning, scriptSnapshotRemedy) || strings.HasSuffix(warning, scriptSampleRemedy)
}

const goSDKInit = "/guest-sdk/guest.init"

// goRandomSources are the methods behind the top-level functions of math/rand and math/rand/v2. They are only called through interfaces.
var goRandomSources = []string{
	"math/rand/v2.(*runtimeSource).Uint64", "math/rand/v2.runtimeSource.Uint64",
	"math/rand.(*runtimeSource).Uint64", "math/rand.(*runtimeSource).Int63",
}

func (s goSymbols) hasRandomSource() bool {
	return slices.ContainsFunc(goRandomSources, func(name string) bool { return s[name] != 0 })
}

// invalidateRandomSources changes each pointer to goRandomSources in memory, so that a call through it traps.
func (s goSymbols) invalidateRandomSources(memory []byte) {
	var sources []uint64
	for _, name := range goRandomSources {
		sources = append(sources, s[name])
	}
	for word := range slices.Chunk(memory, 8) {
		if address := littleEndian.Uint64(word); address != 0 && slices.Contains(sources, address) {
			// The runtime reads a zero as the end of a method table. Table index 1 holds no function.
			littleEndian.PutUint64(word, 1<<goAddressShift)
		}
	}
}

// inspectMemory adds to result what detectSeeding needs from the initialised memory. Call it before captureImage, because
// reading through an image's mapping makes its zero pages resident.
func (p *pool) inspectMemory(memory []byte, result *initResult) {
	// A Go runtime always draws its seed.
	if len(result.entropy) > 0 {
		p.goSymbols = readGoSymbols(memory, slices.Concat([]string{goSDKInit}, goRandomSources, goRuntimeSpawners)...)
		if result.canReseed {
			p.goGeneratorOffset = result.goGeneratorOffset
		} else {
			p.goGeneratorOffset = findGoGenerator(memory, result.entropy)
		}
	}
	// Without a hook, the Go SDK's reseed export covers only the runtime's generator.
	_, hasGoSDK := p.goSymbols[goSDKInit]
	p.reseedsOwnGenerators = result.canReseed && (result.hasReseedHook || !hasGoSDK)
	result.variation = newClockVariation(memory, max(p.initTime, 0), result.endTime, p.goSymbols != nil)
}

// detectSeeding returns a warning if the initialisation that produced p.image left random state that would
// repeat in every message. It calls closeInitial before it creates an instance, so that it needs memory for only one.
func (p *pool) detectSeeding(result initResult, closeInitial func()) (warning string, err error) {
	if len(result.entropy) > 0 && !result.canReseed && p.goGeneratorOffset == 0 {
		return warningHostRandom, nil
	}
	if p.snapshot == model.SnapshotFormat1 {
		return "", nil
	}
	symbols, variation := p.goSymbols, result.variation
	if p.reseedsOwnGenerators {
		return "", nil
	}
	// At this point up to goSeedBytes are the Go runtime's own seed.
	if len(result.entropy) > goSeedBytes {
		return warningHostRandom, nil
	}
	if symbols.hasRandomSource() {
		closeInitial()
		if called, err := p.probeMathRand(symbols); called || err != nil {
			return warningMathRand, err
		}
	}
	if variation.countReadings(result.clockReadings) == 0 {
		return "", nil
	}
	closeInitial()
	if seeded, err := p.probeClock(variation); seeded || err != nil {
		return warningClockSeed, err
	}
	return "", nil
}

// probeMathRand initialises a Go module in which each pointer to goRandomSources is invalid, and reports whether
// it called one. Varying the seed would not tell: maps draw from the same generator.
func (p *pool) probeMathRand(symbols goSymbols) (called bool, err error) {
	inst, err := p.instantiate()
	if err != nil {
		return false, err
	}
	defer inst.close()
	symbols.invalidateRandomSources(inst.memory.Bytes())
	// The SDK draws while it initialises, so its init task is marked as done. An init task is a state, a function count and the functions.
	const taskDone, maxTaskFunctions = 2, 16
	memory, sdkInit := inst.memory.Bytes(), symbols[goSDKInit]
	for offset := 8; offset+8 <= len(memory); offset += 8 {
		word, header := littleEndian.Uint64(memory[offset:]), memory[offset-8:]
		if word != 0 && word == sdkInit && littleEndian.Uint32(header) == 0 && littleEndian.Uint32(header[4:]) <= maxTaskFunctions {
			littleEndian.PutUint32(header, taskDone)
		}
	}
	inst.resetRunState(p.newProbeHost(), nil)
	return classifyProbeError(inst.callInitializers())
}

// probeClock initialises the module with a shifted clock, and reports whether its memory then differs by more than timestamps.
func (p *pool) probeClock(variation *clockVariation) (seeded bool, err error) {
	inst, err := p.instantiate()
	if err != nil {
		return false, err
	}
	defer inst.close()
	host := p.newProbeHost()
	host.variation = variation
	if _, err := inst.runInit(host); err != nil {
		return classifyProbeError(err)
	}
	for i, name := range p.code.Globals {
		if variation.isSeed(p.globalValues[i], inst.module.ExportedGlobal(name).Get(), p.code.HasGeneratorCode) {
			return true, nil
		}
	}
	return variation.containsSeed(p.image, inst.memory.Bytes(), p.code.HasGeneratorCode), nil
}

func (p *pool) newProbeHost() *initHost {
	return newInitHost(p.engine.lifetimeCtx, nil, p.initConfig, slog.New(slog.DiscardHandler))
}

// classifyProbeError treats a trap as a dependence on what the probe changed, since the unchanged initialisation succeeded.
func classifyProbeError(err error) (trapped bool, _ error) {
	if errors.As(err, new(guestFault)) {
		return true, nil
	}
	return false, wrapInitError(err)
}
