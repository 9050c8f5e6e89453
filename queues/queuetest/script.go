package queuetest

import (
	"pgregory.net/rapid"

	"github.com/sluice/sluice/queues"
)

// step is a claim or a commit. It refers to entries by index, so a script can be generated without a store.
type step struct {
	Changes []change
	// A step with no Changes is a claim, with these parameters.
	Queue       int
	MaxEntries  int
	ExpiredOnly bool
	Expires     bool
}

type operation string

const (
	opPut            operation = "put"
	opRemove         operation = "remove"
	opMove           operation = "move"
	opUpdateMetadata operation = "update metadata"
	opReschedule     operation = "reschedule"
	opExpedite       operation = "expedite"
	opRenew          operation = "renew"
	opTrim           operation = "trim"
	opSet            operation = "set"
	opClear          operation = "clear"
	opLeaseGuard     operation = "lease guard"
	opEmptyGuard     operation = "empty guard"
	opDepthGuard     operation = "depth guard"
)

// change is a write or a guard on Count entries, starting at index Target.
type change struct {
	Operation     operation
	Target, Count int
	Queue         int
	Key           string
	Priority      uint8
	Size          int
	AttachedBytes int64
	IsDelayed     bool
}

// modelQueues lists the work queues first.
var modelQueues = []queues.Queue{workQueue, otherWorkQueue, listQueue, otherListQueue}

var changeGenerator = rapid.Custom(func(t *rapid.T) change {
	return change{
		Operation: rapid.SampledFrom([]operation{
			opPut, opMove, opPut, opReschedule, opRemove, opMove, opUpdateMetadata, opExpedite,
			opRenew, opTrim, opLeaseGuard, opSet, opClear, opEmptyGuard, opDepthGuard,
		}).Draw(t, "operation"),
		Target:        rapid.IntRange(0, 63).Draw(t, "target"),
		Count:         rapid.IntRange(1, 6).Draw(t, "count"),
		Queue:         rapid.SampledFrom([]int{0, 0, 2, 1, 3}).Draw(t, "queue"),
		Key:           rapid.SampledFrom([]string{"", "a", "", "ab"}).Draw(t, "key"),
		Priority:      rapid.SampledFrom([]uint8{4, 4, 0, queues.MaxPriority}).Draw(t, "priority"),
		Size:          rapid.SampledFrom([]int{8, 200, 0, 3000}).Draw(t, "size"),
		AttachedBytes: rapid.SampledFrom([]int64{0, 0, 5, 900}).Draw(t, "attached"),
		IsDelayed:     rapid.SampledFrom([]bool{false, false, true}).Draw(t, "delayed"),
	}
})

var scriptGenerator = rapid.SliceOfN(rapid.Custom(func(t *rapid.T) step {
	if rapid.SampledFrom([]bool{true, true, false}).Draw(t, "commits") {
		return step{Changes: rapid.SliceOfN(changeGenerator, 1, 4).Draw(t, "changes")}
	}
	return step{
		Queue:       rapid.SampledFrom([]int{0, 0, 1}).Draw(t, "queue"),
		MaxEntries:  rapid.IntRange(1, 9).Draw(t, "max"),
		ExpiredOnly: rapid.SampledFrom([]bool{false, false, false, true}).Draw(t, "expired only"),
		Expires:     rapid.SampledFrom([]bool{false, false, true}).Draw(t, "expires"),
	}
}), 30, 60)
