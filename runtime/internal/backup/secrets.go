package backup

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/keyrotation"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// convertItem returns item, or a copy with its secrets converted by reencrypter.
func convertItem(reencrypter *catalog.Reencrypter, item *storage.BackupItem) *storage.BackupItem {
	if item.Queue != "" {
		return item
	}
	body := reencrypter.ConvertRecord(item.Tenant, item.Key, item.Body)
	if body == nil {
		return item
	}
	converted := *item
	converted.Body = body
	return &converted
}

// describeKeys sets the summary's key fields from the records that reencrypter has converted.
func describeKeys(s *model.BackupSummary, reencrypter *catalog.Reencrypter, source *keyring.Source) {
	required := reencrypter.RequiredKeys()
	s.KeyFingerprint, s.PlaintextSecrets = strings.Join(required, ","), reencrypter.HasPlaintext
	if slices.ContainsFunc(required, source.Saved.Contains) {
		s.KeyFile = source.Path
	}
}

// prepareBackup returns the Reencrypter for the store's plaintext secrets. It has inspected every secret, so its RequiredKeys is complete.
func prepareBackup(ctx context.Context, client *storage.Client, source *keyring.Source) (*catalog.Reencrypter, error) {
	reencrypter, err := keyrotation.Inspect(ctx, client, source.Keys())
	if err != nil || !reencrypter.HasPlaintext {
		return reencrypter, err
	}
	if err := source.EnsureKey(); err != nil {
		return nil, err
	}
	return keyrotation.Inspect(ctx, client, source.Keys())
}

// prepareRestore returns the Reencrypter that converts the backup's secrets to the key with which a node will open the store.
// A disk store gets a key file if the backup has secrets, so that a node needs no configuration.
func prepareRestore(inspector *catalog.Reencrypter, source *keyring.Source) (_ *catalog.Reencrypter, err error) {
	hasSecrets := inspector.HasPlaintext || len(inspector.RequiredKeys()) > 0
	if hasSecrets && source.Path != "" && source.Saved.IsEmpty() {
		if source.Configured.IsEmpty() {
			err = source.SaveNewKey()
		} else {
			err = source.Save(source.Configured)
		}
	}
	return &catalog.Reencrypter{Keys: source.Saved.Append(source.Configured)}, err
}

// recordActiveKey replaces the store's key state with that of a finished restore.
func recordActiveKey(ctx context.Context, client *storage.Client, keys keyring.Keyring) error {
	return keyring.UpdateState(ctx, client, func(state *keyring.State) {
		state.Active, state.Retiring, state.Migrated = keys.Primary(), nil, !keys.IsEmpty()
	})
}
