package worker

import (
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	upgradePageSize = 256
	// upgradeConcurrency lets the upgrades of a channel's messages share commits.
	upgradeConcurrency = 8
)

var errWrongQueue = errors.New(`only one in "work" or "failure" can be upgraded`)

// Upgrade moves a message that has a checkpoint to its channel's current version. It does nothing if the message is on that already.
func (c *Completer) Upgrade(ctx context.Context, id string) error {
	for {
		entry, err := c.Outcomes.LookupEntry(ctx, id)
		if err != nil {
			return err
		}
		channel, err := c.getUpgradeTarget(ctx, entry.Channel)
		switch {
		case err != nil:
			return err
		case entry.Kind != storage.QueueWork && entry.Kind != storage.QueueFailure:
			return model.ErrConflict.Errorf("the message %s is in the queue %q: %w", id, entry.Kind, errWrongQueue)
		case !needsUpgrade(entry, channel):
			return nil
		case !channel.IsSandboxed():
			return model.ErrConflict.Errorf("the channel %q now runs no module or script, so the message %s has no version to move to: restart it instead", channel.Name, id)
		case entry.Leased:
			return model.ErrConflict.Errorf("the message %s is running: upgrade it when it waits again, or pause the channel first", id)
		}
		if err := c.upgradeEntry(ctx, entry, channel); !storage.IsConflict(err) {
			return err
		}
	}
}

func needsUpgrade(entry *storage.Entry, channel *catalog.Channel) bool {
	return entry.Progress.Checkpoint != nil && entry.Progress.Checkpoint.ModuleVersion != channel.Release.Hash
}

// getUpgradeTarget reads the channel from the store, since another node may just have deployed it.
func (c *Completer) getUpgradeTarget(ctx context.Context, name string) (*catalog.Channel, error) {
	channel, err := c.Catalog.Lookup(ctx, name)
	if err != nil {
		return nil, err
	}
	return c.Catalog.GetLatest(ctx, channel), nil
}

// upgradeEntry returns a *storage.ConflictError if the message's journal has changed since entry was read.
func (c *Completer) upgradeEntry(ctx context.Context, entry *storage.Entry, channel *catalog.Channel) error {
	var batch storage.Batch
	if err := c.Store.ExpectJournalUnchanged(ctx, &batch, entry); err != nil {
		return err
	}
	metadata := (&claimedMessage{entry: entry}).buildRunMetadata()
	run := c.Executor.NewRun(ctx, channel, metadata)
	defer run.Close()
	replacement, translationErr := run.TranslateJournal(ctx, entry, c.buildInput(ctx, entry))
	// The trial may have taken seconds, in which the message can have been claimed, retried or resumed.
	current, err := c.Outcomes.FindEntry(ctx, entry.ID)
	switch {
	case err != nil:
		return err
	case current.Leased, !current.HasSameJournal(entry):
		return &storage.ConflictError{}
	case translationErr != nil:
		return translationErr
	}
	batch.ReplaceJournal(current, replacement)
	return c.Store.Commit(ctx, &batch)
}

// UpgradeAll applies Upgrade to each waiting or failed message of a channel that is on an older version.
func (c *Completer) UpgradeAll(ctx context.Context, name string) (result model.UpgradeResult, err error) {
	channel, err := c.getUpgradeTarget(ctx, name)
	if err != nil {
		return result, err
	}
	// The ids are listed first, since an upgrade moves its message within the queue.
	ids, err := c.listOutdatedMessages(ctx, channel)
	if err != nil {
		return result, err
	}
	var mu sync.Mutex
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(upgradeConcurrency)
	for id := range ids {
		group.Go(func() error {
			err := c.Upgrade(groupCtx, id.String())
			mu.Lock()
			defer mu.Unlock()
			switch {
			case err == nil:
				result.Count++
			case errors.Is(err, model.ErrNotFound), errors.Is(err, errWrongQueue): // It has ended since it was listed.
			case errors.Is(err, model.ErrConflict), storage.IsDamaged(err), errors.Is(err, storage.ErrJournalDamaged):
				result.AddRefusal(id.String(), err)
			default:
				return err
			}
			return nil
		})
	}
	err = group.Wait()
	return result, err
}

func (c *Completer) listOutdatedMessages(ctx context.Context, channel *catalog.Channel) (map[storage.ID]struct{}, error) {
	ids := map[storage.ID]struct{}{}
	for _, kind := range []storage.QueueKind{storage.QueueWork, storage.QueueFailure} {
		for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
			entries, next, err := c.Store.BrowseQueue(ctx, kind.Of(channel.Name), cursor, upgradePageSize)
			if err != nil {
				return nil, err
			}
			for i := range entries {
				if needsUpgrade(&entries[i], channel) {
					ids[entries[i].ID] = struct{}{}
				}
			}
			cursor = next
		}
	}
	return ids, nil
}
