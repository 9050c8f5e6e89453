package runtime

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/internal/backup"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/keyrotation"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// migrationRetryInterval is long because each retry reads every channel.
const migrationRetryInterval = time.Minute

// GenerateSecretKey returns a random key for Config.SecretKey.
func GenerateSecretKey() string { return keyring.GenerateKey() }

// RotateOptions configures RotateSecretKey.
type RotateOptions struct {
	// SecretKey is the new key, a comma, and the current one, as in Config.SecretKey.
	// If it is empty, a disk store generates the new key into its key file.
	SecretKey string
	// Force proceeds although a key is lost. The secrets that need it stay as they are, and
	// their channels do not run until those are set again or the key is supplied.
	Force bool
}

// RotationSummary has the active key's Fingerprint and KeyFile, the number of Records that were
// encrypted again, any UnreadableChannels, and a Warning if the store's files could not be erased.
type RotationSummary = model.RotationSummary

// RotateSecretKey encrypts every tenant's secrets with a new key, and closes the store. Nodes
// on Redis may keep running, if each has both keys. If it is interrupted, run it again.
func RotateSecretKey(ctx context.Context, store queues.Store, options ...RotateOptions) (RotationSummary, error) {
	option := variadic.Merge(options)
	return runOfflineOperation(ctx, store, option.SecretKey, func(client *storage.Client, source *keyring.Source) (RotationSummary, error) {
		if err := backup.CheckRestoreFinished(ctx, client); err != nil {
			return RotationSummary{}, err
		}
		return keyrotation.Rotate(ctx, client, source, option.Force)
	})
}

// runOfflineOperation calls operation with a client of store and its secret keys, without starting a node, and then closes store.
func runOfflineOperation[T any](ctx context.Context, store queues.Store, secretKey string, operation func(*storage.Client, *keyring.Source) (T, error)) (result T, err error) {
	client, err := storage.Open(ctx, store)
	if err != nil {
		return result, errors.Join(err, store.Close())
	}
	source, err := keyring.Load(secretKey, client.SecretKeyPath())
	if err == nil {
		result, err = operation(client, source)
	}
	return result, errors.Join(err, client.Close())
}

// loadSecretKeys sets n.keys, and encrypts format 1 secrets. A store that refuses
// writes does not stop the node, which must start in order to drain it.
func (n *node) loadSecretKeys(ctx context.Context) error {
	source, err := keyring.Load(n.config.SecretKey, n.store.SecretKeyPath())
	if err != nil {
		return err
	}
	if err := keyrotation.CheckKeys(ctx, n.store, source); err != nil {
		return err
	}
	logger := n.config.Logger
	if err := source.EnsureKey(); err != nil {
		logger.Error("new secrets are refused until this is fixed and the node is restarted", "error", err)
	}
	n.keys = source.Keys()
	if n.keys.IsEmpty() {
		return nil
	}
	migrate := func(ctx context.Context) error {
		if err := keyrotation.Activate(ctx, n.store, n.keys, logger); err != nil {
			return err
		}
		return keyrotation.Migrate(ctx, n.store, n.keys, logger)
	}
	if err := migrate(ctx); err != nil {
		n.backgroundTasks.Go(func() {
			for err != nil && n.running.Err() == nil {
				logger.Warn("encrypting the stored secrets failed, and will be retried", "error", err)
				if backoff.Sleep(n.running, migrationRetryInterval) {
					err = migrate(n.running)
				}
			}
		})
	}
	return nil
}
