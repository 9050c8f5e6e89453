package messaging

import (
	"context"
	"slices"
	"sync"

	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	// maxBufferedReceipts limits memory during an outage. Dropping a receipt only retains an unread copy for longer.
	maxBufferedReceipts = 1 << 16
	receiptsPerCommit   = 1024
)

// receiptBuffer holds the IDs of requests whose outcomes have been received, until their unread copies are deleted.
type receiptBuffer struct {
	mu  sync.Mutex
	ids []storage.ID
}

// addReceipt makes the next FlushReceipts delete the unread copy of the outcome of request id.
func (o *Outcomes) addReceipt(id storage.ID) {
	defer o.Store.MarkActive()
	o.receipts.mu.Lock()
	defer o.receipts.mu.Unlock()
	if len(o.receipts.ids) < maxBufferedReceipts {
		o.receipts.ids = append(o.receipts.ids, id)
	}
}

// FlushReceipts deletes the unread copies of the outcomes that have been received.
func (o *Outcomes) FlushReceipts(ctx context.Context) error {
	o.receipts.mu.Lock()
	ids := o.receipts.ids
	o.receipts.ids = nil
	o.receipts.mu.Unlock()
	slices.SortFunc(ids, func(a, b storage.ID) int { return slices.Compare(a[:], b[:]) })
	for chunk := range slices.Chunk(slices.Compact(ids), receiptsPerCommit) {
		var batch storage.Batch
		for _, id := range chunk {
			batch.RemoveEntry(id.CompanionID())
		}
		if err := o.Store.Commit(ctx, &batch); err != nil {
			return err
		}
	}
	return nil
}
