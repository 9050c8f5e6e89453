package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// channelDraft is an uncommitted update of one channel.
type channelDraft struct {
	channelRecord
	name      string
	exists    bool
	isDeleted bool
	// channel is the channel as it was read, or nil if it does not exist.
	channel *Channel
	batch   storage.Batch
	// deploymentID is set by a deployment that can be cancelled.
	deploymentID string
}

// updateChannel applies edit to a draft of the channel name and commits it, retrying after a concurrent update of the catalog.
// It deletes the modules that no channel retains any more.
func (c *Catalog) updateChannel(ctx context.Context, name string, edit func(*channelDraft) error) (model.ChannelInfo, error) {
	if err := model.CheckName("channel", name); err != nil {
		return model.ChannelInfo{}, err
	}
	for {
		info, err := c.tryUpdateChannel(ctx, name, edit)
		if storage.IsPurgePending(err, name) {
			// A new channel must not inherit the messages or state of a deleted one.
			if err := c.Store.PurgeChannel(ctx, name, storage.AllPages); err != nil {
				return info, err
			}
		} else if !storage.IsConflict(err) {
			return info, err
		}
	}
}

// updateExistingChannel is updateChannel for a channel that must exist and satisfy precondition.
func (c *Catalog) updateExistingChannel(ctx context.Context, name string, precondition model.Precondition, edit func(*channelDraft) error) (model.ChannelInfo, error) {
	return c.updateChannel(ctx, name, func(d *channelDraft) error {
		if !d.exists {
			return newChannelNotFoundError(name)
		}
		if err := d.checkPrecondition(precondition); err != nil {
			return err
		}
		return edit(d)
	})
}

func (c *Catalog) tryUpdateChannel(ctx context.Context, name string, edit func(*channelDraft) error) (info model.ChannelInfo, err error) {
	if err := c.updateLock.Acquire(ctx, 1); err != nil {
		return info, err
	}
	defer c.updateLock.Release(1)
	base, err := c.mirror.Refresh(ctx)
	if err != nil {
		return info, err
	}
	d := &channelDraft{name: name, channel: c.GetChannel(name)}
	if d.channel != nil {
		d.channelRecord, d.exists = d.channel.record, true
	} else {
		d.batch.ExpectNoPurge(name)
	}
	before := d.channelRecord
	if err := edit(d); err != nil {
		return info, err
	}
	storesModule := d.batch.Size() > 0
	if err := c.stageDeploymentCommit(ctx, d); err != nil {
		return info, err
	}
	if d.exists && !d.isDeleted && isSameJSON(before, d.channelRecord) {
		return d.channel.Info(), nil
	}
	retained := collectStoredVersions(d.Releases)
	for hash, version := range collectStoredVersions(before.Releases) {
		if usage, _ := c.modules.Load(hash); usage.retainedCount <= 1 && retained[hash].Hash == "" {
			d.batch.DeletePrefix(version.Binary.Prefix)
		}
	}
	d.Updated = c.Store.Now().UTC()
	d.renewRevision(before)
	d.recordReplacedSecrets(before)
	if d.isDeleted {
		d.batch.DeleteRecord(channelPrefix + name)
		d.batch.MarkDraining()
	} else if err := c.stageChannelRecord(ctx, d, before); err != nil {
		return info, err
	}
	if addedBytes := measureVariableSettings(d.Settings) - measureVariableSettings(before.Settings); !d.exists || !d.isDeleted && addedBytes > 0 {
		if err := c.checkGrowth(max(addedBytes, len(name))); err != nil {
			return info, err
		}
		d.batch.EnforceQuota()
	} else if !storesModule {
		// A full store must accept a change such as a resume, which may be needed to drain it.
		d.batch.MarkDraining()
	}
	// Deliver the notifications that were stored before this channel became their receiver.
	if receive := d.Settings.Receive; receive.Config != "" && !d.isDeleted {
		d.batch.AddMatchTask(storage.MatchTask{Config: receive.Config, Key: receive.Key, IsForAllKeys: receive.Key == ""}, d.Updated)
	}
	if err := c.mirror.Commit(ctx, base, &d.batch); err != nil {
		return info, err
	}
	return c.newChannel(name, d.channelRecord, nil).Info(), nil
}

func isSameJSON(a, b channelRecord) bool {
	first, err := jsoncodec.Marshal(a)
	second, _ := jsoncodec.Marshal(b)
	return err == nil && bytes.Equal(first, second)
}

// Put creates a channel or replaces its settings.
func (c *Catalog) Put(ctx context.Context, name string, settings model.Settings, precondition model.Precondition) (model.ChannelInfo, error) {
	return c.updateChannel(ctx, name, func(d *channelDraft) error {
		if err := d.checkPrecondition(precondition); err != nil {
			return err
		}
		return c.applySettings(ctx, d, settings)
	})
}

// Ensure creates a channel with settings, unless the channel exists.
func (c *Catalog) Ensure(ctx context.Context, name string, settings model.Settings) error {
	if c.GetChannel(name) != nil || c.mirror.GetDamage(channelPrefix+name) != nil {
		return nil
	}
	_, err := c.updateChannel(ctx, name, func(d *channelDraft) error {
		if d.exists {
			return nil
		}
		return c.applySettings(ctx, d, settings)
	})
	return err
}

// Patch applies a JSON merge patch to a channel's settings.
func (c *Catalog) Patch(ctx context.Context, name string, patch []byte, precondition model.Precondition) (model.ChannelInfo, error) {
	// Decode the patch on its own first, so that errors refer to the user's text.
	// That is case-sensitive because the merge is, and would ignore a name in another case.
	if err := strictjson.DecodeCaseSensitive(patch, new(model.Settings)); err != nil {
		return model.ChannelInfo{}, model.ErrInvalid.Errorf("settings: %w", err)
	}
	return c.updateExistingChannel(ctx, name, precondition, func(d *channelDraft) error {
		settings, err := applyPatch(d.Settings, patch)
		if err != nil {
			return model.ErrInvalid.Errorf("settings: %w", err)
		}
		return c.applySettings(ctx, d, settings)
	})
}

// SetPaused pauses or resumes the processing of a channel's queued messages.
func (c *Catalog) SetPaused(ctx context.Context, name string, paused bool) (model.ChannelInfo, error) {
	return c.updateExistingChannel(ctx, name, nil, func(d *channelDraft) error {
		d.Paused = paused
		return nil
	})
}

// ValidateSettings returns an error if settings are invalid or exceed the tenant's caps.
func (c *Catalog) ValidateSettings(settings *model.Settings) error {
	return cmp.Or(ValidateSettings(settings), c.checkCaps(settings))
}

// ValidateSettings returns an error if settings are invalid for any tenant.
func ValidateSettings(settings *model.Settings) error {
	if err := settings.Check(); err != nil {
		return err
	}
	if _, err := egress.ParsePolicy(settings.Allow.Hosts); err != nil {
		return fieldpath.Wrap("allow.hosts", model.ErrInvalid.Errorf("allow.hosts: %w", err))
	}
	switch readsRecords := model.ReadsRecords(settings.Processor); {
	case readsRecords && schema.NewLazy(settings.Schema) != nil:
		return fieldpath.Wrap("schema", model.ErrInvalid.Errorf("a record file is not JSON, so it takes no schema: describe its fields in records, or put the schema on the channel records.to"))
	case readsRecords:
		_, err := newRecordProcessor(settings)
		return err
	case settings.Records != nil:
		return fieldpath.Wrap("records", model.ErrInvalid.Errorf(`the setting records needs the processor "csv" or "fixed-length"`))
	}
	return schema.Check(settings.Schema)
}

// applySettings validates settings and sets them in d. It rejects a lower memory or timeout under which the current module cannot start.
func (c *Catalog) applySettings(ctx context.Context, d *channelDraft, settings model.Settings) error {
	if err := c.ValidateSettings(&settings); err != nil {
		return err
	}
	previous, next := d.Settings.WithDefaults(), settings.WithDefaults()
	if err := d.replaceSettings(settings); err != nil {
		return err
	}
	if len(d.Releases) > 0 && next.Processor == model.ProcessorWasm && (next.Memory < previous.Memory || next.Timeout < previous.Timeout) {
		_, err := c.prepareModule(ctx, d.Releases[0], next, nil)
		return err
	}
	return nil
}

// inlinePurgePages is how many pages Delete purges before it returns, which is enough for a small channel.
const inlinePurgePages = 12

// Delete removes a channel immediately. A maintenance task purges the queues and state that remain when it returns.
// Unless force is true, the channel must hold no unfinished or failed message.
func (c *Catalog) Delete(ctx context.Context, name string, force bool, precondition model.Precondition) error {
	_, err := c.updateExistingChannel(ctx, name, precondition, func(d *channelDraft) error {
		d.isDeleted, d.Releases = true, nil
		if !force {
			d.batch.ExpectMaxDepth(storage.NewDepthQueues(name), 0)
		}
		return d.batch.SchedulePurge(name, force, c.Store.Now())
	})
	if _, holdsMessages := errors.AsType[*storage.QueueFullError](err); holdsMessages {
		return model.ErrConflict.Errorf("the channel %q holds unfinished or failed messages: let them finish or purge them, or delete with force", name)
	}
	if err == nil {
		_ = c.Store.PurgeChannel(ctx, name, inlinePurgePages) // After an error the scheduled task does this work.
	}
	return err
}
