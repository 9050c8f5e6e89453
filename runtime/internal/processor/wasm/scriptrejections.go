package wasm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice/sluice/abi"
)

// maxTrackedRejections bounds the host's memory. It exceeds the operations that can be pending.
const maxTrackedRejections = 4 * abi.MaxPendingOperations

// rejectionSet maps a promise to its position in the order of rejection.
type rejectionSet struct {
	positions map[jsValue]int
	count     int
}

func (js *quickJS) trackRejection(promise jsValue, isHandled bool) {
	set := &js.unhandledRejections
	_, isTracked := set.positions[promise]
	switch {
	case isHandled && isTracked:
		delete(set.positions, promise)
		js.release(promise)
	case !isHandled && len(set.positions) < maxTrackedRejections:
		if set.positions == nil {
			set.positions = map[jsValue]int{}
		}
		set.count++
		set.positions[js.retain(promise)] = set.count
	}
}

// takeUnhandledRejections returns the tracked promises, oldest first, with their references.
func (js *quickJS) takeUnhandledRejections() []jsValue {
	positions := js.unhandledRejections.positions
	js.unhandledRejections = rejectionSet{}
	return slices.SortedFunc(maps.Keys(positions), func(a, b jsValue) int { return cmp.Compare(positions[a], positions[b]) })
}
