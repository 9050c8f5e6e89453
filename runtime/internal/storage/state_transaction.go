package storage

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync"
	"time"
)

// maxValidationKeyCount is the most keys that ValidateReads checks with a Get, which also transfers their values.
const maxValidationKeyCount = 32

// StateTransaction tracks the state keys that one segment of a message accesses, and guards its commit.
//
// Serializability depends only on the commit's guards. A lease keeps other writers away from a key, so that those
// guards cannot fail. The transaction is for one goroutine at a time, and must be closed.
type StateTransaction struct {
	store         *TenantStore
	leaseDuration time.Duration

	// mu excludes the renewal timer.
	mu   sync.Mutex
	keys map[string]*accessedKey
	// unleasedKeys lists the keys whose isLeased is false.
	unleasedKeys []string
	// owner identifies the transaction in lease records. It is empty while the store has none of them.
	// The renewal timer never changes it.
	owner string
	// awaitedKey is published in each lease, for deadlock detection.
	awaitedKey   string
	renewedAt    time.Time
	renewalTimer *time.Timer
}

// accessedKey is a key that the transaction has read or will write.
type accessedKey struct {
	// version and digest describe the stored value, if isRead is true.
	isRead  bool
	version uint64
	digest  StateDigest
	// isObserved is true if the processor knows the current value.
	isObserved bool
	isLeased   bool
}

// StateDigest identifies a state value across checkpoints, and is zero for an absent key. Record versions cannot do
// that: a restore from a backup changes them, and a commit does not return the versions that it assigns.
type StateDigest [sha256.Size]byte

// ComputeStateDigest returns the digest of a key that holds value, or that is absent if exists is false.
func ComputeStateDigest(value []byte, exists bool) StateDigest {
	if !exists {
		return StateDigest{}
	}
	return sha256.Sum256(value)
}

// BeginStateTransaction starts a transaction whose leases outlast a dead node by at most leaseDuration.
func (s *TenantStore) BeginStateTransaction(leaseDuration time.Duration) *StateTransaction {
	return &StateTransaction{store: s, leaseDuration: leaseDuration, keys: map[string]*accessedKey{}}
}

// AddKey registers a record, which must precede Read and MarkObserved, and any write to it.
func (t *StateTransaction) AddKey(recordKey string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.keys[recordKey] == nil {
		t.keys[recordKey] = new(accessedKey)
		t.unleasedKeys = append(t.unleasedKeys, recordKey)
	}
}

// IsRead reports whether the transaction has read the record from the store.
func (t *StateTransaction) IsRead(recordKey string) bool {
	key := t.keys[recordKey]
	return key != nil && key.isRead
}

// IsObserved reports whether MarkObserved was called for the record.
func (t *StateTransaction) IsObserved(recordKey string) bool {
	key := t.keys[recordKey]
	return key != nil && key.isObserved
}

// MarkObserved records that the processor knows the record's current value.
func (t *StateTransaction) MarkObserved(recordKey string) { t.keys[recordKey].isObserved = true }

// Read returns the stored record and its digest, or ErrStateConflict if it was modified since the previous Read.
func (t *StateTransaction) Read(ctx context.Context, recordKey string) (Record, StateDigest, error) {
	stored, err := t.store.GetRecord(ctx, recordKey)
	if err != nil {
		return Record{}, StateDigest{}, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	key := t.keys[recordKey]
	switch {
	case !key.isRead:
		key.isRead, key.version, key.digest = true, stored.Version, ComputeStateDigest(stored.Value, stored.Version != 0)
	case key.version == stored.Version:
	case key.isLeased && stored.Version == 0:
		// No other transaction can delete a leased key, so its TTL has expired. If the lease was lost, version fails the commit.
		key.digest = StateDigest{}
	default:
		return Record{}, StateDigest{}, &stateConflictError{recordKey: recordKey}
	}
	return stored, key.digest, nil
}

// ValidateReads returns ErrStateConflict unless all values that were read existed at one instant.
// It is for a transaction that has nothing to commit.
func (t *StateTransaction) ValidateReads(ctx context.Context) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	// A single read is consistent by itself.
	if len(t.keys) < 2 {
		return nil
	}
	if _, err := t.readOwnedLeases(ctx); err != nil {
		return err
	}
	var guards Batch
	t.expectVersions(&guards, t.unleasedKeys)
	expected := guards.commit.VersionGuards
	if len(expected) == 0 {
		return nil
	}
	if len(expected) > maxValidationKeyCount {
		guards.MarkDraining()
		return t.store.Commit(ctx, &guards)
	}
	recordKeys := make([]string, len(expected))
	for i := range expected {
		recordKeys[i] = expected[i].Key
	}
	current, err := t.store.GetRecords(ctx, recordKeys...)
	for i := range current {
		if current[i].Version != expected[i].Version {
			return &stateConflictError{recordKey: recordKeys[i]}
		}
	}
	return err
}

// GetObservedDigests returns, for each observed record, the digest that it has once effects is committed.
func (t *StateTransaction) GetObservedDigests(effects *Batch) map[string]StateDigest {
	digests := map[string]StateDigest{}
	for recordKey, key := range t.keys {
		change, isWritten := effects.GetStateChange(recordKey)
		switch {
		case !key.isObserved:
		case isWritten:
			digests[recordKey] = ComputeStateDigest(change.Value, !change.Deleted)
		case key.isRead:
			digests[recordKey] = key.digest
		}
	}
	return digests
}

// AddGuards makes batch, which must have all its state changes already, fail with ErrStateConflict if a key that was read
// has been modified, or if another transaction leases a key that it writes. Its commit releases the leases.
func (t *StateTransaction) AddGuards(batch *Batch) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owner != "" {
		// Each renewal changes the leases' versions, so their guards are built at commit time.
		batch.transaction = t
		return
	}
	t.expectUnchanged(batch, t.unleasedKeys)
}

// expectVersions requires t.mu.
func (t *StateTransaction) expectVersions(batch *Batch, recordKeys []string) {
	for _, recordKey := range recordKeys {
		if key := t.keys[recordKey]; key.isRead {
			batch.ExpectVersion(recordKey, key.version)
		}
	}
}

// expectUnchanged guards records that the transaction does not lease. It requires t.mu.
func (t *StateTransaction) expectUnchanged(batch *Batch, recordKeys []string) {
	t.expectVersions(batch, recordKeys)
	for _, recordKey := range recordKeys {
		if _, isWritten := batch.stateChanges[recordKey]; isWritten {
			batch.ExpectVersion(formatLeaseKey(recordKey), 0)
		}
	}
}

// commit applies batch and releases the leases atomically. A key whose lease is intact needs no version guard,
// so the expiry of its TTL is not a conflict.
func (t *StateTransaction) commit(ctx context.Context, batch *Batch) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	leases, err := t.readOwnedLeases(ctx)
	if err != nil {
		return err
	}
	var guarded Batch
	guarded.Append(batch)
	guarded.transaction = nil
	t.expectUnchanged(&guarded, t.unleasedKeys)
	guarded.releaseStateLeases(leases)
	if err := t.store.Commit(ctx, &guarded); err != nil {
		return err
	}
	t.clearOwnership()
	return nil
}

// Close releases the leases that a commit has not.
func (t *StateTransaction) Close() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.releaseAll()
}

// stateConflictError is an ErrStateConflict that names its key.
type stateConflictError struct {
	recordKey string
	// isLeased is true if another transaction leases the record, and false if one has modified it.
	isLeased bool
}

// isStateGuard reports whether a version guard on key belongs to a StateTransaction.
func isStateGuard(key string) bool {
	return strings.HasPrefix(strings.TrimPrefix(key, leasePrefix), statePrefix)
}

// newStateConflictError returns the error for a failed guard on a state record or its lease.
func newStateConflictError(guardKey string) error {
	recordKey, isLeased := strings.CutPrefix(guardKey, leasePrefix)
	return &stateConflictError{recordKey, isLeased}
}

func (c *stateConflictError) Error() string {
	cause := "it was modified after this message read it"
	if c.isLeased {
		cause = "another message has leased it"
	}
	return fmt.Sprintf("conflict on %s: %s; try again", DescribeStateKey(c.recordKey), cause)
}

func (*stateConflictError) Unwrap() error { return ErrStateConflict }

// DescribeStateKey names a state record in an error message.
func DescribeStateKey(recordKey string) string {
	channel, key, _ := strings.Cut(strings.TrimPrefix(recordKey, statePrefix), "/")
	return fmt.Sprintf("the state key %q of the channel %q", key, channel)
}
