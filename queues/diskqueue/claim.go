package diskqueue

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
)

// maxPreallocatedEntries bounds the capacity that a claim reserves, since blocked entries inflate its estimate.
const maxPreallocatedEntries = 64

// claimSelection chooses and leases the entries of one claim. It requires Store.writeLock and leaseTable.mu.
type claimSelection struct {
	*readTx
	leases         *leaseTable
	lease          *lease
	remainingBytes int // body bytes that may still be taken
	// expectedCount estimates how many entries of the current request's queue are ready.
	expectedCount int

	// If either of these is not empty, persistClaim must run before the claim returns.
	// queuesOverBound have more leased entries than their stored leaseBound.
	queuesOverBound []string
	// reclaimedPersistedIDs were taken from expired leases that are stored in leasesBucket.
	reclaimedPersistedIDs []queues.ID
}

// Claim implements queues.Store.
func (s *Store) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	if err := s.checkUsable(ctx); err != nil {
		return queues.ClaimResponse{}, err
	}
	claimed, selection, err := s.leaseEntries(tenant, claim)
	if err != nil {
		return queues.ClaimResponse{}, err
	}
	if len(selection.queuesOverBound)+len(selection.reclaimedPersistedIDs) > 0 {
		// A full disk must not stop claims, since draining requires them. Health reports the failure.
		_ = s.update(func(tx *writeTx) { tx.persistClaim(tx.loadTenant(tenant), selection) })
	}
	return claimed, nil
}

// leaseEntries selects entries under writeLock, and copies them after releasing it, since copying is most of the work.
func (s *Store) leaseEntries(tenant string, claim queues.Claim) (claimed queues.ClaimResponse, selection *claimSelection, err error) {
	claimed.Results = make([]queues.ClaimResult, len(claim.Requests))
	s.writeLock.Lock()
	isLocked := true
	defer func() {
		if isLocked {
			s.writeLock.Unlock()
		}
	}()
	s.hasMappedPages.Store(true)
	err = s.runRead(func(tx *readTx) {
		selection = s.selectEntries(tx, tenant, claim, claimed.Results)
		isLocked = false
		s.writeLock.Unlock()
		for _, result := range claimed.Results {
			for i, picked := range result.Entries {
				r, _ := tx.requireRow(selection.lease.tenantID, picked.ID)
				result.Entries[i], claimed.Token = tx.copyEntry(&r), selection.lease.token
				result.Entries[i].Reclaimed = picked.Reclaimed || r.maybeLeased == 1
			}
		}
	})
	return claimed, selection, err
}

// selectEntries leases entries, and sets only their ID and Reclaimed in results.
func (s *Store) selectEntries(tx *readTx, tenant string, claim queues.Claim, results []queues.ClaimResult) *claimSelection {
	s.leases.mu.Lock()
	defer s.leases.mu.Unlock()
	tenantID, _ := tx.readTenantStats(tenant)
	selection := &claimSelection{readTx: tx, leases: &s.leases, remainingBytes: math.MaxInt, lease: &lease{
		leaseRef: leaseRef{tenantID, s.leases.newToken()}, expires: tx.now + claim.LeaseDuration.Milliseconds(),
	}}
	if claim.MaxBytes > 0 {
		selection.remainingBytes = claim.MaxBytes
	}
	for i, request := range claim.Requests {
		results[i] = selection.serveRequest(request)
	}
	return selection
}

// serveRequest leases the entries of request.Queue whose lease has expired and then, unless request.ExpiredOnly is set,
// the due entries in priority order. The result also says how long the caller may wait before it polls again.
func (c *claimSelection) serveRequest(request queues.ClaimRequest) queues.ClaimResult {
	name := queueRef{c.lease.tenantID, request.Queue}
	stats := c.readQueueStats(name.tenantID, queues.Queue{Name: request.Queue})
	if stats.entryCount == 0 {
		return queues.ClaimResult{NextPollDelay: queues.NeverPoll}
	}
	c.expectedCount = int(min(max(stats.entryCount-stats.delayedCount-c.leases.countLeased(name), 1), maxPreallocatedEntries))
	var result queues.ClaimResult
	nextPollAt := c.leaseExpired(name, request, &result)
	if !request.ExpiredOnly {
		for band := uint8(0); band < priorityBandCount && nextPollAt > c.now; band++ {
			nextPollAt = min(nextPollAt, c.leaseDue(name, stats.id, band, request, &result))
		}
	}
	if len(result.Entries) > 0 {
		nextPollAt = min(nextPollAt, c.lease.expires)
		if c.leases.countLeased(name) > stats.leaseBound {
			c.queuesOverBound = append(c.queuesOverBound, request.Queue)
		}
	}
	result.NextPollDelay = queues.NeverPoll
	if nextPollAt != math.MaxInt64 {
		result.NextPollDelay = time.Duration(min(max(nextPollAt-c.now, 0), queues.NeverPoll.Milliseconds())) * time.Millisecond
	}
	return result
}

// leaseExpired takes over entries from expired leases. It returns the next lease expiry, or now if it left some.
func (c *claimSelection) leaseExpired(name queueRef, request queues.ClaimRequest, result *queues.ClaimResult) (nextPollAt int64) {
	nextPollAt = math.MaxInt64
	q := c.leases.byQueue[name]
	if q == nil {
		return nextPollAt
	}
	for _, group := range slices.Clone(q.groups) {
		if group.lease.expires > c.now || group.lease == c.lease {
			nextPollAt = min(nextPollAt, group.lease.expires)
			continue
		}
		for _, leased := range group.entries {
			if leased.group == nil {
				continue
			}
			if !c.tryLease(request, result, leased.id, leased.bodySize) {
				return c.now
			}
			result.Entries[len(result.Entries)-1].Reclaimed = true
			if leased.isPersisted {
				c.reclaimedPersistedIDs = append(c.reclaimedPersistedIDs, leased.id)
			}
		}
	}
	return nextPollAt
}

// leaseDue leases the due entries of one band. It returns the ready time of the first entry that it left.
func (c *claimSelection) leaseDue(name queueRef, queueID uint64, band uint8, request queues.ClaimRequest, result *queues.ClaimResult) (nextPollAt int64) {
	nextPollAt = math.MaxInt64
	scanStart := c.leases.getScanStart(name, band)
	for candidate := range c.scanBand(queueID, band, scanStart) {
		leased := c.leases.byEntry[entryRef{name.tenantID, candidate.id}] != nil
		if !leased && (candidate.position.readyAt > c.now || !c.tryLease(request, result, candidate.id, candidate.bodySize)) {
			nextPollAt = candidate.position.readyAt
			break
		}
		scanStart = position{candidate.position.readyAt, candidate.position.sequence + 1}
	}
	if q := c.leases.byQueue[name]; q != nil {
		q.scanStarts[band] = scanStart
	}
	return nextPollAt
}

// tryLease adds the entry to result, or returns false if the request's count or the claim's byte limit is reached.
func (c *claimSelection) tryLease(request queues.ClaimRequest, result *queues.ClaimResult, id queues.ID, size int) bool {
	if len(result.Entries) >= request.MaxEntries || c.remainingBytes <= 0 {
		return false
	}
	if result.Entries == nil {
		result.Entries = make([]queues.Entry, 0, min(request.MaxEntries, c.expectedCount))
	}
	c.remainingBytes -= size
	c.leases.grant(c.lease, request.Queue, id, size)
	result.Entries = append(result.Entries, queues.Entry{ID: id})
	return true
}

// persistClaim stores what recovery needs to know about selection.
func (tx *writeTx) persistClaim(t *tenantState, selection *claimSelection) {
	for _, name := range selection.queuesOverBound {
		// A commit may have raised the bound since.
		if q := tx.loadQueue(t, queues.Queue{Name: name}); tx.leases.countLeased(q.key()) > q.leaseBound {
			tx.markDirty(q)
		}
	}
	// Otherwise a restart would restore the expired leases on these entries.
	for _, id := range selection.reclaimedPersistedIDs {
		if leased := tx.findEntryLease(t, id); leased != nil && leased.group.lease == selection.lease {
			tx.delete(leasesBucket, entryKey(t.id, id))
		}
	}
}
