package storage

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// leasePollInterval bounds the time to notice an expired lease, a deadlock or an interruption.
const leasePollInterval = 50 * time.Millisecond

// LeaseWait tells AcquireLeases how to wait for another transaction's lease.
type LeaseWait struct {
	// KeepsLeases is true if the transaction cannot restart, and so must keep its leases while it waits.
	KeepsLeases bool
	// Check is called repeatedly during a wait, with the time since the previous call. An error ends the wait.
	Check func(waited time.Duration) error
}

// AcquireLeases leases every key of the transaction, or returns ErrStateConflict if one that it read has been modified.
//
// Only transactions with KeepsLeases can deadlock. One member of such a cycle gets a model.ErrBusy.
func (t *StateTransaction) AcquireLeases(ctx context.Context, wait LeaseWait) error {
	blockedKey, err := t.tryAcquire(ctx)
	for blockedKey != "" {
		blockedKey, err = t.waitForLease(ctx, blockedKey, wait)
	}
	return err
}

// waitForLease waits until record is not leased, and then returns the result of tryAcquire.
func (t *StateTransaction) waitForLease(ctx context.Context, recordKey string, wait LeaseWait) (blockedKey string, err error) {
	checkedAt := time.Now()
	owner, err := t.prepareWait(ctx, recordKey, wait.KeepsLeases)
	if err != nil {
		return "", err
	}
	released := t.store.SubscribeToTopic(formatLeaseKey(recordKey))
	defer released.Close()
	ticker := time.NewTicker(leasePollInterval)
	defer ticker.Stop()
	// A lease holder bypasses the queue, since it must detect deadlocks, and others are waiting for it.
	var promoted <-chan struct{}
	if owner == "" {
		waiter := t.store.leaseWaiters.enqueue(recordKey)
		defer t.store.leaseWaiters.remove(recordKey, waiter)
		promoted = waiter
	}
	for {
		if promoted == nil {
			isAvailable, err := t.inspectLease(ctx, recordKey, owner)
			if isAvailable {
				blockedKey, err = t.tryAcquire(ctx)
			}
			if err != nil || isAvailable && blockedKey != recordKey {
				return blockedKey, err
			}
		}
		select {
		case <-promoted:
			promoted = nil
		case <-released.C:
		case <-ticker.C:
		}
		now := time.Now()
		if err := wait.Check(now.Sub(checkedAt)); err != nil {
			return "", fmt.Errorf("%w, while waiting for another message's lease on %s", err, DescribeStateKey(recordKey))
		}
		checkedAt = now
	}
}

// prepareWait either releases the transaction's leases, or publishes record in them and returns their owner.
func (t *StateTransaction) prepareWait(ctx context.Context, recordKey string, keepsLeases bool) (owner string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !keepsLeases || t.owner == "" {
		t.releaseAll()
		return "", nil
	}
	t.awaitedKey = recordKey
	return t.owner, t.renewLeases(ctx)
}

// inspectLease reports whether no other transaction leases record. For a lease holder, whose owner is not empty, it
// follows the wait-for graph from there. The member of a cycle with the greatest owner gets the error.
func (t *StateTransaction) inspectLease(ctx context.Context, recordKey, owner string) (isAvailable bool, err error) {
	var holders []string
	for next := recordKey; next != ""; {
		stored, err := t.store.GetRecord(ctx, formatLeaseKey(next))
		if err != nil {
			return false, err
		}
		lease := decodeStateLease(stored.Value)
		switch {
		case stored.Version == 0:
			return len(holders) == 0, nil
		case owner == "", slices.Contains(holders, lease.owner):
			return false, nil
		case lease.owner != owner:
			holders = append(holders, lease.owner)
			next = lease.awaitedKey
		case len(holders) == 0:
			// An acquisition that reported an error was applied after all.
			_, err := t.prepareWait(ctx, recordKey, true)
			return err == nil, err
		case owner > slices.Max(holders):
			return false, model.ErrBusy.Errorf("deadlock on %s: messages that have had outside effects are waiting for each other's keys; "+
				"read every key before the first outside effect", DescribeStateKey(recordKey))
		default:
			return false, nil
		}
	}
	return false, nil
}

// leaseWaitQueues orders this node's waiters for each lease, so that only the first polls the store.
// The zero value is ready.
type leaseWaitQueues struct {
	mu          sync.Mutex
	byRecordKey map[string][]chan struct{}
}

// enqueue returns a channel that is closed when the waiter is first in the queue.
func (q *leaseWaitQueues) enqueue(recordKey string) chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.byRecordKey == nil {
		q.byRecordKey = map[string][]chan struct{}{}
	}
	waiter := make(chan struct{})
	if len(q.byRecordKey[recordKey]) == 0 {
		close(waiter)
	}
	q.byRecordKey[recordKey] = append(q.byRecordKey[recordKey], waiter)
	return waiter
}

func (q *leaseWaitQueues) remove(recordKey string, waiter chan struct{}) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiters := q.byRecordKey[recordKey]
	index := slices.Index(waiters, waiter)
	waiters = slices.Delete(waiters, index, index+1)
	if len(waiters) == 0 {
		delete(q.byRecordKey, recordKey)
		return
	}
	q.byRecordKey[recordKey] = waiters
	if index == 0 {
		close(waiters[0])
	}
}
