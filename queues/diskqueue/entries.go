package diskqueue

import (
	"github.com/sluice/sluice/queues"
)

func (tx *writeTx) loadRow(t *tenantState, id queues.ID) (row, bool) { return tx.findRow(t.id, id) }

func (tx *writeTx) saveRow(t *tenantState, r *row) {
	r.checksum = tx.replace(entriesBucket, entryKey(t.id, r.id), r.appendTo(tx.getScratch()), r.contentLength(), r.checksum)
}

// modifyQueueOf returns the queue that holds r, marked dirty.
func (tx *writeTx) modifyQueueOf(t *tenantState, r *row) *queueState {
	q := t.queues[r.kind][string(r.queue)]
	if q == nil {
		q = tx.loadQueue(t, queues.Queue{Kind: r.kind, Name: string(r.queue)})
	}
	return tx.markDirty(q)
}

// advanceMaxID reports whether id is above every entry id of t, and if so makes it the new maximum.
// Ids mostly increase, so this proves that a new id is absent without a lookup for each.
func (tx *writeTx) advanceMaxID(t *tenantState, id queues.ID) bool {
	if !t.hasMaxID {
		t.hasMaxID = true
		for lastKey := range tx.scanReverse(entriesBucket, numberKey(t.id), numberKey(t.id+1)) {
			t.maxID = decodeID(lastKey[8:])
			break
		}
	}
	if id.Compare(t.maxID) <= 0 {
		return false
	}
	t.maxID = id
	return true
}

// putEntry stores item in place of the entry with its id. If there is none, it stores item only if isNew is true.
func (tx *writeTx) putEntry(t *tenantState, item *queues.Item, isNew bool) {
	var replaced row
	if !isNew || !tx.advanceMaxID(t, item.ID) {
		var found bool
		if replaced, found = tx.loadRow(t, item.ID); found {
			tx.unlinkEntry(t, &replaced)
		} else if !isNew {
			return
		}
	}
	q := tx.markDirty(tx.loadQueue(t, item.Queue))
	r := row{
		id: item.ID, kind: q.Kind, priority: item.Priority, added: tx.now, notBefore: toMillis(item.NotBefore),
		attachedBytes: max(item.AttachedBytes, 0), queue: []byte(q.Name), key: []byte(item.Key), metadata: item.Metadata,
		body: tx.storeBody(&q.blob, item.Body), tags: replaced.tags, checksum: replaced.checksum,
	}
	if item.Tags != nil {
		visitTags(t.id, &r, tx.deleteTag)
		r.tags = encodeTags(item.Tags)
		visitTags(t.id, &r, tx.addTag)
	}
	blocked := false
	if item.Key != "" {
		if q.Kind == queues.Work {
			_, blocked = tx.findOldestWithKey(q.id, item.Key)
		}
		r.keySequence = tx.nextSequence()
		tx.insert(keyIndexBucket, keyIndexKey(q.id, item.Key, r.keySequence), item.ID[:], 0)
	}
	q.entryCount++
	q.bytes += r.accountedBytes()
	t.bytes += int64(r.body.size)
	tx.enqueue(q, &r, blocked)
}

// enqueue assigns r a band and a position, adds it to the order index, and saves it.
func (tx *writeTx) enqueue(q *queueState, r *row, blocked bool) {
	r.band, r.position = 0, position{sequence: tx.nextSequence()}
	if blocked {
		r.band, r.position.sequence = blockedBand, r.keySequence
	} else if q.Kind == queues.Work {
		r.band, r.position.readyAt = queues.MaxPriority-r.priority, max(r.notBefore, tx.now)
		if r.position.readyAt > q.countedAt {
			q.delayedCount++
			if q.delayedCount == 1 || r.position.readyAt < q.nextDue {
				q.nextDue = r.position.readyAt
			}
		}
		tx.leases.rewindScanStart(q.key(), r.band, r.position)
	}
	tx.insert(orderBucket, orderKey(q.id, r.band, r.position), appendUvarints(append(tx.getScratch(), r.id[:]...), r.body.size), 0)
	tx.saveRow(q.tenant, r)
	tx.addWakeup(q)
}

func (tx *writeTx) dequeue(q *queueState, band uint8, at position) {
	tx.delete(orderBucket, orderKey(q.id, band, at))
	if at.readyAt > q.countedAt {
		q.delayedCount--
	}
}

// unlinkEntry removes r from its queue's indexes and counters. The caller replaces or deletes the row.
func (tx *writeTx) unlinkEntry(t *tenantState, r *row) {
	q := tx.modifyQueueOf(t, r)
	tx.dequeue(q, r.band, r.position)
	tx.releasePayload(r.body)
	q.entryCount--
	q.bytes -= r.accountedBytes()
	t.bytes -= int64(r.body.size)
	if q.Kind == queues.Work {
		tx.endLease(t, r.id)
	}
	if len(r.key) > 0 {
		key := keyIndexKey(q.id, string(r.key), r.keySequence)
		tx.delete(keyIndexBucket, key)
		if r.band != blockedBand {
			tx.unblockNext(q, key)
		}
	}
}

// unblockNext makes the oldest entry claimable that has the same ordering key as deletedKey, a key of keyIndexBucket.
func (tx *writeTx) unblockNext(q *queueState, deletedKey []byte) {
	if q.Kind != queues.Work {
		return
	}
	for _, value := range tx.scanPrefix(keyIndexBucket, deletedKey[:len(deletedKey)-8]) {
		if r, found := tx.requireRow(q.tenant.id, decodeID(value)); found && r.band == blockedBand {
			tx.dequeue(q, r.band, r.position)
			tx.enqueue(q, &r, false)
		}
		return
	}
}

func (tx *writeTx) removeEntry(t *tenantState, r *row) {
	tx.unlinkEntry(t, r)
	tx.delete(entriesBucket, entryKey(t.id, r.id))
	visitTags(t.id, r, tx.deleteTag)
	if r.attachedBytes > 0 {
		tx.clearRecords(t, r.id.AttachmentPrefix())
	}
}

func (tx *writeTx) updateMetadata(t *tenantState, update queues.MetadataUpdate) {
	r, ok := tx.loadRow(t, update.ID)
	if !ok || r.kind != queues.Work {
		return
	}
	if addedBytes := update.AttachedBytes - r.attachedBytes; addedBytes > 0 {
		tx.modifyQueueOf(t, &r).bytes += addedBytes
		r.attachedBytes += addedBytes
	}
	r.metadata = update.Metadata
	tx.saveRow(t, &r)
}

func (tx *writeTx) reschedule(t *tenantState, r *row, notBefore int64) {
	q := tx.modifyQueueOf(t, r)
	tx.endLease(t, r.id)
	tx.dequeue(q, r.band, r.position)
	r.notBefore, r.maybeLeased = notBefore, 0
	tx.enqueue(q, r, r.band == blockedBand)
}

func (tx *writeTx) trimList(t *tenantState, trim queues.Trim) {
	q := tx.loadQueue(t, trim.Queue)
	if q.Kind != queues.List {
		return
	}
	addedBefore := toMillis(trim.AddedBefore)
	var from position
	var oldest []orderEntry
	// Removal invalidates a scan, so this reads in batches. They start small, since most calls remove little.
	for remaining, batchSize := queues.MaxTrimEntries, 1; remaining > 0; batchSize = min(4*batchSize, 128, remaining) {
		oldest = oldest[:0]
		for entry := range tx.scanBand(q.id, 0, from) {
			oldest = append(oldest, entry)
			if len(oldest) == batchSize {
				break
			}
		}
		for _, entry := range oldest {
			from = entry.position
			r, found := tx.requireRow(t.id, entry.id)
			isOverLimit := (trim.MaxEntries > 0 && q.entryCount > trim.MaxEntries) || (trim.MaxBytes > 0 && q.bytes > trim.MaxBytes)
			if !found || (!isOverLimit && r.added >= addedBefore) {
				return
			}
			tx.removeEntry(t, &r)
		}
		if len(oldest) < batchSize {
			return
		}
		remaining -= batchSize
	}
}

// findEntryLease returns the lease on an entry, or nil if it has none or this transaction has ended it.
func (tx *writeTx) findEntryLease(t *tenantState, id queues.ID) *entryLease {
	if leased := tx.leases.byEntry[entryRef{t.id, id}]; leased != nil && leased.endedByWrite != tx.number {
		return leased
	}
	return nil
}

func (tx *writeTx) endLease(t *tenantState, id queues.ID) {
	if leased := tx.findEntryLease(t, id); leased != nil {
		leased.endedByWrite = tx.number
		tx.endedLeases = append(tx.endedLeases, leased)
		if leased.isPersisted || len(tx.persistedLeases) > 0 {
			tx.delete(leasesBucket, entryKey(t.id, id))
		}
	}
}

func (tx *writeTx) renewLease(t *tenantState, renewal queues.Renewal) {
	l := tx.leases.byToken[leaseRef{t.id, renewal.Token}]
	if l == nil {
		return
	}
	tx.renewedExpiries[l] = tx.now + renewal.LeaseDuration.Milliseconds()
	value := append(appendUvarints(nil, uint64(tx.renewedExpiries[l])), l.token...)
	for _, group := range l.groups {
		for _, leased := range group.entries {
			if leased.group != nil && leased.endedByWrite != tx.number {
				tx.put(leasesBucket, entryKey(t.id, leased.id), value)
				tx.persistedLeases = append(tx.persistedLeases, leased)
			}
		}
	}
}
