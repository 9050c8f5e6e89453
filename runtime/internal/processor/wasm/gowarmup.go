package wasm

import (
	"errors"
	"math"
)

const (
	// quietPassCount is how many passes must follow a snapshot with no garbage collection.
	quietPassCount = 16
	// The search for such a snapshot ends after maxSearchPasses, or after maxSearchCollections.
	maxSearchPasses      = 1024
	maxSearchCollections = 3
	// collectorStartReadings is the least number of clock readings with which the Go runtime starts a collection.
	collectorStartReadings = 4
)

// planGoPasses returns the number of passes after which to take a Go module's snapshot.
func (w *warmup) planGoPasses() (passCount int, err error) {
	if !w.allowsRandom() && w.pool.goSymbols.hasRandomSource() {
		if err := w.withInstance(w.probeMathRand); err != nil {
			return 0, err
		}
	}
	err = w.withInstance(func(inst *instance, host *sampleHost) error {
		passCount, err = findQuietPass(func() (int, int, error) { return w.runPass(inst, host) })
		return err
	})
	return passCount, err
}

// probeMathRand returns an error if a sample calls math/rand's top-level functions. Each has succeeded with them intact.
func (w *warmup) probeMathRand(inst *instance, host *sampleHost) error {
	w.pool.goSymbols.invalidateRandomSources(inst.memory.Bytes())
	for i := range w.samples {
		if _, err := w.runSample(inst, host, i); errors.As(err, new(unusableWarmupError)) {
			return w.newSeedingError(i)
		} else if err != nil {
			return err
		}
	}
	return nil
}

// findQuietPass returns a number of passes after which no collection is in progress or imminent, since every message would
// repeat it. If the samples are too large for that, it returns a pass in which a collection ended.
// The collector is recognised by its clock readings: several when it starts, and one of the wall clock when it ends.
func findQuietPass(runPass func() (readingCount, realtimeCount int, err error)) (passCount int, err error) {
	passCount = minWarmupPasses
	minReadingCount, lastActivePass, collectionCount, isCollecting := math.MaxInt, 0, 0, false
	for pass := 1; pass <= maxSearchPasses && collectionCount < maxSearchCollections; pass++ {
		readingCount, realtimeCount, err := runPass()
		if err != nil {
			return 0, err
		}
		minReadingCount = min(minReadingCount, readingCount)
		switch {
		case realtimeCount > 0:
			passCount, lastActivePass, isCollecting = pass, pass, false
			collectionCount++
		case readingCount-minReadingCount >= collectorStartReadings:
			isCollecting = true
		}
		// One more pass refills the pools and allocation caches that a collection empties.
		if candidate := max(minWarmupPasses, lastActivePass+1); !isCollecting && pass >= candidate+quietPassCount {
			return candidate, nil
		}
	}
	return passCount, nil
}
