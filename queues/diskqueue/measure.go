package diskqueue

import (
	"context"

	"github.com/sluice/sluice/queues"
)

// maxRecount is how many newly due entries Measure counts before it stores the updated delayedCount. Otherwise
// every call would scan them again in a queue that has no commits.
const maxRecount = 1024

// Measure implements queues.Store.
func (s *Store) Measure(ctx context.Context, tenant string, selected ...queues.Queue) (queues.Usage, error) {
	var usage queues.Usage
	var stale []queues.Queue
	err := s.readTenant(ctx, tenant, func(tx *readTx, tenantID uint64) {
		_, usage.Bytes = tx.readTenantStats(tenant)
		if len(selected) == 0 {
			selected = tx.listQueues(tenantID)
		}
		for _, queue := range selected {
			stats := tx.readQueueStats(tenantID, queue)
			if tx.updateDelayedCount(&stats) > maxRecount {
				stale = append(stale, queue)
			}
			usage.Queues = append(usage.Queues, s.measureQueue(tx, tenantID, queue, stats))
		}
	})
	if len(stale) > 0 {
		// The result is valid even if this fails, and Health reports the failure.
		_ = s.update(func(tx *writeTx) {
			for _, queue := range stale {
				tx.markDirty(tx.loadQueue(tx.loadTenant(tenant), queue))
			}
		})
	}
	return usage, err
}

// measureQueue completes the stored counters in stats with the number of leased entries and the time of the oldest entry.
// In a work queue, that is the time at which the oldest due, unleased entry became ready.
func (s *Store) measureQueue(tx *readTx, tenant uint64, queue queues.Queue, stats queueStats) queues.QueueUsage {
	usage := queues.QueueUsage{Queue: queue, Entries: stats.entryCount, Delayed: stats.delayedCount, Bytes: stats.bytes}
	if stats.entryCount == 0 {
		return usage
	}
	if queue.Kind == queues.List {
		for first := range tx.scanBand(stats.id, 0, position{}) {
			if r, found := tx.requireRow(tenant, first.id); found {
				usage.Oldest = fromMillis(r.added)
			}
			break
		}
		return usage
	}
	s.leases.mu.RLock()
	defer s.leases.mu.RUnlock()
	name := queueRef{tenant, queue.Name}
	if q := s.leases.byQueue[name]; q != nil {
		for _, group := range q.groups {
			if group.lease.expires > tx.now {
				usage.Leased = min(usage.Leased+group.entryCount, stats.entryCount)
			}
		}
	}
	oldest := tx.now + 1
	for band := range tx.scanUsedBands(stats.id) {
		if first, ok := s.leases.findFirstUnleased(tx, name, stats.id, band); ok && first.position.readyAt < oldest {
			oldest = first.position.readyAt
			usage.Oldest = fromMillis(oldest)
		}
	}
	return usage
}
