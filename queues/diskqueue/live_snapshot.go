package diskqueue

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/queues"
)

var _ queues.SnapshotReader = (*Store)(nil)

// ReadSnapshot implements queues.SnapshotReader with one read transaction. Until read returns,
// freed pages are not reused, and a commit that takes the file past a multiple of 1 GiB waits.
func (s *Store) ReadSnapshot(ctx context.Context, read func(queues.Store) error) error {
	if err := s.checkUsable(ctx); err != nil {
		return err
	}
	var readErr error
	err := s.runRead(func(tx *readTx) {
		readErr = read(liveSnapshot{new(Snapshot), tx})
	})
	return cmp.Or(err, readErr)
}

// liveSnapshot is a queues.Store over one read transaction.
type liveSnapshot struct {
	// Store is an empty Snapshot, for the methods that read nothing.
	queues.Store
	tx *readTx
}

// readTenant calls read with the id of tenant, and returns the transaction's error.
func (v liveSnapshot) readTenant(ctx context.Context, tenant string, read func(tx *readTx, tenant uint64)) error {
	if err := v.tx.store.checkUsable(ctx); err != nil {
		return err
	}
	v.tx.store.hasMappedPages.Store(true)
	tenantID, _ := v.tx.readTenantStats(tenant)
	read(v.tx, tenantID)
	return v.tx.err
}

func (v liveSnapshot) Browse(ctx context.Context, tenant string, browse queues.BrowseRequest) (queues.Page, error) {
	return browseQueue(ctx, v.readTenant, tenant, browse)
}

func (v liveSnapshot) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	return getRecords(ctx, v.readTenant, tenant, keys)
}

func (v liveSnapshot) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	return scanRecords(ctx, v.readTenant, tenant, scan)
}

// Measure fills in only each queue's Entries.
func (v liveSnapshot) Measure(ctx context.Context, tenant string, selected ...queues.Queue) (usage queues.Usage, err error) {
	err = v.readTenant(ctx, tenant, func(tx *readTx, tenantID uint64) {
		if len(selected) == 0 {
			selected = tx.listQueues(tenantID)
		}
		for _, queue := range selected {
			usage.Queues = append(usage.Queues, queues.QueueUsage{Queue: queue, Entries: tx.readQueueStats(tenantID, queue).entryCount})
		}
	})
	return usage, err
}

// Find is not supported, since leases are not part of a transaction.
func (liveSnapshot) Find(context.Context, string, queues.ID) (queues.Entry, error) {
	return queues.Entry{}, errors.ErrUnsupported
}

func (liveSnapshot) Close() error { return nil }

// tenantReader calls read in a read transaction, with the id of tenant.
type tenantReader func(ctx context.Context, tenant string, read func(tx *readTx, tenant uint64)) error
