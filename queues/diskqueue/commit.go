package diskqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/groupcommit"
	"github.com/sluice/sluice/queues"
)

var batchLimits = groupcommit.Limits{Count: 1024, Size: 8 << 20}

type commitRequest struct {
	tenant string
	commit *queues.Commit
	size   int
}

// Commit implements queues.Store. Once the commit is queued, canceling ctx has no effect, so the caller always learns the result.
func (s *Store) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	size, err := validateCommit(tenant, commit)
	if err != nil {
		return err
	}
	if err := s.checkUsable(ctx); err != nil {
		return err
	}
	result, err := s.commits.Submit(context.Background(), commitRequest{tenant, commit, size}, size)
	return cmp.Or(err, result)
}

// flushCommits applies batch in one transaction, and sets results[i] to the result of batch[i]. The caller holds writeLock.
func (s *Store) flushCommits(batch []commitRequest, results []error) {
	s.batchCount++
	err := s.runWrite(func(tx *writeTx) { s.applyBatch(tx, batch, results, false) })
	// The first failure released the reserve. A second means that the free pages are too fragmented for large values.
	for _, deletionsOnly := range [...]bool{false, true} {
		if errors.Is(err, queues.ErrFull) {
			err = s.runWrite(func(tx *writeTx) { s.applyBatch(tx, batch, results, deletionsOnly) })
		}
	}
	if err != nil {
		// This replaces conflicts too, since they may depend on writes that were rolled back.
		for i := range batch {
			results[i] = err
		}
	}
}

// applyBatch applies each request for which there is space and whose guards hold.
// If deletionsOnly is true, it rejects every request that adds bytes.
func (s *Store) applyBatch(tx *writeTx, batch []commitRequest, results []error, deletionsOnly bool) {
	s.preallocateSpace(tx.boltTx.Size())
	budget := s.getSpaceBudget(tx.boltTx.Size())
	if deletionsOnly {
		budget.diskBytes = 0
	}
	if budget.diskBytes > reserveBytes {
		tx.spillTags()
	}
	for i := range batch {
		r := &batch[i]
		t := tx.loadTenant(r.tenant)
		results[i] = s.admit(tx, t, r, &budget)
		if results[i] != nil {
			continue
		}
		results[i] = tx.checkGuards(t, r.commit)
		if results[i] == nil {
			tx.applyWrites(t, r.commit)
		}
	}
}

// validateCommit rejects a commit that would fail its whole batch, and returns the number of bytes that c adds.
func validateCommit(tenant string, c *queues.Commit) (size int, err error) {
	maxNameLength, kind, priority := len(tenant), queues.Work, uint8(0)
	checkQueue := func(q queues.Queue) { maxNameLength, kind = max(maxNameLength, len(q.Name)), max(kind, q.Kind) }
	for _, items := range [...][]queues.Item{c.Puts, c.Moves} {
		for i := range items {
			checkQueue(items[i].Queue)
			priority = max(priority, items[i].Priority)
			size += len(items[i].Body) + len(items[i].Metadata) + len(items[i].Key)
		}
	}
	for _, set := range c.Sets {
		maxNameLength = max(maxNameLength, len(set.Key))
		size += len(set.Key) + len(set.Value)
	}
	for _, guard := range c.EmptyGuards {
		checkQueue(guard.Queue)
	}
	for _, trim := range c.Trims {
		checkQueue(trim.Queue)
	}
	for _, guard := range c.DepthGuards {
		for _, q := range guard.Queues {
			checkQueue(q)
		}
	}
	switch {
	case maxNameLength > maxNameBytes:
		return 0, fmt.Errorf("a name or key of %d bytes is too long: the limit is %d", maxNameLength, maxNameBytes)
	case kind > queues.List:
		return 0, fmt.Errorf("%d is not a kind of queue: use Work or List", kind)
	case priority > queues.MaxPriority:
		return 0, fmt.Errorf("priority %d is too high: the limit is %d", priority, queues.MaxPriority)
	}
	return size, nil
}

// checkGuards returns a *queues.ConflictError for the first guard of c that fails.
func (tx *writeTx) checkGuards(t *tenantState, c *queues.Commit) error {
	for i, guard := range c.LeaseGuards {
		if leased := tx.findEntryLease(t, guard.ID); leased == nil || leased.group.lease.token != guard.Token {
			return &queues.ConflictError{Guard: queues.GuardLease, Index: i}
		}
	}
	for i, guard := range c.PresenceGuards {
		if r, ok := tx.loadRow(t, guard.ID); !ok || r.kind != guard.Queue.Kind || string(r.queue) != guard.Queue.Name {
			return &queues.ConflictError{Guard: queues.GuardPresence, Index: i}
		}
	}
	for i, version := range c.VersionGuards {
		if tx.getRecordVersion(t.id, version.Key) != version.Version {
			return &queues.ConflictError{Guard: queues.GuardVersion, Index: i}
		}
	}
	for i, guard := range c.EmptyGuards {
		q := tx.loadQueue(t, guard.Queue)
		hasEntries := q.entryCount > 0
		if hasEntries && guard.Key != "" {
			_, hasEntries = tx.findOldestWithKey(q.id, guard.Key)
		}
		if hasEntries {
			return &queues.ConflictError{Guard: queues.GuardEmpty, Index: i}
		}
	}
	for i, guard := range c.DepthGuards {
		var entries int64
		for _, queue := range guard.Queues {
			entries += tx.loadQueue(t, queue).entryCount
		}
		if entries > guard.MaxEntries {
			return &queues.ConflictError{Guard: queues.GuardDepth, Index: i}
		}
	}
	if c.MaxBytes > 0 && t.bytes >= c.MaxBytes {
		return &queues.ConflictError{Guard: queues.GuardBytes}
	}
	return nil
}

// applyWrites applies the writes of c to the tenant t. The caller must have checked c's guards.
func (tx *writeTx) applyWrites(t *tenantState, c *queues.Commit) {
	for _, id := range c.Removes {
		if r, ok := tx.loadRow(t, id); ok {
			tx.removeEntry(t, &r)
		}
	}
	for _, key := range c.Deletes {
		tx.deleteRecord(t, recordKey(t.id, key))
	}
	for _, prefix := range c.Clears {
		tx.clearRecords(t, prefix)
	}
	for i := range c.Sets {
		tx.setRecord(t, &c.Sets[i])
	}
	for _, prefix := range c.Persists {
		tx.persistRecords(t, prefix)
	}
	for i := range c.Puts {
		tx.putEntry(t, &c.Puts[i], true)
	}
	for i := range c.Moves {
		tx.putEntry(t, &c.Moves[i], false)
	}
	for _, update := range c.MetadataUpdates {
		tx.updateMetadata(t, update)
	}
	for _, reschedule := range c.Reschedules {
		if r, ok := tx.loadRow(t, reschedule.ID); ok && r.kind == queues.Work {
			tx.reschedule(t, &r, toMillis(reschedule.NotBefore))
		}
	}
	for _, id := range c.Expedites {
		if r, ok := tx.loadRow(t, id); ok && r.kind == queues.Work && r.notBefore > tx.now && tx.findEntryLease(t, id) == nil {
			tx.reschedule(t, &r, 0)
		}
	}
	for _, renewal := range c.Renewals {
		tx.renewLease(t, renewal)
	}
	for _, trim := range c.Trims {
		tx.trimList(t, trim)
	}
	for _, topic := range c.WakeupTopics {
		tx.wakeups = append(tx.wakeups, queues.Wakeup{Tenant: t.name, Topic: topic})
	}
}
