package storage

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// Receipt is what a guest has received for an operation.
type Receipt uint8

// The receipts.
const (
	ReceivedNothing Receipt = iota
	ReceivedTimeout
	ReceivedResult
	// ReceivedPartialResult is a result whose document was read from the request's entry.
	ReceivedPartialResult
)

// withdrawal ends operations of one message. Its writes depend on the results that are stored at the time of
// the commit, so TenantStore.Commit builds them.
type withdrawal struct {
	messageID ID
	// operations is nil to end all of them.
	operations []Operation
	receipts   map[ID]Receipt
	// keepsRecords is true if the journal is kept, so that a redrive must find each operation and each received result.
	keepsRecords bool
}

// EndOperations deletes operations of entry, which the same batch checkpoints. It withdraws those that entry.Receipts lacks.
func (b *Batch) EndOperations(entry *Entry, operations []Operation) {
	if len(operations) > 0 {
		b.withdrawals = append(b.withdrawals, withdrawal{messageID: entry.ID, operations: operations, receipts: entry.Receipts})
	}
}

// withdrawOperations ends all that entry waits for: it removes the waiters, cancels the requests, and returns each
// notification that the guest has not received. keepsJournal is true if the message may be resumed by a redrive.
func (b *Batch) withdrawOperations(entry *Entry, keepsJournal bool) {
	if entry.Kind != QueueWork {
		return
	}
	if wait := entry.Progress.Wait; wait != nil && wait.Waiter != nil {
		b.RemoveEntry(wait.WaiterID())
	} else if wait != nil && wait.Kind == model.WaitRequest {
		requestID, _ := ParseID(wait.RequestID) // The task finds no message for the zero ID.
		b.AddCancelTask(requestID, wait.Since)
	}
	if checkpoint := entry.Progress.Checkpoint; checkpoint == nil || !checkpoint.HasOperations {
		return
	}
	// Even an empty withdrawal keeps the batch from being merged with one that writes a result for entry.
	all := withdrawal{messageID: entry.ID, receipts: entry.Receipts, keepsRecords: keepsJournal}
	receivedCount := 0
	for _, receipt := range entry.Receipts {
		if receipt == ReceivedResult {
			receivedCount++
		}
	}
	if receivedCount == entry.Progress.CountOperations() {
		all.operations = []Operation{}
	}
	b.withdrawals = append(b.withdrawals, all)
}

// commitWithOperations commits a batch that has withdrawals or request results. It builds
// their writes again if a result arrives, or a parent leaves its queue, before the commit.
func (s *TenantStore) commitWithOperations(ctx context.Context, batch *Batch) error {
	for results := batch.requestResults; ; {
		resolved := Batch{enforcesQuota: batch.enforcesQuota}
		resolved.Append(batch)
		resolved.withdrawals, resolved.requestResults = nil, nil
		for _, result := range results {
			resolved.stageRequestResult(result)
		}
		for _, withdrawal := range batch.withdrawals {
			if err := s.stageWithdrawal(ctx, &resolved, withdrawal); err != nil {
				return err
			}
		}
		commitErr := s.Commit(ctx, &resolved)
		conflict, isConflict := errors.AsType[*ConflictError](commitErr)
		if isConflict && len(batch.withdrawals) > 0 && isResultKey(conflict.Key) && !batch.hasVersionGuard(conflict.Key) {
			continue
		}
		if !isConflict || *conflict != (ConflictError{}) {
			return commitErr
		}
		awaited, err := s.filterAwaitedResults(ctx, results)
		if err != nil {
			return err
		}
		if len(awaited) == len(results) {
			return commitErr
		}
		results = awaited
	}
}

// stageWithdrawal reads what w depends on, and adds its guards and writes to batch.
func (s *TenantStore) stageWithdrawal(ctx context.Context, batch *Batch, w withdrawal) (err error) {
	operations := w.operations
	if operations == nil {
		// Damage must not keep the message from ending.
		if operations, err = s.LoadOperations(ctx, w.messageID); IgnoreDamage(err) != nil && !errors.Is(err, ErrJournalDamaged) {
			return err
		}
	}
	var unreceived []Operation
	for _, operation := range operations {
		switch receipt := w.receipts[operation.ID]; {
		case receipt == ReceivedNothing, receipt == ReceivedTimeout && operation.Kind == model.WaitNotification:
			unreceived = append(unreceived, operation)
		case receipt == ReceivedPartialResult && !w.keepsRecords:
			batch.RemoveEntry(operation.ID.CompanionID())
		}
		if w.operations != nil {
			batch.DeleteRecord(formatOperationKey(w.messageID, operation.ID))
			batch.DeleteResult(w.messageID, operation.ID)
		}
	}
	for page := range slices.Chunk(unreceived, resultPageSize) {
		keys := make([]string, len(page))
		for i := range page {
			keys[i] = formatResultKey(w.messageID, page[i].ID)
		}
		records, err := s.GetRecords(ctx, keys...)
		if IgnoreDamage(err) != nil {
			return err
		}
		for i := range page {
			records[i].Key = keys[i]
			if page[i].Kind == model.WaitNotification {
				batch.withdrawWait(&page[i], records[i], s.Now())
			} else if records[i].Version == 0 {
				batch.withdrawRequest(&page[i], keys[i], w.keepsRecords, s.Now())
			}
		}
	}
	return nil
}

// withdrawWait removes the waiter of wait. If it has a result record, it returns that notification to the head of its key.
func (b *Batch) withdrawWait(wait *Operation, record Record, now time.Time) {
	b.ExpectVersion(record.Key, record.Version)
	b.RemoveEntry(wait.ID)
	if record.Version == 0 {
		return
	}
	b.DeleteRecord(record.Key)
	if result, _ := decodeOperationResult(record); result.notification != nil {
		result.notification.IsReturned = true
		b.AddNotification(result.notification)
		b.AddMatchTask(MatchTask{Config: wait.Config, Key: wait.Key}, now)
	}
}

// withdrawRequest cancels a request that has no result. If storesResult is true, it stores the cancellation under resultKey.
func (b *Batch) withdrawRequest(request *Operation, resultKey string, storesResult bool, now time.Time) {
	b.AddCancelTask(request.ID, now)
	if storesResult {
		b.SetResult(resultKey, &Outcome{Edges: abi.Edges{abi.EdgeCancelled}, Error: "the request was cancelled when its sender failed: redrive the sender with restart"}, now)
	}
}
