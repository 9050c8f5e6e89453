package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Check verifies every entry and record. Unless file is nil, it also writes the readable ones there as a backup.
func Check(ctx context.Context, client *storage.Client, file io.Writer, source *keyring.Source) (report model.CheckReport, err error) {
	if err := CheckRestoreFinished(ctx, client); storage.IgnoreDamage(err) != nil {
		return report, err
	}
	storedTenants, damage := client.InspectStore()
	report.Damage = damage
	tenants, err := auth.ListTenantNames(ctx, client)
	if err != nil {
		return report, err
	}
	for _, tenant := range storedTenants {
		if !strings.HasPrefix(tenant, "$") && !slices.Contains(tenants, tenant) {
			tenants = append(tenants, tenant)
			report.Damage = append(report.Damage, fmt.Sprintf("tenant %q has no record: create it after a restore, to reach its content", tenant))
		}
	}
	tenants = append(tenants, auth.RegistryTenant)

	var firstHash contentHash
	reencrypter := &catalog.Reencrypter{Keys: source.Keys(), PlaintextOnly: true}
	err = visitReadable(ctx, client, tenants, func(item *storage.BackupItem) error {
		countItem(&report.BackupSummary, item)
		convertItem(reencrypter, item)
		return firstHash.add(item)
	}, func(damage string) { report.Damage = append(report.Damage, damage) })
	if err != nil || file == nil {
		return report, err
	}
	if reencrypter.HasPlaintext {
		if err := source.EnsureKey(); err != nil {
			return report, err
		}
		reencrypter = &catalog.Reencrypter{Keys: source.Keys(), PlaintextOnly: true}
		if err := visitReadable(ctx, client, tenants, func(item *storage.BackupItem) error { convertItem(reencrypter, item); return nil }, func(string) {}); err != nil {
			return report, err
		}
	}
	describeKeys(&report.BackupSummary, reencrypter, source)
	return report, writeFile(file, report.KeyFingerprint, func(writeItem itemVisitor) error {
		var secondHash contentHash
		err := visitReadable(ctx, client, tenants, func(item *storage.BackupItem) error {
			return errors.Join(secondHash.add(item), writeItem(convertItem(reencrypter, item)))
		}, func(string) {})
		if err == nil && firstHash != secondHash {
			return model.ErrConflict.Errorf("the store changed while it was being salvaged: stop every node that uses it, and try again")
		}
		return err
	})
}

// visitReadable calls visit for each readable item of tenants, and reportDamage for each unreadable one.
func visitReadable(ctx context.Context, client *storage.Client, tenants []string, visit itemVisitor, reportDamage func(string)) error {
	for _, tenant := range tenants {
		err := client.NewTenantStore(tenant).ExportReadableItems(ctx, visit, func(damage error) error {
			reportDamage(fmt.Sprintf("tenant %q: %v", tenant, damage))
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
