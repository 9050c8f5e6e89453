package redisqueue

import (
	"context"
	"slices"
	"strconv"

	"github.com/sluice/sluice/queues"
)

// maxPageEntries keeps one Browse from stalling Redis.
const maxPageEntries = 4096

// Find implements queues.Store.
func (s *Store) Find(ctx context.Context, tenant string, id queues.ID) (queues.Entry, error) {
	result, err := s.call(ctx, findFunction, tenant, id[:])
	if err != nil {
		return queues.Entry{}, err
	}
	if len(result) == 0 {
		return queues.Entry{}, queues.ErrNotFound
	}
	entry := decodeEntries(parseQueueName(result.getString(0)), result[3:])[0]
	entry.Leased = result.getInt(1) == 1
	copy(entry.BlockedBy[:], result.getString(2))
	return entry, nil
}

// Browse implements queues.Store.
func (s *Store) Browse(ctx context.Context, tenant string, browse queues.BrowseRequest) (queues.Page, error) {
	// A cursor is a segment id and a slot in it.
	var cursor uint64
	if browse.Cursor != "" {
		var err error
		cursor, err = strconv.ParseUint(browse.Cursor, 16, 53+8)
		if err != nil {
			return queues.Page{}, queues.ErrBadCursor
		}
	}
	if browse.Reverse {
		return s.browseReverse(ctx, tenant, browse, cursor)
	}
	result, err := s.call(ctx, browseFunction, tenant, encodeQueueName(browse.Queue), keyDigest(browse.Key),
		cursor>>8, cursor&0xff, min(max(browse.Limit, 1), maxPageEntries), queues.MaxPageBytes)
	if err != nil {
		return queues.Page{}, err
	}
	page := queues.Page{Entries: decodeEntries(browse.Queue, result[2:])}
	if record := result.getInt(0); record > 0 {
		page.Next = strconv.FormatInt(record<<8|result.getInt(1), 16)
	}
	return page, nil
}

// browseReverse returns the entries that precede cursor, or the last entries if cursor is 0.
func (s *Store) browseReverse(ctx context.Context, tenant string, browse queues.BrowseRequest, cursor uint64) (page queues.Page, err error) {
	result, err := s.call(ctx, reverseFunction, tenant, encodeQueueName(browse.Queue),
		cursor>>8, cursor&0xff, min(max(browse.Limit, 1), maxPageEntries), queues.MaxPageBytes)
	if err != nil {
		return page, err
	}
	for i := 1; i < len(result); i += 2 {
		segment, start := result.getInt(i), len(page.Entries)
		page.Entries = appendRow(page.Entries, browse.Queue, result.getArray(i+1))
		slices.Reverse(page.Entries[start:])
		for _, entry := range page.Entries[start:] {
			page.Cursors = append(page.Cursors, strconv.FormatInt(segment<<8|int64(entry.ID[slotByte]), 16))
		}
	}
	if result.getInt(0) == 1 {
		page.Next = page.Cursors[len(page.Cursors)-1]
	}
	return page, nil
}

// Measure implements queues.Store.
func (s *Store) Measure(ctx context.Context, tenant string, selected ...queues.Queue) (queues.Usage, error) {
	args := make([]any, len(selected))
	for i, queue := range selected {
		args[i] = encodeQueueName(queue)
	}
	result, err := s.call(ctx, measureFunction, tenant, args...)
	if err != nil {
		return queues.Usage{}, err
	}
	s.sweeps.schedule(tenant, result.getDelay(0))
	usage := queues.Usage{Bytes: result.getInt(1), Queues: slices.Grow([]queues.QueueUsage(nil), len(result)-2)}
	for i := 2; i < len(result); i++ {
		usage.Queues = append(usage.Queues, decodeQueueUsage(result, i))
	}
	return usage, nil
}

// Get implements queues.Store.
func (s *Store) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	args := make([]any, len(keys))
	for i, key := range keys {
		args[i] = key
	}
	result, err := s.call(ctx, getFunction, tenant, args...)
	if err != nil {
		return nil, err
	}
	records := make([]queues.Record, len(keys))
	for i, key := range keys {
		records[i] = decodeRecord(key, result.getArray(i))
	}
	return records, nil
}

// Scan implements queues.Store. A long scan takes several calls.
func (s *Store) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	from, to := prefixBounds(scan.Prefix)
	if scan.After != "" && scan.After >= scan.Prefix {
		from = "(" + scan.After
	}
	var records []queues.Record
	for from != "" && len(records) < scan.Limit {
		result, err := s.call(ctx, scanFunction, tenant, from, to, scan.Limit-len(records), queues.MaxPageBytes)
		if err != nil {
			return nil, err
		}
		from = result.getString(0)
		for i := 1; i < len(result); i++ {
			row := result.getArray(i)
			records = append(records, decodeRecord(row.getString(3), row))
		}
	}
	return records, nil
}

func decodeRecord(key string, row reply) queues.Record {
	return queues.Record{Key: key, Version: uint64(row.getInt(0)), Expires: fromMillis(row.getInt(1)), Value: row.getBytes(2)}
}
