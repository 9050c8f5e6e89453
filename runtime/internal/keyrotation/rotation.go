// Package keyrotation manages the encryption of a whole store's secrets: it checks a
// node's keys against the store, encrypts format 1 plaintext, and changes the active key.
//
// Each step leaves every secret readable with the same keys, so any of them can be interrupted and repeated.
package keyrotation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Inspect reports which keys the store's secrets need once its plaintext is encrypted with keys. It writes nothing.
func Inspect(ctx context.Context, client *storage.Client, keys keyring.Keyring) (*catalog.Reencrypter, error) {
	inspector := &catalog.Reencrypter{Keys: keys, PlaintextOnly: true}
	return inspector, auth.ForEachTenant(ctx, client, func(store *storage.TenantStore) error {
		_, err := inspector.Inspect(ctx, store)
		return err
	})
}

func rewriteAll(ctx context.Context, client *storage.Client, reencrypter *catalog.Reencrypter) (total int, err error) {
	err = auth.ForEachTenant(ctx, client, func(store *storage.TenantStore) error {
		recordCount, err := reencrypter.Rewrite(ctx, store)
		total += recordCount
		return err
	})
	return total, err
}

// checkReadable returns an error if the store holds a secret whose key is not in source.
func checkReadable(ctx context.Context, client *storage.Client, source *keyring.Source) error {
	inspector, err := Inspect(ctx, client, source.Keys())
	return cmp.Or(err, inspector.CheckMissingKeys(source, "store", "run `sluice key rotate --force`"))
}

// CheckKeys fails if a node with these keys could not decrypt the store's secrets. It writes nothing.
func CheckKeys(ctx context.Context, client *storage.Client, source *keyring.Source) error {
	state, err := keyring.ReadState(ctx, client)
	keys := source.Keys()
	isMissing := func(fingerprint string) bool { return fingerprint != "" && !keys.Contains(fingerprint) }
	if err != nil || state.Active != "" && !slices.ContainsFunc(append(state.Retiring, state.Active), isMissing) {
		return err
	}
	if state.Active == "" && keys.IsEmpty() && source.Path == "" {
		return nil // The store has never had a key, and this node has none.
	}
	return checkReadable(ctx, client, source)
}

// Activate makes the primary of keys the store's active key, unless keys contains the active one. CheckKeys must have passed.
func Activate(ctx context.Context, client *storage.Client, keys keyring.Keyring, logger *slog.Logger) error {
	state, err := keyring.ReadState(ctx, client)
	if err != nil {
		return err
	}
	if keys.Contains(state.Active) {
		if state.Active != keys.Primary() || len(state.Retiring) > 0 {
			logger.Warn("the secret key is being rotated: once every node has both keys, run `sluice key rotate`", "active", state.Active, "next", keys.Primary())
		}
		return nil
	}
	if state.Active != "" {
		logger.Warn("replacing the store's secret key, which encrypts nothing: every node must have the new one", "previous", state.Active, "active", keys.Primary())
	}
	return keyring.UpdateState(ctx, client, func(latest *keyring.State) {
		if latest.Active == state.Active {
			latest.Active = keys.Primary()
		}
	})
}

// Migrate encrypts the plaintext secrets of format 1, and erases them from the store's files, unless that has been done.
func Migrate(ctx context.Context, client *storage.Client, keys keyring.Keyring, logger *slog.Logger) error {
	state, err := keyring.ReadState(ctx, client)
	if err != nil || state.Migrated {
		return err
	}
	keys, err = keys.SelectActive(ctx, client)
	if err != nil {
		return err
	}
	channelCount, err := rewriteAll(ctx, client, &catalog.Reencrypter{Keys: keys, PlaintextOnly: true})
	if err != nil {
		return err
	}
	if channelCount > 0 {
		logger.Info("encrypted the stored secrets: keep a copy of the key", "channels", channelCount, "fingerprint", keys.Primary())
	}
	// Plaintext that was deleted earlier is in the files too, unless the store has never had a channel.
	var isEraseNeeded bool
	err = auth.ForEachTenant(ctx, client, func(store *storage.TenantStore) error {
		hasChanged, err := catalog.HasEverChanged(ctx, store)
		isEraseNeeded = isEraseNeeded || hasChanged
		return err
	})
	if err == nil && isEraseNeeded {
		err = client.EraseDeleted(ctx)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		logger.Warn("the store's files may still hold unencrypted secrets", "error", err)
	} else if err != nil {
		return err
	}
	return keyring.UpdateState(ctx, client, func(state *keyring.State) { state.Migrated = true })
}

// Rotate encrypts every secret with the first configured key or, if there is none, with one that it adds to the key file.
// Unless force is set, it changes nothing if a key is missing.
func Rotate(ctx context.Context, client *storage.Client, source *keyring.Source, force bool) (summary model.RotationSummary, err error) {
	if source.Configured.IsEmpty() && source.Path == "" {
		return summary, model.ErrInvalid.Errorf("no key was supplied: set SLUICE_SECRET_KEY (SecretKey in Go) to NEW,OLD, as on every node")
	}
	if !force {
		if err := checkReadable(ctx, client, source); err != nil {
			return summary, err
		}
	}
	if source.Configured.IsEmpty() {
		if err := source.SaveNewKey(); err != nil {
			return summary, err
		}
		summary.KeyFile = source.Path
	}
	reencrypter := &catalog.Reencrypter{Keys: source.Keys()}
	summary.Fingerprint = reencrypter.Keys.Primary()
	err = keyring.UpdateState(ctx, client, func(state *keyring.State) {
		if state.Active != "" && state.Active != summary.Fingerprint {
			state.Retiring = append(state.Retiring, state.Active)
		}
		state.Active = summary.Fingerprint
	})
	if err == nil {
		summary.Records, err = rewriteAll(ctx, client, reencrypter)
	}
	if err == nil {
		err = client.EraseDeleted(ctx)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		summary.Warning, err = err.Error(), nil
	}
	if err == nil {
		err = finishRotation(ctx, client, summary.Fingerprint)
	}
	if err != nil {
		return summary, fmt.Errorf("the rotation is unfinished, so keep every key and run it again: %w", err)
	}
	summary.UnreadableChannels = reencrypter.UnreadableChannels()
	return summary, nil
}

// finishRotation clears the retiring keys, or returns ErrConflict if fingerprint is no longer the active key.
func finishRotation(ctx context.Context, client *storage.Client, fingerprint string) error {
	var active string
	err := keyring.UpdateState(ctx, client, func(state *keyring.State) {
		active = state.Active
		if active == fingerprint {
			state.Retiring, state.Migrated = nil, true
		}
	})
	if err == nil && active != fingerprint {
		return model.ErrConflict.Errorf("a concurrent rotation activated the key %s", active)
	}
	return err
}
