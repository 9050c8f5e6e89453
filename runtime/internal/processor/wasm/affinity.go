package wasm

import "sync"

// cpuToken identifies a scheduler processor (P), which usually stays on one CPU. It is not empty, since pointers to distinct empty variables may be equal.
type cpuToken struct{ _ byte }

// cpuTokens holds *cpuToken. A sync.Pool keeps its items per P, so Get usually returns the one last put on the caller's.
var cpuTokens = sync.Pool{New: func() any { return new(cpuToken) }}

// getCPUToken returns a value that usually equals the previous one on the same CPU. It is only a hint.
func getCPUToken() *cpuToken {
	token := cpuTokens.Get().(*cpuToken)
	cpuTokens.Put(token)
	return token
}

// maxAffinityCandidates is how many of the most recently used instances selectIdleInstance compares. Older ones are left to expire.
const maxAffinityCandidates = 8

// selectIdleInstance returns the index of an instance that last ran on cpu, whose caches may still hold its pages,
// or else of the most recently used one. idleInstances must not be empty.
func selectIdleInstance(idleInstances []*instance, cpu *cpuToken) int {
	last := len(idleInstances) - 1
	for index := last; index > last-maxAffinityCandidates && index >= 0; index-- {
		if idleInstances[index].lastCPU == cpu {
			return index
		}
	}
	return last
}
