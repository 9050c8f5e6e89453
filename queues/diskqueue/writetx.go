package diskqueue

import (
	"errors"
	"runtime/debug"
	"slices"

	"github.com/sluice/sluice/queues"
)

// maxUnsyncedLeases is how many more entries of a queue can be claimed before a claim must write a new leaseBound.
const maxUnsyncedLeases = 256

// writeTx is one write transaction. It defers its changes to the leaseTable and the tagBuffer until the transaction has committed.
type writeTx struct {
	readTx
	leases      *leaseTable
	number      uint64
	changed     bool
	isPublished bool
	valueBuffer []byte
	logRecord   logRecord
	// isCopied is true for the buckets of overlay that no reader shares.
	isCopied [len(bucketNames)]bool

	tenants       map[string]*tenantState
	blobRefDeltas map[uint64]int64

	endedLeases     []*entryLease
	persistedLeases []*entryLease
	renewedExpiries map[*lease]int64
	tags            tagChanges
	wakeups         []queues.Wakeup
}

// tenantState and queueState cache counters during a writeTx, so that each is stored once.
type tenantState struct {
	name               string
	id                 uint64
	bytes, storedBytes int64
	queues             [2]map[string]*queueState // by kind
	// maxID, once hasMaxID is true, is an upper bound of the tenant's entry ids.
	maxID    queues.ID
	hasMaxID bool
}

type queueState struct {
	queueStats
	queues.Queue
	tenant           *tenantState
	blob             blobBuilder
	dirty, hasWakeup bool
}

func (q *queueState) key() queueRef { return queueRef{q.tenant.id, q.Name} }

// update runs modify in a transaction of its own, and again if a full disk released the reserve.
func (s *Store) update(modify func(*writeTx)) error {
	s.writeLock.Lock()
	defer s.writeLock.Unlock()
	err := s.runWrite(modify)
	if errors.Is(err, queues.ErrFull) {
		err = s.runWrite(modify)
	}
	return err
}

// runWrite runs modify once, in a new transaction. The caller holds writeLock.
func (s *Store) runWrite(modify func(*writeTx)) (err error) {
	if err := s.getDamage(); err != nil {
		return err
	}
	defer s.recoverFault(debug.SetPanicOnFault(true), &err)
	boltTx, published, err := s.beginSyncedRead()
	if err != nil {
		return err
	}
	defer func() { _ = boltTx.Rollback() }() // fails only when repeated
	s.hasMappedPages.Store(true)
	s.writeCount++
	tx := &writeTx{
		store: s, boltTx: boltTx, overlay: new(*published), now: s.nowMillis(), leases: &s.leases, number: s.writeCount, valueBuffer: s.valueBuffer,
		tenants: map[string]*tenantState{}, blobRefDeltas: map[uint64]int64{}, renewedExpiries: map[*lease]int64{},
	}
	if s.log != nil && s.canUseLog() {
		tx.logRecord = s.logBuffer[:logHeaderBytes]
	}
	modify(tx)
	tx.saveCachedState()
	if tx.err != nil {
		return translateError(tx.err)
	}
	if tx.changed {
		err = s.persist(tx)
		s.valueBuffer = tx.valueBuffer
	} else {
		tx.applyLeaseChanges()
	}
	if tx.isPublished || !tx.changed {
		s.tags.applyChanges(&tx.tags)
	}
	if err == nil {
		s.watchers.Broadcast(tx.wakeups...)
	}
	return err
}

// isTxVisible reports whether readers see the transaction with this id.
func (s *Store) isTxVisible(id int) bool {
	tx, err := s.beginRead()
	if err != nil {
		return false
	}
	defer func() { _ = tx.Rollback() }() // fails only when repeated
	return tx.ID() >= id
}

// saveCachedState stores the counters that were cached during the transaction.
func (tx *writeTx) saveCachedState() {
	for _, t := range tx.tenants {
		for _, ofKind := range t.queues {
			for _, q := range ofKind {
				tx.saveQueueStats(q)
			}
		}
		if t.bytes != t.storedBytes {
			tx.saveTenant(t)
		}
	}
	tx.saveBlobRefCounts()
}

func (tx *writeTx) loadState() {
	_, stored := tx.getCursor(metaBucket).Seek(stateKey)
	state, valid := tx.decodeFileState(stored)
	switch {
	case valid:
		tx.overlay.state = state
	case string(tx.getBucket(metaBucket).Get(formatKey)) == "1":
		tx.overlay.state = fileState{format: 1, counter: tx.getBucket(metaBucket).Sequence()}
	default:
		tx.failKey(metaBucket, stateKey)
	}
}

func (tx *writeTx) saveQueueStats(q *queueState) {
	if !q.dirty {
		return
	}
	tx.flushBlob(&q.blob)
	key := queueKey(q.tenant.id, q.Queue)
	if q.entryCount <= 0 {
		tx.delete(metaBucket, key)
		return
	}
	q.leaseBound = tx.leases.countLeased(q.key()) + maxUnsyncedLeases
	tx.put(metaBucket, key, q.encode())
}

// applyLeaseChanges updates the leaseTable once the transaction has committed.
func (tx *writeTx) applyLeaseChanges() {
	tx.leases.mu.Lock()
	defer tx.leases.mu.Unlock()
	for l, expires := range tx.renewedExpiries {
		l.expires = expires
	}
	for _, leased := range tx.persistedLeases {
		leased.isPersisted = true
	}
	for _, leased := range tx.endedLeases {
		tx.leases.release(leased)
	}
}

func (tx *writeTx) nextSequence() uint64 {
	tx.overlay.state.counter++
	return tx.overlay.state.counter
}

// put stores a value with no opaque content under a key that may exist.
func (tx *writeTx) put(bucket int, key, value []byte) {
	tx.replace(bucket, key, value, 0, getChecksum(tx.get(bucket, key)))
}

// replace stores a copy of value, which ends with contentLength bytes of opaque content, and returns its checksum.
// oldChecksum is that of the key's current value, or 0 if it has none. value may be built in getScratch.
func (tx *writeTx) replace(bucket int, key, value []byte, contentLength int, oldChecksum uint32) uint32 {
	stored := tx.sealValue(bucket, key, value, contentLength)
	tx.overlay.state.digest -= uint64(oldChecksum)
	tx.setChange(bucket, key, change{stored: stored})
	return getChecksum(stored[:len(value)])
}

// insert is replace for a key that has no value.
func (tx *writeTx) insert(bucket int, key, value []byte, contentLength int) {
	tx.setChange(bucket, key, change{stored: tx.sealValue(bucket, key, value, contentLength), isNew: true})
}

// sealValue returns a copy of value with its trailer, and adds its checksum to the digest.
func (tx *writeTx) sealValue(bucket int, key, value []byte, contentLength int) []byte {
	stored := tx.retainScratch(tx.appendTrailer(append(tx.getScratch(), value...), bucket, key, contentLength))
	tx.overlay.state.digest += uint64(getChecksum(stored[:len(value)]))
	return stored
}

func (tx *writeTx) delete(bucket int, key []byte) {
	if value, found := tx.seek(bucket, key); found {
		tx.overlay.state.digest -= uint64(getChecksum(value))
		tx.deleteChange(bucket, key)
	}
}

// getScratch returns an empty buffer in which to build a value. The next call reuses it, unless it is retained.
func (tx *writeTx) getScratch() []byte {
	if cap(tx.valueBuffer) < 512 {
		tx.valueBuffer = make([]byte, 0, 8<<10)
	}
	return tx.valueBuffer
}

// retainScratch keeps value from being overwritten, since the overlay refers to it.
func (tx *writeTx) retainScratch(value []byte) []byte {
	tx.valueBuffer = value[len(value):]
	return slices.Clip(value)
}

// loadTenant returns the cached state of a tenant, and assigns an id to a new one.
func (tx *writeTx) loadTenant(name string) *tenantState {
	t := tx.tenants[name]
	if t == nil {
		t = &tenantState{name: name, queues: [2]map[string]*queueState{{}, {}}}
		t.id, t.bytes = tx.readTenantStats(name)
		t.storedBytes = t.bytes
		if t.id == 0 {
			t.id = tx.nextSequence()
			tx.saveTenant(t)
		}
		tx.tenants[name] = t
	}
	return t
}

func (tx *writeTx) saveTenant(t *tenantState) {
	tx.put(metaBucket, tenantKey(t.name), appendUvarints(nil, t.id, uint64(t.bytes)))
}

// listTenantNames maps every tenant's id to its name.
func (tx *readTx) listTenantNames() map[uint64]string {
	names := map[uint64]string{}
	for key, value := range tx.scanPrefix(metaBucket, tenantKey("")) {
		d := decoder{rest: value}
		names[d.readUint()] = string(key[1:])
	}
	return names
}

func (tx *writeTx) loadQueue(t *tenantState, queue queues.Queue) *queueState {
	q := t.queues[queue.Kind][queue.Name]
	if q == nil {
		q = &queueState{queueStats: tx.readQueueStats(t.id, queue), Queue: queue, tenant: t}
		if q.id == 0 {
			q.id = tx.nextSequence()
		}
		t.queues[queue.Kind][queue.Name] = q
	}
	return q
}

// markDirty must be called before any change to q.
func (tx *writeTx) markDirty(q *queueState) *queueState {
	if !q.dirty {
		q.dirty = true
		tx.updateDelayedCount(&q.queueStats)
	}
	return q
}

func (tx *writeTx) addWakeup(q *queueState) {
	if !q.hasWakeup && q.Kind == queues.Work {
		q.hasWakeup = true
		tx.wakeups = append(tx.wakeups, queues.Wakeup{Tenant: q.tenant.name, Queue: q.Name})
	}
}
