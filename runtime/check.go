package runtime

import (
	"context"
	"io"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/internal/backup"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// CheckReport has the fields of a BackupSummary, for what is readable, and
// Damage, which describes each part of the store that is not. That is empty for a healthy store.
type CheckReport = model.CheckReport

// CheckOptions configures CheckStore.
type CheckOptions struct {
	// Salvage, unless nil, receives a backup of everything that is readable, for Restore.
	Salvage io.Writer
	// SecretKey is as in BackupOptions.
	SecretKey string
}

// CheckStore verifies all that a store holds, for every tenant, and closes the store. Damage is in
// the report, and is not an error. Stop every node first. Open a disk store with
// diskqueue.OpenSnapshot, which also reads a file that diskqueue.Open refuses.
func CheckStore(ctx context.Context, store queues.Store, options ...CheckOptions) (CheckReport, error) {
	option := variadic.Merge(options)
	return runOfflineOperation(ctx, store, option.SecretKey, func(client *storage.Client, source *keyring.Source) (CheckReport, error) {
		return backup.Check(ctx, client, option.Salvage, source)
	})
}
