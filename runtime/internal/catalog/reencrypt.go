package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// rewriteBatchSize keeps a commit of the largest records under about 16 MiB.
const rewriteBatchSize = 16

// Reencrypter converts the stored records that hold secrets, channels and pins, to the primary of Keys.
// It leaves a value that it cannot decrypt unchanged. With no Keys it only inspects.
type Reencrypter struct {
	Keys keyring.Keyring
	// PlaintextOnly leaves values that are already encrypted unchanged.
	PlaintextOnly bool

	// HasPlaintext is set once a converted record still holds plaintext.
	HasPlaintext bool
	// The fingerprints that the converted records need, those of them that Keys lacks, and the channels with an unreadable value.
	requiredKeys, missingKeys, unreadableChannels stringSet
}

type stringSet map[string]struct{}

func (s *stringSet) add(value string) {
	if *s == nil {
		*s = stringSet{}
	}
	(*s)[value] = struct{}{}
}

// RequiredKeys lists the fingerprints that the converted records need.
func (e *Reencrypter) RequiredKeys() []string { return slices.Sorted(maps.Keys(e.requiredKeys)) }

// CheckMissingKeys returns an error if Keys, which came from source, lacks one of the RequiredKeys.
// In the message, owner is "store" or "backup", and forceRemedy is the way to proceed without the key.
func (e *Reencrypter) CheckMissingKeys(source *keyring.Source, owner, forceRemedy string) error {
	if len(e.missingKeys) == 0 {
		return nil
	}
	return model.ErrInvalid.Errorf("the %s's secrets are encrypted with the key %s, which is missing (keys supplied: %s): %s. If it is lost, %s and set those secrets again",
		owner, strings.Join(slices.Sorted(maps.Keys(e.missingKeys)), " and "), source.Keys(), source.DescribeRemedy(), forceRemedy)
}

// UnreadableChannels lists, as TENANT/CHANNEL, the channels with a value that Keys cannot decrypt.
func (e *Reencrypter) UnreadableChannels() []string {
	return slices.Sorted(maps.Keys(e.unreadableChannels))
}

// ConvertRecord returns the new value of any record of tenant, or nil if it needs no change.
func (e *Reencrypter) ConvertRecord(tenant, key string, value []byte) []byte {
	if channel, ok := strings.CutPrefix(key, channelPrefix); ok {
		return editChannel(value, func(stored *channelRecord) bool { return e.convertChannel(tenant, channel, stored) })
	}
	pin, isPin := strings.CutPrefix(key, storage.PinPrefix)
	if !isPin {
		return nil
	}
	kind, ciphertexts := storage.DecodePin(value)
	if len(ciphertexts) == 0 {
		return nil
	}
	channel, _, _ := strings.Cut(pin, "/")
	if converted := e.convertValue(tenant+"/"+channel, selectCiphertext(e.Keys, ciphertexts), getPinScope(tenant, key)); converted != nil {
		return storage.EncodePin(kind, converted)
	}
	return nil
}

// convertChannel re-encrypts the secrets in stored with the primary key, and reports whether it modified stored.
// Plaintext secrets are encrypted too, unless there is no key, in which case it sets e.HasPlaintext.
func (e *Reencrypter) convertChannel(tenant, channel string, stored *channelRecord) (changed bool) {
	for _, ciphertexts := range []map[string][]byte{stored.EncryptedSecrets, stored.Format1Secrets} {
		for name, ciphertext := range ciphertexts {
			if converted := e.convertValue(tenant+"/"+channel, ciphertext, getSecretScope(tenant, channel, name)); converted != nil {
				ciphertexts[name], changed = converted, true
			}
		}
	}
	if len(stored.Settings.Secrets) == 0 {
		return changed
	}
	if e.Keys.IsEmpty() {
		e.HasPlaintext = true
		return false
	}
	ciphertexts := map[string][]byte{}
	maps.Copy(ciphertexts, stored.EncryptedSecrets)
	for name, value := range stored.Settings.Secrets {
		ciphertexts[name] = e.Keys.Encrypt([]byte(value), getSecretScope(tenant, channel, name)...)
	}
	e.requiredKeys.add(e.Keys.Primary())
	stored.Settings.Secrets, stored.EncryptedSecrets, stored.Format1Secrets = nil, ciphertexts, ciphertexts
	return true
}

// convertValue returns nil if ciphertext stays as it is.
func (e *Reencrypter) convertValue(owner string, ciphertext []byte, scope []string) []byte {
	plaintext, err := e.Keys.Decrypt(ciphertext, scope...)
	if missing, ok := errors.AsType[*keyring.MissingKeyError](err); ok {
		e.missingKeys.add(missing.Fingerprint)
		e.requiredKeys.add(missing.Fingerprint)
	}
	switch fingerprint := keyring.GetFingerprint(ciphertext); {
	case err != nil:
		e.unreadableChannels.add(owner)
		return nil
	case e.PlaintextOnly || fingerprint == e.Keys.Primary():
		e.requiredKeys.add(fingerprint)
		return nil
	default:
		e.requiredKeys.add(e.Keys.Primary())
		return e.Keys.Encrypt(plaintext, scope...)
	}
}

// editChannel returns nil if edit reports no change, or if value is malformed, which a node logs when it reads it.
func editChannel(value []byte, edit func(*channelRecord) (changed bool)) []byte {
	var stored channelRecord
	if jsoncodec.Unmarshal(value, &stored) != nil || !edit(&stored) {
		return nil
	}
	encoded, _ := jsoncodec.Marshal(stored) // It was decoded from JSON.
	return encoded
}

// Inspect converts a tenant's records without writing them, and returns the keys of those that would change.
func (e *Reencrypter) Inspect(ctx context.Context, store *storage.TenantStore) (keys []string, err error) {
	for _, prefix := range []string{channelPrefix, storage.PinPrefix} {
		for stored, err := range store.ScanRecords(ctx, prefix) {
			if storage.IgnoreDamage(err) != nil {
				return nil, err
			}
			if err == nil && e.ConvertRecord(store.Tenant(), stored.Key, stored.Value) != nil {
				keys = append(keys, stored.Key)
			}
		}
	}
	return keys, nil
}

// Rewrite converts a tenant's records in the store, which nodes may be using, and returns how many needed it.
func (e *Reencrypter) Rewrite(ctx context.Context, store *storage.TenantStore) (recordCount int, err error) {
	convert := func(stored storage.Record) []byte { return e.ConvertRecord(store.Tenant(), stored.Key, stored.Value) }
	mirror := store.NewMirror(storage.MirrorConfig{HeadKey: headKey, Prefixes: []string{channelPrefix}, Apply: func(storage.Record) error { return nil }})
	if !e.PlaintextOnly {
		// An empty change fails any change that a node has prepared with the previous key.
		if err := rewriteRecords(ctx, store, mirror, nil, convert); err != nil {
			return 0, err
		}
	}
	keys, err := e.Inspect(ctx, store)
	if err != nil {
		return 0, err
	}
	for chunk := range slices.Chunk(keys, rewriteBatchSize) {
		if err := rewriteRecords(ctx, store, mirror, chunk, convert); err != nil {
			return 0, err
		}
	}
	return len(keys), nil
}

// rewriteRecords replaces each of the records with the result of convert, unless that is nil, and retries on a conflict.
func rewriteRecords(ctx context.Context, store *storage.TenantStore, mirror *storage.Mirror, keys []string, convert func(storage.Record) []byte) error {
	return mirror.Update(ctx, func(batch *storage.Batch) error {
		if len(keys) == 0 {
			return nil
		}
		records, err := store.GetRecords(ctx, keys...)
		if err != nil {
			return err
		}
		for _, stored := range records {
			if converted := convert(stored); converted != nil {
				batch.ExpectVersion(stored.Key, stored.Version)
				batch.SetRecord(stored.Key, converted, time.Time{})
			}
		}
		return nil
	})
}

// HasEverChanged reports whether the tenant has ever had a channel.
func HasEverChanged(ctx context.Context, store *storage.TenantStore) (bool, error) {
	stored, err := store.GetRecord(ctx, headKey)
	return stored.Version != 0, err
}
