package storage

import (
	"context"
	"iter"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/internal/budget"
)

// ReservePage reserves, if ctx has a budget.Reservation, the maximum size of one page of a listing.
// After reading the page, the caller must pass its actual size to resize, which releases the excess.
func ReservePage(ctx context.Context) (resize func(pageBytes int64), err error) {
	reservation := budget.GetReservation(ctx)
	previousBytes := reservation.Size()
	return func(pageBytes int64) { reservation.Resize(previousBytes + pageBytes) }, reservation.Grow(queues.MaxPageBytes)
}

// SumSizes returns the stored size of entries, without their chunked payloads.
func SumSizes(entries []Entry) (totalBytes int64) {
	for i := range entries {
		totalBytes += entries[i].Size
	}
	return totalBytes
}

// ScanRecordsWithBudget is ScanRecords for a caller that retains every record.
// They are charged to the budget.Reservation of ctx, if there is one.
func (s *TenantStore) ScanRecordsWithBudget(ctx context.Context, prefix string) iter.Seq2[Record, error] {
	// This many records with documents of maxInlineBytes fit in a page.
	const recordsPerScan = queues.MaxPageBytes / (2 * maxInlineBytes)
	return func(yield func(Record, error) bool) {
		resize, err := ReservePage(ctx)
		if err != nil {
			yield(Record{}, err)
			return
		}
		var totalBytes int64
		defer func() { resize(totalBytes) }()
		for record, err := range s.scanRecords(ctx, prefix, recordsPerScan) {
			size := int64(len(record.Value))
			totalBytes += size
			if err == nil && totalBytes > queues.MaxPageBytes {
				err = budget.GetReservation(ctx).GrowWithinLimit(size)
			}
			if !yield(record, err) {
				return
			}
		}
	}
}

// ReversePage is a result of BrowseQueueReverse.
type ReversePage struct {
	Entries []Entry
	// Cursors has the cursor that continues after each of Entries. Next is empty on the last page.
	Cursors []string
	Next    string
}

// BrowseQueueReverse returns up to limit entries of queue, starting at cursor. An outcome queue is listed newest first.
func (s *TenantStore) BrowseQueueReverse(ctx context.Context, queue QueueRef, cursor string, limit int) (ReversePage, error) {
	page, err := s.driver.Browse(ctx, s.tenant, queues.BrowseRequest{Queue: queue.toQueue(), Reverse: true, Cursor: cursor, Limit: limit})
	return ReversePage{decodeEntries(page.Entries), page.Cursors, page.Next}, translateError(err)
}
