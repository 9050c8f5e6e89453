package diskqueue

import (
	"context"
	"encoding/base64"

	"github.com/sluice/sluice/queues"
)

// Find implements queues.Store.
func (s *Store) Find(ctx context.Context, tenant string, id queues.ID) (queues.Entry, error) {
	var entry queues.Entry
	var found bool
	err := s.readTenant(ctx, tenant, func(tx *readTx, tenant uint64) {
		var r row
		r, found = tx.findRow(tenant, id)
		if !found {
			return
		}
		e := tx.copyEntry(&r)
		if r.band == blockedBand {
			e.BlockedBy, _ = tx.findOldestWithKey(tx.readQueueStats(tenant, e.Queue).id, e.Key)
		}
		s.leases.mu.RLock()
		defer s.leases.mu.RUnlock()
		leased := s.leases.byEntry[entryRef{tenant, id}]
		e.Leased = e.Queue.Kind == queues.Work && leased != nil && leased.group.lease.expires > tx.now
		entry = e
	})
	if err == nil && !found {
		err = queues.ErrNotFound
	}
	return entry, err
}

// Browse implements queues.Store.
func (s *Store) Browse(ctx context.Context, tenant string, browse queues.BrowseRequest) (queues.Page, error) {
	return browseQueue(ctx, s.readTenant, tenant, browse)
}

func browseQueue(ctx context.Context, readTenant tenantReader, tenant string, browse queues.BrowseRequest) (queues.Page, error) {
	after, err := base64.RawURLEncoding.DecodeString(browse.Cursor)
	// A cursor is the suffix of a key in orderBucket or keyIndexBucket.
	bucket, size := orderBucket, orderKeyLen-8
	if browse.Key != "" {
		bucket, size = keyIndexBucket, 8
	}
	if err != nil || (len(after) != 0 && len(after) != size) {
		return queues.Page{}, queues.ErrBadCursor
	}
	var page queues.Page
	err = readTenant(ctx, tenant, func(tx *readTx, tenant uint64) {
		queueID := tx.readQueueStats(tenant, browse.Queue).id
		prefix := numberKey(queueID)
		if browse.Key != "" {
			prefix = keyIndexPrefix(queueID, browse.Key)
		}
		keys := tx.scan(bucket, prefix, nextKey(append(prefix, after...)))
		if browse.Reverse && len(after) == 0 {
			keys = tx.scanReverse(bucket, prefix, numberKey(queueID+1))
		} else if browse.Reverse {
			keys = tx.scanReverse(bucket, prefix, append(prefix, after...))
		}
		bodyBytes := 0
		for key, value := range keys {
			if len(page.Entries) >= max(browse.Limit, 1) || bodyBytes >= queues.MaxPageBytes {
				page.Next = base64.RawURLEncoding.EncodeToString(after)
				return
			}
			after = key[len(prefix):]
			if r, found := tx.requireRow(tenant, decodeID(value)); found {
				page.Entries = append(page.Entries, tx.copyEntry(&r))
				bodyBytes += int(r.body.size)
				if browse.Reverse {
					page.Cursors = append(page.Cursors, base64.RawURLEncoding.EncodeToString(after))
				}
			}
		}
	})
	return page, err
}
