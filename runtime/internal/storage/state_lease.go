package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"
	"time"
)

// leasePrefix precedes a state record's key in the key of its lease. The release of a lease publishes
// a topic equal to that key.
const leasePrefix = "lease/"

// renewalsPerLease is how many times a lease is renewed within its duration.
const renewalsPerLease = 4

func formatLeaseKey(recordKey string) string { return leasePrefix + recordKey }

// stateLease is the value of a lease record.
type stateLease struct {
	owner string
	// awaitedKey is the state record that the owner most recently waited for, if any.
	awaitedKey string
}

func (l stateLease) encode() []byte { return []byte(l.owner + " " + l.awaitedKey) }

func decodeStateLease(value []byte) stateLease {
	owner, awaitedKey, _ := strings.Cut(string(value), " ")
	return stateLease{owner, awaitedKey}
}

// HasLeases reports whether the store may hold leases of this transaction. It takes no lock, since a renewal
// holds t.mu across a commit, whose wake-ups may need a lock that the caller holds.
func (t *StateTransaction) HasLeases() bool { return t.owner != "" }

// tryAcquire validates and leases all unleased keys in one commit. If another transaction leases one of
// them, it acquires none, and returns its record key.
func (t *StateTransaction) tryAcquire(ctx context.Context) (blockedKey string, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// The renewal timer is overdue, so the leases may have expired.
	if t.owner != "" && time.Since(t.renewedAt) > t.leaseDuration/2 {
		if err := t.renewLeases(ctx); err != nil {
			return "", err
		}
	}
	if len(t.unleasedKeys) == 0 {
		return "", nil
	}
	isFirstAttempt := t.owner == ""
	if isFirstAttempt {
		t.owner, t.renewedAt = rand.Text(), time.Now()
		t.renewalTimer = time.AfterFunc(t.leaseDuration/renewalsPerLease, t.handleRenewalTimer)
	}
	var batch Batch
	t.expectVersions(&batch, t.unleasedKeys)
	for _, recordKey := range t.unleasedKeys {
		t.writeLease(&batch, formatLeaseKey(recordKey), 0)
	}
	err = t.store.Commit(ctx, &batch)
	if err == nil {
		for _, recordKey := range t.unleasedKeys {
			t.keys[recordKey].isLeased = true
		}
		t.unleasedKeys = nil
		return "", nil
	}
	conflict, isConflict := errors.AsType[*stateConflictError](err)
	if isConflict && isFirstAttempt {
		t.clearOwnership()
	}
	if isConflict && conflict.isLeased {
		return conflict.recordKey, nil
	}
	// After any other error the commit may have been applied, which readOwnedLeases detects.
	return "", err
}

// writeLease requires t.mu.
func (t *StateTransaction) writeLease(batch *Batch, leaseKey string, currentVersion uint64) {
	batch.ExpectVersion(leaseKey, currentVersion)
	batch.SetRecord(leaseKey, stateLease{t.owner, t.awaitedKey}.encode(), t.store.Now().Add(t.leaseDuration))
	batch.MarkDraining()
}

// readOwnedLeases returns the transaction's lease records, and updates which keys count as leased. It requires t.mu.
func (t *StateTransaction) readOwnedLeases(ctx context.Context) (owned []Record, err error) {
	if t.owner == "" {
		return nil, nil
	}
	leaseKeys := make([]string, 0, len(t.keys))
	for recordKey := range t.keys {
		leaseKeys = append(leaseKeys, formatLeaseKey(recordKey))
	}
	leases, err := t.store.GetRecords(ctx, leaseKeys...)
	if err != nil {
		return nil, err
	}
	t.unleasedKeys = nil
	for i, lease := range leases {
		recordKey := strings.TrimPrefix(leaseKeys[i], leasePrefix)
		key := t.keys[recordKey]
		key.isLeased = decodeStateLease(lease.Value).owner == t.owner
		if key.isLeased {
			owned = append(owned, lease)
		} else {
			t.unleasedKeys = append(t.unleasedKeys, recordKey)
		}
	}
	return owned, nil
}

// renewLeases extends the leases that the transaction still owns. It requires t.mu.
func (t *StateTransaction) renewLeases(ctx context.Context) error {
	for {
		startedAt := time.Now()
		leases, err := t.readOwnedLeases(ctx)
		if err == nil && len(leases) > 0 {
			var batch Batch
			for _, lease := range leases {
				t.writeLease(&batch, lease.Key, lease.Version)
			}
			err = t.store.Commit(ctx, &batch)
		}
		if err == nil {
			t.renewedAt = startedAt
		}
		// A conflict means that a lease expired after it was read.
		if !errors.Is(err, ErrStateConflict) {
			return err
		}
	}
}

func (t *StateTransaction) handleRenewalTimer() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owner == "" {
		return
	}
	_ = t.renewLeases(context.Background()) // The next tick retries, and the commit detects a lease that has expired.
	t.renewalTimer.Reset(t.leaseDuration / renewalsPerLease)
}

func (b *Batch) releaseStateLeases(leases []Record) {
	for _, lease := range leases {
		b.ExpectVersion(lease.Key, lease.Version)
		b.DeleteRecord(lease.Key)
		b.PublishTopic(lease.Key)
	}
}

// releaseAll deletes the transaction's leases. Those that it cannot delete expire. It requires t.mu.
func (t *StateTransaction) releaseAll() {
	if leases, _ := t.readOwnedLeases(context.Background()); len(leases) > 0 {
		var batch Batch
		batch.releaseStateLeases(leases)
		batch.MarkDraining()
		_ = t.store.Commit(context.Background(), &batch)
	}
	t.clearOwnership()
}

// clearOwnership stops the renewals, and marks every key as unleased. It requires t.mu.
func (t *StateTransaction) clearOwnership() {
	if t.owner == "" {
		return
	}
	t.renewalTimer.Stop()
	t.owner, t.awaitedKey = "", ""
	for recordKey, key := range t.keys {
		if key.isLeased {
			key.isLeased = false
			t.unleasedKeys = append(t.unleasedKeys, recordKey)
		}
	}
}
