package wasm

import (
	"errors"
	"log/slog"
	"math"
	"regexp"
	"time"
)

// scriptClockShift changes every field of a date, and more than 32 bits of its milliseconds.
const scriptClockShift = 400*24*time.Hour + time.Hour + time.Minute + 7123*time.Millisecond

// scriptGeneratorCode matches the constants of common generators whose state can be an unmixed seed: Park-Miller, three other
// linear congruential ones, Mulberry32, SplitMix32 and xorshift32.
var scriptGeneratorCode = regexp.MustCompile(`\b(?:16807|48271|1103515245|1664525|233280|1831565813|(?i:0x6d2b79f5)|2654435769|(?i:0x9e3779b9))\b|\^= ?\w+ ?<< ?13\b`)

// isSeededFromClock reports whether the script, which read the clock while it initialised inst, kept more than timestamps.
// It evaluates the script again with a shifted clock, and compares the memories.
func (p *pool) isSeededFromClock(inst *instance, prelude *preludeState, code string) (bool, error) {
	if scriptGeneratorCode.MatchString(code) {
		return true, nil
	}
	config := p.initConfig
	config.initTime = max(config.initTime, 0) + int64(scriptClockShift)
	host := newInitHost(p.engine.lifetimeCtx, nil, config, slog.New(slog.DiscardHandler))
	probe, err := p.compileScript(host, prelude, code, func(js *quickJS) {
		js.seedRandom()
		js.evaluateModule()
	})
	if probe != nil {
		defer probe.close()
	}
	if errors.As(err, new(guestFault)) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	original, shifted := inst.memory.Bytes(), probe.memory.Bytes()
	if len(original) != len(shifted) {
		return true, nil
	}
	for offset := prelude.stackTop &^ 7; offset < len(original); offset += 8 {
		if a, b := littleEndian.Uint64(original[offset:]), littleEndian.Uint64(shifted[offset:]); a != b && !isScriptTimestamp(jsValue(a), jsValue(b)) {
			return true, nil
		}
	}
	return false, nil
}

// isScriptTimestamp reports whether two values differ by scriptClockShift, in milliseconds or seconds.
func isScriptTimestamp(original, shifted jsValue) bool {
	difference := shifted.toNumber() - original.toNumber()
	return math.Abs(difference-float64(scriptClockShift.Milliseconds())) <= 1 || math.Abs(difference-scriptClockShift.Seconds()) <= 1
}
