package messaging

import (
	"context"
	"errors"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// getModuleVersion returns the version that a message is pinned to, or "" if it has no checkpoint.
func getModuleVersion(entry *storage.Entry) string {
	if checkpoint := entry.Progress.Checkpoint; checkpoint != nil {
		return checkpoint.ModuleVersion
	}
	return ""
}

// listAwaits returns all that entry, whose status is waiting, awaits: its pending operations, oldest first, and then its timer.
func (o *Outcomes) listAwaits(ctx context.Context, entry *storage.Entry, waitingFor *model.Wait) ([]model.Wait, error) {
	await := entry.Progress.Await
	if entry.Kind != storage.QueueWork || await == nil {
		return []model.Wait{*waitingFor}, nil
	}
	if count := entry.Progress.CountOperations(); count == 0 || (count == 1 && await.First != nil) {
		return entry.Progress.ListWaits(), nil
	}
	operations, err := o.Store.LoadOperations(ctx, entry.ID)
	if storage.IsDamaged(err) || errors.Is(err, storage.ErrJournalDamaged) {
		return entry.Progress.ListWaits(), nil // The message's next run reports the damage.
	}
	waits := make([]model.Wait, 0, len(operations)+1)
	for _, operation := range operations {
		waits = append(waits, operation.Wait)
	}
	if await.Timer != nil {
		waits = append(waits, *await.Timer)
	}
	return waits, err
}
