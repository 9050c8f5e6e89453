package wasm

import "testing"

func TestSelectIdleInstance(t *testing.T) {
	cpu, otherCPU := new(cpuToken), new(cpuToken)
	for name, test := range map[string]struct{ idleCount, indexOnCPU, expectedIndex int }{
		"none ran on the CPU":         {3, -1, 2},
		"an older one did":            {3, 0, 0},
		"the oldest candidate did":    {maxAffinityCandidates + 1, 1, 1},
		"only one left to expire did": {maxAffinityCandidates + 1, 0, maxAffinityCandidates},
	} {
		idleInstances := make([]*instance, test.idleCount)
		for index := range idleInstances {
			idleInstances[index] = &instance{lastCPU: otherCPU}
			if index == test.indexOnCPU {
				idleInstances[index].lastCPU = cpu
			}
		}
		if index := selectIdleInstance(idleInstances, cpu); index != test.expectedIndex {
			t.Errorf("%s: got index %d, expected %d", name, index, test.expectedIndex)
		}
	}
}
