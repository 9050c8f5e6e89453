package wasm

import "slices"

// The memory layout of the Go runtime's goroutine descriptor (runtime.g) since Go 1.24, the first release with exports.
const (
	// goSelfPointerOffset is that of sched.g, which points to the descriptor itself.
	goSelfPointerOffset = 72
	// goStatusOffset is that of atomicstatus. Go 1.24 has a pointer or nil there, and the status in the next word.
	goStatusOffset = 144
	// goDescriptorBytes includes gopc, the address of the go statement that created the goroutine.
	goDescriptorBytes = 320

	goStatusIdle, goStatusDead, goMaxStatus = 0, 6, 15
)

// goRuntimeSpawners start the goroutines that the runtime creates on demand.
var goRuntimeSpawners = []string{"runtime.gcBgMarkStartWorkers", "runtime.createfing", "runtime.(*cleanupQueue).createGs"}

// countGoroutines returns the number of goroutines in memory that have not exited, without those of goRuntimeSpawners.
func (s goSymbols) countGoroutines(memory []byte) (count int) {
	for address := 8; address+goDescriptorBytes <= len(memory); address += 8 {
		descriptor := memory[address:][:goDescriptorBytes]
		if littleEndian.Uint64(descriptor[goSelfPointerOffset:]) != uint64(address) {
			continue
		}
		status := littleEndian.Uint32(descriptor[goStatusOffset:])
		if status == goStatusIdle || status > goMaxStatus {
			status = littleEndian.Uint32(descriptor[goStatusOffset+8:])
		}
		if status != goStatusIdle && status != goStatusDead && status <= goMaxStatus && !s.isSpawnedByRuntime(descriptor) {
			count++
		}
	}
	return count
}

// isSpawnedByRuntime searches descriptor for gopc, whose offset differs between Go releases.
func (s goSymbols) isSpawnedByRuntime(descriptor []byte) bool {
	for word := range slices.Chunk(descriptor[goStatusOffset:], 8) {
		function := littleEndian.Uint64(word) >> goAddressShift << goAddressShift
		if function != 0 && slices.ContainsFunc(goRuntimeSpawners, func(name string) bool { return s[name] == function }) {
			return true
		}
	}
	return false
}

// countUnreportedGoroutines returns 0 unless the module is a Go program without the Go SDK, which reports its own pending work.
func (inst *instance) countUnreportedGoroutines() int {
	symbols := inst.pool.goSymbols
	if _, hasGoSDK := symbols[goSDKInit]; symbols == nil || hasGoSDK {
		return 0
	}
	return symbols.countGoroutines(inst.memory.Bytes())
}
