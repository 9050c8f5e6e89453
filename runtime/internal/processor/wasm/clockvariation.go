package wasm

import (
	"math"
	"time"

	"github.com/sluice/sluice/runtime/internal/processor/wasm/memimage"
)

// clockReadingCounts counts an initialisation's readings of each kind of clock.
type clockReadingCounts struct{ realtime, other int }

// clockVariation shifts the clock of a second initialisation by a second and a millisecond. A word of memory
// that moves by that amount, in some unit, is a timestamp. A word that changes in any other way was derived from a seed.
type clockVariation struct {
	// seconds and milliseconds are 1 or -1, whichever does not carry into the next unit.
	seconds, milliseconds int64
	// start and end are the first and last time of the first initialisation, in Unix nanoseconds.
	start, end int64
	// isGo leaves the monotonic clock unshifted, since the runtime's scheduler depends on it.
	isGo bool
	// collectorReadings are the Go collector's wall clock readings, which are not shifted.
	collectorReadings map[int64]bool
	// resultWords are the words into which clock_time_get wrote. They hold a reading whether or not the program kept it.
	resultWords map[int]bool
}

func newClockVariation(memory []byte, start, end int64, isGo bool) *clockVariation {
	v := &clockVariation{seconds: 1, milliseconds: 1, start: start, end: end, isGo: isGo, resultWords: map[int]bool{}}
	started := time.Unix(0, start).UTC()
	if started.Second() >= 30 {
		v.seconds = -1
	}
	if started.Nanosecond() >= int(time.Second/2) {
		v.milliseconds = -1
	}
	if isGo {
		v.collectorReadings = v.findCollectorReadings(memory)
	}
	return v
}

// findCollectorReadings finds the Go runtime's memstats by its last_gc_unix, which is also an element of its pause_end array.
func (v *clockVariation) findCollectorReadings(memory []byte) map[int64]bool {
	const pauseCount, pauseEndOffset, maxCandidates = 256, 16 + 256*8, 1024
	for offset, candidates := 0, 0; offset+pauseEndOffset+8*pauseCount <= len(memory) && candidates < maxCandidates; offset += 8 {
		last := int64(littleEndian.Uint64(memory[offset:]))
		if last <= v.start || last > v.end {
			continue
		}
		candidates++
		readings := map[int64]bool{}
		for i := range pauseCount {
			reading := int64(littleEndian.Uint64(memory[offset+pauseEndOffset+8*i:]))
			if reading <= v.start || reading > last {
				break
			}
			readings[reading] = true
		}
		if readings[last] {
			return readings
		}
	}
	return nil
}

// countReadings returns how many of an initialisation's readings would be shifted.
func (v *clockVariation) countReadings(counts clockReadingCounts) int {
	if v.isGo {
		return counts.realtime - len(v.collectorReadings)
	}
	return counts.realtime + counts.other
}

func (v *clockVariation) getShift() int64 {
	return v.seconds*int64(time.Second) + v.milliseconds*int64(time.Millisecond)
}

func (v *clockVariation) shiftReading(clockID uint32, now int64) int64 {
	if v.isGo && (clockID != clockRealtime || v.collectorReadings[now]) {
		return now
	}
	return now + v.getShift()
}

func (v *clockVariation) addResultAddress(address uint32) {
	const maxResultWords = 1024
	if len(v.resultWords) < maxResultWords {
		v.resultWords[int(address/8)] = true
	}
}

// containsSeed compares the memories of the first and the shifted initialisation.
func (v *clockVariation) containsSeed(first *memimage.Image, shifted []byte, hasGeneratorCode bool) bool {
	if first.Size() != len(shifted) {
		return true
	}
	for start, page := range first.Pages() {
		for offset := 0; offset < len(page); offset += 8 {
			a, b := littleEndian.Uint64(page[offset:]), littleEndian.Uint64(shifted[start+offset:])
			if a != b && v.isSeed(a, b, hasGeneratorCode && !v.resultWords[(start+offset)/8]) {
				return true
			}
		}
	}
	return false
}

// isSeed classifies a word from its value in each initialisation. An integer Unix time may be a timestamp
// or the state of a generator such as PCG, so it counts as a seed only if unixTimeIsSeed.
func (v *clockVariation) isSeed(first, shifted uint64, unixTimeIsSeed bool) bool {
	const goWallSecondsShift = 30
	delta := int64(shifted - first)
	if delta == 0 || delta == v.seconds<<goWallSecondsShift+v.milliseconds*int64(time.Millisecond) {
		return false
	}
	for _, unit := range []time.Duration{time.Nanosecond, time.Microsecond, time.Millisecond, time.Second} {
		expected := float64(v.getShift()) / float64(unit)
		if delta == int64(math.Round(expected)) {
			// A day's margin covers seeds such as musl's, which is the time minus one.
			const margin = int64(24 * time.Hour)
			if value := int64(first); value >= (v.start-margin)/int64(unit) && value <= (v.end+margin)/int64(unit) {
				return unixTimeIsSeed
			}
			if first > math.MaxUint32 {
				return false // a time from another epoch
			}
		}
		if math.Abs((math.Float64frombits(shifted)-math.Float64frombits(first))/expected-1) < 0.01 && math.Float64frombits(first) > float64(v.start)/float64(unit)/2 {
			return false
		}
	}
	isFields := v.isTimeField(uint32(first), uint32(shifted)) && v.isTimeField(uint32(first>>32), uint32(shifted>>32))
	return !isFields && !differInDigitsOnly(first, shifted)
}

// isTimeField reports whether the values are equal, or are the seconds or the fraction of a broken-down time.
func (v *clockVariation) isTimeField(first, shifted uint32) bool {
	switch int64(int32(shifted - first)) {
	case 0, v.seconds, v.milliseconds, v.milliseconds * 1e3, v.milliseconds * 1e6:
		return true
	}
	return false
}

// differInDigitsOnly reports whether every byte in which first and shifted differ is an ASCII digit in both,
// as in two formatted timestamps.
func differInDigitsOnly(first, shifted uint64) bool {
	isDigit := func(b byte) bool { return b >= '0' && b <= '9' }
	for ; first != shifted; first, shifted = first>>8, shifted>>8 {
		if a, b := byte(first), byte(shifted); a != b && (!isDigit(a) || !isDigit(b)) {
			return false
		}
	}
	return true
}
