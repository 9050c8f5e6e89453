package catalog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/model"
)

// storedSecrets is the encrypted part of a channel's record.
//
// In the store, Settings.Secrets holds only format 1 plaintext that is yet to be encrypted.
// In memory it holds every secret, with model.Hidden for a value that this node cannot decrypt.
type storedSecrets struct {
	EncryptedSecrets map[string][]byte `json:"encryptedSecrets,omitempty"`
	// Format1Secrets is EncryptedSecrets as migration wrote it. It is kept while a message has an untracked pin.
	Format1Secrets map[string][]byte `json:"format1Secrets,omitempty"`
	// decryptionError is why a secret is unreadable on this node.
	decryptionError error
}

func getSecretScope(tenant, channel, name string) []string {
	return []string{"secret", tenant, channel, name}
}

// getPinScope binds the secrets in a pin to its tenant and key, which names the channel and the message.
func getPinScope(tenant, pinKey string) []string { return []string{"pin", tenant, pinKey} }

// EncryptPin encrypts with the node's primary key and, before a rotation to that key, with the channel's too.
// Every node of a fleet can then decrypt the pin, even if it is committed after the rotation has passed it.
func (c *Catalog) EncryptPin(channel, pinKey string, plaintext []byte) (ciphertexts [][]byte) {
	scope := getPinScope(c.Store.Tenant(), pinKey)
	if latest := c.GetChannel(channel); latest != nil {
		for _, secret := range latest.record.EncryptedSecrets {
			if keys := c.Keys.WithPrimary(keyring.GetFingerprint(secret)); keys.Primary() != c.Keys.Primary() {
				ciphertexts = append(ciphertexts, keys.Encrypt(plaintext, scope...))
				break
			}
		}
	}
	return append(ciphertexts, c.Keys.Encrypt(plaintext, scope...))
}

// DecryptPin is the inverse of EncryptPin.
func (c *Catalog) DecryptPin(pinKey string, ciphertexts [][]byte) ([]byte, error) {
	return c.Keys.Decrypt(selectCiphertext(c.Keys, ciphertexts), getPinScope(c.Store.Tenant(), pinKey)...)
}

// selectCiphertext returns the first of ciphertexts whose key is in keys, or else the first.
func selectCiphertext(keys keyring.Keyring, ciphertexts [][]byte) []byte {
	index := slices.IndexFunc(ciphertexts, func(ciphertext []byte) bool { return keys.Contains(keyring.GetFingerprint(ciphertext)) })
	return ciphertexts[max(index, 0)]
}

// decryptAll returns a value for every name, and the first error.
func (c *Catalog) decryptAll(channel string, ciphertexts map[string][]byte) (values map[string]string, firstError error) {
	values = make(map[string]string, len(ciphertexts))
	for _, name := range slices.Sorted(maps.Keys(ciphertexts)) {
		plaintext, err := c.Keys.Decrypt(ciphertexts[name], getSecretScope(c.Store.Tenant(), channel, name)...)
		values[name] = string(plaintext)
		if err != nil {
			values[name] = model.Hidden
			firstError = cmp.Or(firstError, model.ErrUnavailable.Errorf(
				"this node cannot run the channel %q, since it cannot decrypt secrets.%s (%w); setting that secret again also fixes this", channel, name, err))
		}
	}
	return values, firstError
}

// decryptSecrets converts a record from its stored form to its form in memory.
func (c *Catalog) decryptSecrets(channel string, stored channelRecord) channelRecord {
	if len(stored.Format1Secrets) > 0 {
		c.format1Checks.Store(channel, format1Check{})
	}
	if len(stored.EncryptedSecrets) == 0 {
		return stored
	}
	values, err := c.decryptAll(channel, stored.EncryptedSecrets)
	if err != nil {
		c.Logger.Error("a channel's secrets are unreadable", "channel", channel, "error", err)
	}
	maps.Copy(values, stored.Settings.Secrets)
	stored.Settings.Secrets, stored.decryptionError = values, err
	return stored
}

// stageChannelRecord adds the draft's record to its batch, with the secrets encrypted. A secret that has the same value in before
// keeps its stored form, so a node without the key can update every other setting without losing it.
func (c *Catalog) stageChannelRecord(ctx context.Context, d *channelDraft, before channelRecord) (err error) {
	var keys keyring.Keyring
	plaintexts, ciphertexts := map[string]string{}, map[string][]byte{}
	for name, value := range d.Settings.Secrets {
		switch previous, existed := before.Settings.Secrets[name]; {
		case !existed || previous != value:
			if keys.IsEmpty() {
				// The catalog's head was read before this, so a concurrent rotation either is seen or fails the commit.
				keys, err = c.Keys.SelectActive(ctx, c.Store.Client)
				if err != nil {
					return err
				}
			}
			ciphertexts[name] = keys.Encrypt([]byte(value), getSecretScope(c.Store.Tenant(), d.name, name)...)
		case before.EncryptedSecrets[name] != nil:
			ciphertexts[name] = before.EncryptedSecrets[name]
		default:
			plaintexts[name] = value
		}
	}
	stored := d.channelRecord
	stored.Settings.Secrets, stored.EncryptedSecrets = plaintexts, ciphertexts
	_, d.decryptionError = c.decryptAll(d.name, ciphertexts)
	return d.batch.SetJSONRecord(channelPrefix+d.name, stored)
}

// DecryptionError returns the reason why this node cannot decrypt one of the channel's secrets, or nil.
func (c *Channel) DecryptionError() error { return c.record.decryptionError }

// WithRedactedValues returns a copy of the channel that also redacts values.
func (c *Channel) WithRedactedValues(values []string) *Channel {
	extended := *c
	extended.redactor = newRedactor(slices.AppendSeq(slices.Clone(values), maps.Values(c.Settings.Secrets)))
	return &extended
}

// GetLatest returns the channel as the store has it now. If the store is unavailable or the channel deleted, it returns this node's last copy.
func (c *Catalog) GetLatest(ctx context.Context, channel *Channel) *Channel {
	_ = c.Refresh(ctx) // The tenant's maintenance reports a failure.
	return cmp.Or(c.GetChannel(channel.Name), channel)
}
