package diskqueue

import (
	"encoding/binary"

	"github.com/sluice/sluice/queues"
)

// recoverLeases restores the stored leases and, after an unclean shutdown, marks the entries that may have had others.
func (tx *writeTx) recoverLeases() {
	names := tx.listTenantNames()
	tx.restoreLeases()
	if tx.get(metaBucket, openKey) != nil {
		for tenantID, name := range names {
			for _, queue := range tx.listQueues(tenantID) {
				if queue.Kind == queues.Work {
					tx.markQueueMaybeLeased(tx.loadQueue(tx.loadTenant(name), queue))
				}
			}
		}
	}
	tx.put(metaBucket, openKey, []byte{1})
}

// recordCleanShutdown deletes openKey, and marks the entries whose leases exist only in memory.
func (tx *writeTx) recordCleanShutdown() {
	names := tx.listTenantNames()
	for key, leased := range tx.leases.byEntry {
		if !leased.isPersisted {
			tx.markMaybeLeased(tx.loadTenant(names[key.tenantID]), key.id)
		}
	}
	tx.delete(metaBucket, openKey)
}

func (tx *writeTx) restoreLeases() {
	for key, value := range tx.scanPrefix(leasesBucket, nil) {
		if len(key) < 8 {
			continue
		}
		tenant, id := binary.BigEndian.Uint64(key), decodeID(key[8:])
		d := decoder{rest: value}
		expires := d.readInt()
		r, ok := decodeRow(id, tx.get(entriesBucket, key))
		if !ok || d.failed || r.kind != queues.Work {
			continue
		}
		name := leaseRef{tenant, queues.LeaseToken(d.rest)}
		l := tx.leases.byToken[name]
		if l == nil {
			l = &lease{leaseRef: name, expires: expires}
		}
		tx.leases.grant(l, string(r.queue), id, int(r.body.size)).isPersisted = true
	}
}

// markQueueMaybeLeased marks each entry that may have been leased when the process died.
func (tx *writeTx) markQueueMaybeLeased(q *queueState) {
	var ids []queues.ID
	for band := range tx.scanUsedBands(q.id) {
		remaining := q.leaseBound
		for s := range tx.scanBand(q.id, band, position{}) {
			remaining--
			if remaining < 0 || s.position.readyAt > max(tx.now, q.countedAt) {
				break
			}
			ids = append(ids, s.id)
		}
	}
	for _, id := range ids {
		tx.markMaybeLeased(q.tenant, id)
	}
}

func (tx *writeTx) markMaybeLeased(t *tenantState, id queues.ID) {
	if r, ok := tx.loadRow(t, id); ok && r.maybeLeased == 0 {
		r.maybeLeased = 1
		tx.saveRow(t, &r)
	}
}
