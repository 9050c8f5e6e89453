package diskqueue

import (
	"slices"
	"strconv"
	"sync"

	"github.com/sluice/sluice/queues"
)

// leaseTable indexes every lease in memory. Writing it requires both Store.writeLock and mu; reading it requires either.
type leaseTable struct {
	mu          sync.RWMutex
	tokenPrefix string
	claimCount  uint64
	byEntry     map[entryRef]*entryLease
	byToken     map[leaseRef]*lease
	byQueue     map[queueRef]*leasedQueue
}

type entryRef struct {
	tenantID uint64
	id       queues.ID
}

type leaseRef struct {
	tenantID uint64
	token    queues.LeaseToken
}

type queueRef struct {
	tenantID uint64
	name     string
}

// lease is the state of one claim.
type lease struct {
	leaseRef
	expires    int64
	groups     []*leaseGroup
	entryCount int
}

// leasedQueue exists while a queue has a leased entry.
type leasedQueue struct {
	queueRef
	// scanStarts has, for each band, a position before which every entry is leased.
	scanStarts [priorityBandCount]position
	groups     []*leaseGroup
	entryCount int64
}

// leaseGroup is the entries that one lease holds in one queue. entryCount excludes released entries.
type leaseGroup struct {
	lease      *lease
	queue      *leasedQueue
	entries    []*entryLease
	entryCount int64
}

// entryLease records that a lease holds one entry.
type entryLease struct {
	id           queues.ID
	bodySize     int
	group        *leaseGroup // nil once released
	isPersisted  bool
	endedByWrite uint64 // the number of the writeTx that ends the lease if it commits
}

func (t *leaseTable) newToken() queues.LeaseToken {
	t.claimCount++
	return queues.LeaseToken(t.tokenPrefix + strconv.FormatUint(t.claimCount, 36))
}

// grant assigns the entry to l, and releases it from any other lease.
func (t *leaseTable) grant(l *lease, queue string, id queues.ID, size int) *entryLease {
	name := queueRef{l.tenantID, queue}
	if n := len(l.groups); n == 0 || l.groups[n-1].queue.queueRef != name {
		q := t.byQueue[name]
		if q == nil {
			q = &leasedQueue{queueRef: name}
			t.byQueue[name] = q
		}
		added := &leaseGroup{lease: l, queue: q}
		l.groups, q.groups = append(l.groups, added), append(q.groups, added)
		t.byToken[l.leaseRef] = l
	}
	group := l.groups[len(l.groups)-1]
	leased := &entryLease{id: id, bodySize: size, group: group}
	group.entries = append(group.entries, leased)
	group.entryCount++
	group.queue.entryCount++
	l.entryCount++
	key := entryRef{l.tenantID, id}
	if old := t.byEntry[key]; old != nil {
		leased.isPersisted = old.isPersisted
		t.release(old)
	}
	t.byEntry[key] = leased
	return leased
}

func (t *leaseTable) release(leased *entryLease) {
	group := leased.group
	leased.group = nil
	delete(t.byEntry, entryRef{group.lease.tenantID, leased.id})
	group.entryCount--
	if group.entryCount == 0 {
		group.queue.groups = slices.DeleteFunc(group.queue.groups, func(other *leaseGroup) bool { return other == group })
	}
	group.queue.entryCount--
	if group.queue.entryCount == 0 {
		delete(t.byQueue, group.queue.queueRef)
	}
	group.lease.entryCount--
	if group.lease.entryCount == 0 {
		delete(t.byToken, group.lease.leaseRef)
	}
}

func (t *leaseTable) countLeased(queue queueRef) int64 {
	if q := t.byQueue[queue]; q != nil {
		return q.entryCount
	}
	return 0
}

// findFirstUnleased returns the first entry of a band that no lease holds.
func (t *leaseTable) findFirstUnleased(tx *readTx, queue queueRef, queueID uint64, band uint8) (orderEntry, bool) {
	for s := range tx.scanBand(queueID, band, t.getScanStart(queue, band)) {
		if t.byEntry[entryRef{queue.tenantID, s.id}] == nil {
			return s, true
		}
	}
	return orderEntry{}, false
}

func (t *leaseTable) getScanStart(queue queueRef, band uint8) position {
	if q := t.byQueue[queue]; q != nil {
		return q.scanStarts[band]
	}
	return position{}
}

// rewindScanStart moves the scan start back to a new entry. That can sort before it if the clock has gone backward.
func (t *leaseTable) rewindScanStart(queue queueRef, band uint8, to position) {
	if q := t.byQueue[queue]; q != nil && to.isBefore(q.scanStarts[band]) {
		t.mu.Lock()
		defer t.mu.Unlock()
		q.scanStarts[band] = to
	}
}
