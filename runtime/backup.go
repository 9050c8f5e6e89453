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

// BackupSummary counts what a backup holds: Entries, Records and Bytes. KeyFingerprint names the key that its
// secrets need, KeyFile the disk store's file that holds it, and PlaintextSecrets is set if they are not encrypted.
type BackupSummary = model.BackupSummary

// BackupOptions configures Backup.
type BackupOptions struct {
	// SecretKey is as in Config. It encrypts the plaintext secrets of a format 1 store.
	SecretKey string
}

// RestoreOptions configures Restore.
type RestoreOptions struct {
	// SecretKey is as in Config, and must include the backup's key unless the store's key file has it.
	// A disk store that has no key file saves the first key there.
	SecretKey string
	// Force restores although that key is lost. The secrets that need it are kept as they are, and
	// their channels do not run until those are set again or the key is supplied.
	Force bool
}

// Backup writes all that the store holds, for every tenant, and closes the store. Secrets are encrypted,
// and the key is not in the backup: keep it. It fails with ErrConflict if a node changes the store during the backup.
func Backup(ctx context.Context, store queues.Store, file io.Writer, options ...BackupOptions) (BackupSummary, error) {
	return runOfflineOperation(ctx, store, variadic.Merge(options).SecretKey, func(client *storage.Client, source *keyring.Source) (BackupSummary, error) {
		return backup.Write(ctx, client, file, source)
	})
}

// Restore fills an empty store of any kind from a backup, and closes it. If it is
// interrupted, no node opens the store until Restore has been run again.
func Restore(ctx context.Context, store queues.Store, file io.ReadSeeker, options ...RestoreOptions) (BackupSummary, error) {
	option := variadic.Merge(options)
	return runOfflineOperation(ctx, store, option.SecretKey, func(client *storage.Client, source *keyring.Source) (BackupSummary, error) {
		return backup.Restore(ctx, client, file, source, option.Force)
	})
}
