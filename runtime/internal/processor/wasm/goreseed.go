package wasm

import (
	"bytes"
	"math/rand/v2"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// The memory layout of the Go runtime's generator since Go 1.22: a ChaCha8 buffer, its seed, three counters, and the cheaprand
// state that select uses.
const (
	goSeedOffset      = 256
	goNextOffset      = goSeedOffset + goSeedBytes
	goEndOffset       = goNextOffset + 4
	goCounterOffset   = goEndOffset + 4
	goCheapRandOffset = goCounterOffset + 8
	goGeneratorBytes  = goCheapRandOffset + 8
	goSeedBytes       = 32

	// goWordsPerSeed is the number of words generated from one seed before the next is derived.
	goWordsPerSeed = 124
	// The search assumes that the runtime draws at most goMaxEarlyWords before it seeds its thread, and that initialisation
	// uses at most goMaxSeedCount seeds.
	goMaxEarlyWords = 16
	goMaxSeedCount  = 2048
	// goMaxCandidates limits the number of false matches that are verified, and so the search time.
	goMaxCandidates = 1024
)

type goSeed = [goSeedBytes]byte

// queryGoGenerator returns the offset that the module's abi.ExportGoGenerator reports, or 0 if it has none that is valid.
// Writing the seed there is faster than calling the reseed export, which calls back into the host.
func (inst *instance) queryGoGenerator() (int, error) {
	if signature, ok := inst.pool.code.LookupExport(abi.ExportGoGenerator); !ok || !signature.Equal(i32Signature(0, 1)) {
		return 0, nil
	}
	offset, err := inst.call(inst.module.ExportedFunction(abi.ExportGoGenerator))
	if err != nil || offset < 0 || int(offset) > len(inst.memory.Bytes())-goGeneratorBytes {
		return 0, err
	}
	return int(offset), nil
}

// findGoGenerator returns the offset in memory of the generator used by math/rand, maps and select, or 0 if it is not found.
// entropy is all random bytes that initialisation read. The generator's seed must derive from them, which excludes generators
// that the program seeded itself.
func findGoGenerator(memory, entropy []byte) int {
	if len(entropy) != goSeedBytes {
		return 0
	}
	offsetsBySeed := map[goSeed][]int{}
	for offset, candidateCount := 8, 0; offset+goGeneratorBytes <= len(memory) && candidateCount < goMaxCandidates; offset += 8 {
		if state := memory[offset:][:goGeneratorBytes]; resemblesGoGenerator(state) {
			candidateCount++
			if bufferMatchesSeed(state) {
				seed := goSeed(state[goSeedOffset:])
				offsetsBySeed[seed] = append(offsetsBySeed[seed], offset)
			}
		}
	}
	if len(offsetsBySeed) == 0 {
		return 0
	}
	var matches []int
	earlyOutput := make([]byte, 8*goMaxEarlyWords+goSeedBytes)
	_, _ = rand.NewChaCha8(goSeed(entropy)).Read(earlyOutput) // never fails
	for ; len(earlyOutput) >= goSeedBytes; earlyOutput = earlyOutput[8:] {
		for seed, seedIndex := goSeed(earlyOutput), 0; seedIndex < goMaxSeedCount; seed, seedIndex = deriveNextGoSeed(seed), seedIndex+1 {
			matches = append(matches, offsetsBySeed[seed]...)
		}
	}
	if len(matches) != 1 {
		return 0
	}
	return matches[0]
}

// resemblesGoGenerator reports whether the counters in state are plausible. It excludes the runtime's bootstrap generator,
// which is unused since it was last seeded.
func resemblesGoGenerator(state []byte) bool {
	next, end, counter := littleEndian.Uint32(state[goNextOffset:]), littleEndian.Uint32(state[goEndOffset:]), littleEndian.Uint32(state[goCounterOffset:])
	return (end == 32 || end == 28) && next > 0 && next <= end && counter < 16 && counter%4 == 0 && littleEndian.Uint64(state[goCheapRandOffset:]) != 0
}

// bufferMatchesSeed reports whether the buffer in state is ChaCha8's output for the seed and counter in state.
func bufferMatchesSeed(state []byte) bool {
	skipped, size := 64*littleEndian.Uint32(state[goCounterOffset:]), 8*littleEndian.Uint32(state[goEndOffset:])
	stream := make([]byte, skipped+size)
	_, _ = rand.NewChaCha8(goSeed(state[goSeedOffset:])).Read(stream) // never fails
	return bytes.Equal(stream[skipped:], state[:size])
}

func deriveNextGoSeed(seed goSeed) goSeed {
	generator := rand.NewChaCha8(seed)
	for range goWordsPerSeed + 1 {
		generator.Uint64()
	}
	state, _ := generator.MarshalBinary() // never fails, and ends with the seed
	return goSeed(state[len(state)-goSeedBytes:])
}

// reseedGo writes a new seed to the generator at offset and empties its buffer, which the next draw refills.
func (inst *instance) reseedGo(offset int) {
	state := inst.memory.Bytes()[offset:][:goGeneratorBytes]
	inst.host.ReadRandom(state[goSeedOffset:], processor.RandomForSeed)
	clear(state[goNextOffset:goCheapRandOffset])
}
