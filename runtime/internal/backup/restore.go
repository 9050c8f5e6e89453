package backup

import (
	"context"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// During a restore, a marker record under a reserved tenant name lists the tenants that it writes.
const (
	markerTenant = "$restore"
	markerKey    = "unfinished"
)

// CheckRestoreFinished returns an error if the store holds a partially restored backup.
func CheckRestoreFinished(ctx context.Context, client *storage.Client) error {
	marker, err := client.NewTenantStore(markerTenant).GetRecord(ctx, markerKey)
	if marker.Version != 0 {
		return model.ErrConflict.Errorf("a restore to this store has not finished: let it, or run it again")
	}
	return err
}

// Restore checks the whole file before it writes anything. The store must be empty, or hold an unfinished restore.
// Unless force is set, source must have the key of every secret.
func Restore(ctx context.Context, client *storage.Client, file io.ReadSeeker, source *keyring.Source, force bool) (summary model.BackupSummary, err error) {
	inspector := &catalog.Reencrypter{Keys: source.Keys(), PlaintextOnly: true}
	tenants := map[string]bool{auth.RegistryTenant: true, auth.DefaultTenant: true}
	if err := readFile(file, func(item *storage.BackupItem) error {
		countItem(&summary, item)
		convertItem(inspector, item)
		tenants[item.Tenant] = true
		return nil
	}); err != nil {
		return summary, err
	}
	if err := inspector.CheckMissingKeys(source, "backup", "restore with --force"); err != nil && !force {
		return summary, err
	}
	if err := beginRestore(ctx, client, slices.Collect(maps.Keys(tenants))); err != nil {
		return summary, err
	}
	reencrypter, err := prepareRestore(inspector, source)
	if err != nil {
		return summary, err
	}
	store, batch := client.NewTenantStore(auth.RegistryTenant), new(storage.Batch)
	flush := func() error {
		err := store.Commit(ctx, batch)
		batch = new(storage.Batch)
		return err
	}
	err = readFile(file, func(item *storage.BackupItem) error {
		if item.Tenant != store.Tenant() {
			if err := flush(); err != nil {
				return err
			}
			store = client.NewTenantStore(item.Tenant)
		}
		if batch.ImportItem(convertItem(reencrypter, item)) {
			return flush()
		}
		return nil
	})
	if err == nil {
		err = flush()
	}
	if err == nil {
		err = recordActiveKey(ctx, client, reencrypter.Keys)
	}
	if err != nil {
		return summary, err
	}
	describeKeys(&summary, reencrypter, source)
	batch.DeleteRecord(markerKey)
	return summary, client.NewTenantStore(markerTenant).Commit(ctx, batch)
}

// beginRestore deletes what an unfinished restore wrote, checks that the store is empty, and stores the marker record for tenants.
func beginRestore(ctx context.Context, client *storage.Client, tenants []string) error {
	markerStore := client.NewTenantStore(markerTenant)
	marker, err := markerStore.GetRecord(ctx, markerKey)
	if err != nil {
		return err
	}
	for tenant := range strings.FieldsSeq(string(marker.Value)) {
		if err := client.NewTenantStore(tenant).DeleteAll(ctx); err != nil {
			return err
		}
	}
	if err := exportStore(ctx, client, func(*storage.BackupItem) error {
		return model.ErrConflict.Errorf("the store is not empty: restore to a new data directory, or to an empty Redis database")
	}); err != nil {
		return err
	}
	var batch storage.Batch
	batch.ExpectVersion(markerKey, marker.Version)
	batch.SetRecord(markerKey, []byte(strings.Join(tenants, " ")), time.Time{})
	return markerStore.Commit(ctx, &batch)
}
