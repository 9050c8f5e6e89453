package keyring

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// The state is one record, under a name that no tenant can have. Backups omit it.
const (
	stateTenant = "$secrets"
	stateKey    = "keys"
)

// State is what a store records about its keys: only their fingerprints.
type State struct {
	// Active is the key with which every node encrypts secrets, whatever the order of its own keys.
	Active string `json:"active,omitzero"`
	// Retiring lists the previous keys while a rotation is unfinished.
	Retiring []string `json:"retiring,omitzero"`
	// Migrated is set once the format 1 plaintext has been encrypted and erased.
	Migrated bool `json:"migrated,omitzero"`

	version uint64
}

// ReadState returns the zero State for a store that has never had a key.
func ReadState(ctx context.Context, client *storage.Client) (State, error) {
	record, err := client.NewTenantStore(stateTenant).GetRecord(ctx, stateKey)
	state := State{version: record.Version}
	if err != nil || record.Version == 0 {
		// A damaged state reads as an empty one, which a node rebuilds from the stored secrets.
		return state, storage.IgnoreDamage(err)
	}
	if err := jsoncodec.Unmarshal(record.Value, &state); err != nil {
		return state, fmt.Errorf("the record %s/%s is malformed: %w", stateTenant, stateKey, err)
	}
	return state, nil
}

// UpdateState applies edit to the stored state, again if another process modified it concurrently.
func UpdateState(ctx context.Context, client *storage.Client, edit func(*State)) error {
	for {
		state, err := ReadState(ctx, client)
		if err != nil {
			return err
		}
		edit(&state)
		var batch storage.Batch
		batch.ExpectVersion(stateKey, state.version)
		_ = batch.SetJSONRecord(stateKey, state) // Strings and booleans cannot fail to encode.
		if err := client.NewTenantStore(stateTenant).Commit(ctx, &batch); !storage.IsConflict(err) {
			return err
		}
	}
}

// SelectActive returns k with the store's active key as its primary, or the reason why this node cannot encrypt a secret.
func (k Keyring) SelectActive(ctx context.Context, client *storage.Client) (Keyring, error) {
	if k.IsEmpty() {
		return k, model.ErrConflict.Errorf("this node has no key to encrypt secrets with: generate one with `sluice key generate`, " +
			"and restart every node with it in SLUICE_SECRET_KEY (Config.SecretKey in Go)")
	}
	state, err := ReadState(ctx, client)
	if err == nil && state.Active != "" && !k.Contains(state.Active) {
		err = model.ErrConflict.Errorf("this node cannot encrypt secrets for the store, since %w, and restart the node", &MissingKeyError{state.Active})
	}
	return k.WithPrimary(state.Active), err
}
