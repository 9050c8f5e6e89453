package budget

import (
	"errors"
	"testing"
)

const mib = 1 << 20

// acquireAll acquires from share in steps of 1 MiB until it is refused, and returns the total in MiB.
func acquireAll(share *Budget) (acquiredMiB int64) {
	for share.TryAcquire(mib) == nil {
		acquiredMiB++
	}
	return acquiredMiB
}

func TestSoleTenantMayAcquireWholeBudget(t *testing.T) {
	if got := acquireAll(New(512 * mib).NewShare()); got != 512 {
		t.Errorf("the only tenant acquired %d MiB, expected 512", got)
	}
}

func TestEachBusyTenantLeavesMemoryForTheNext(t *testing.T) {
	node := New(512 * mib)
	shares := []*Budget{node.NewShare(), node.NewShare(), node.NewShare()}
	for i, expectedMiB := range []int64{384, 96, 32} {
		if got := acquireAll(shares[i]); got != expectedMiB {
			t.Errorf("tenant %d acquired %d MiB, expected %d", i, got, expectedMiB)
		}
	}
	shares[0].Release(384 * mib)
	if got := shares[1].TryAcquire(200 * mib); got != nil {
		t.Errorf("TryAcquire after the first tenant released its memory: got %v, expected nil", got)
	}
}

func TestSmallTenantMayAcquireAllThatBusyTenantLeaves(t *testing.T) {
	node := New(128 * mib)
	busy, small := node.NewShare(), node.NewShare()
	busy.Charge(84 * mib)
	if got := acquireAll(small); got != 44 {
		t.Errorf("the small tenant acquired %d MiB, expected 44", got)
	}
}

func TestIdleMemoryDoesNotReduceFairShare(t *testing.T) {
	node := New(512 * mib)
	share, _ := node.NewShare(), node.NewShare()
	node.Charge(500 * mib)
	node.SetReclaimFunc(node.Release)
	if got := acquireAll(share); got != 384 {
		t.Errorf("the tenant acquired %d MiB, expected 384", got)
	}
}

func TestCapBelowFairShareApplies(t *testing.T) {
	node := New(512 * mib)
	share, _ := node.NewShare(), node.NewShare()
	share.SetLimit(10 * mib)
	if got, err := acquireAll(share), share.TryAcquire(mib); got != 10 || !errors.Is(err, errCapExhausted) {
		t.Errorf("got %d MiB and %v, expected 10 MiB and %v", got, err, errCapExhausted)
	}
}
