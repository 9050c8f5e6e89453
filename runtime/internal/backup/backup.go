package backup

import (
	"context"
	"errors"
	"hash/maphash"
	"io"

	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// exportStore calls visit for each entry and record of every tenant, and then of the tenant registry.
func exportStore(ctx context.Context, client *storage.Client, visit itemVisitor) error {
	if err := auth.ForEachTenant(ctx, client, func(store *storage.TenantStore) error { return store.ExportItems(ctx, visit) }); err != nil {
		return err
	}
	return client.NewTenantStore(auth.RegistryTenant).ExportItems(ctx, visit)
}

// contentHash is an order-independent hash of a store's items. It excludes records that have an expiry time.
type contentHash uint64

var hashSeed = maphash.MakeSeed()

func (h *contentHash) add(item *storage.BackupItem) error {
	if item.Queue != "" || item.Time.IsZero() {
		type identity struct {
			tenant, queue, key string
			id                 [16]byte
			body, metadata     uint64
		}
		*h += contentHash(maphash.Comparable(hashSeed, identity{item.Tenant, item.Queue, item.Key, item.ID, maphash.Bytes(hashSeed, item.Body), maphash.Bytes(hashSeed, item.Note)}))
	}
	return nil
}

// Write writes a backup of the store to file. It reads the store twice, and fails
// if the content differs, since a copy of a store that is in use could miss a message.
func Write(ctx context.Context, client *storage.Client, file io.Writer, source *keyring.Source) (model.BackupSummary, error) {
	return writeBackup(ctx, client, file, source, true)
}

// WriteSnapshot is Write for a store that cannot change, which it reads once.
func WriteSnapshot(ctx context.Context, snapshot *storage.Client, file io.Writer, source *keyring.Source) (model.BackupSummary, error) {
	return writeBackup(ctx, snapshot, file, source, false)
}

func writeBackup(ctx context.Context, client *storage.Client, file io.Writer, source *keyring.Source, mayChange bool) (summary model.BackupSummary, err error) {
	if _, damage := client.InspectStore(); len(damage) > 0 {
		return summary, model.ErrDamaged.Errorf("the store is damaged (%s): run sluice store check", damage[0])
	}
	if err := CheckRestoreFinished(ctx, client); err != nil {
		return summary, err
	}
	reencrypter, err := prepareBackup(ctx, client, source)
	if err != nil {
		return summary, err
	}
	describeKeys(&summary, reencrypter, source)
	err = writeFile(file, summary.KeyFingerprint, func(writeItem itemVisitor) error {
		var firstHash, secondHash contentHash
		err := exportStore(ctx, client, func(item *storage.BackupItem) error {
			countItem(&summary, item)
			return errors.Join(firstHash.add(item), writeItem(convertItem(reencrypter, item)))
		})
		if !mayChange {
			return err
		}
		if err == nil {
			err = exportStore(ctx, client, secondHash.add)
		}
		if storage.IsConflict(err) || err == nil && firstHash != secondHash {
			return model.ErrConflict.Errorf("the store changed while it was being copied: stop every node that uses it, and try again")
		}
		return err
	})
	return summary, err
}
