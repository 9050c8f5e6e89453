package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const configPrefix = "notify/"

// configQueueKinds lists the queues that must be empty when a notify configuration is deleted.
var configQueueKinds = []storage.QueueKind{storage.QueuePending, storage.QueueReturned, storage.QueueWaiters}

// NotifyConfig is the in-memory form of a notify configuration.
type NotifyConfig struct {
	model.NotifyConfigInfo
	// DataSchema is nil if the configuration's notifications carry no data.
	DataSchema *schema.Schema
	// Deleted is closed when the configuration is deleted.
	Deleted chan struct{}
}

// applyConfigRecord updates this node's copy of a notify configuration.
func (c *Catalog) applyConfigRecord(name string, stored storage.Record) {
	previous := c.GetConfig(name)
	if stored.Version != 0 {
		config := &NotifyConfig{Deleted: make(chan struct{})}
		err := jsoncodec.Unmarshal(stored.Value, &config.NotifyConfigInfo)
		if err == nil {
			if previous != nil {
				config.Deleted = previous.Deleted
			}
			config.DataSchema = schema.NewLazy(config.Schema)
			c.configs.Store(name, config)
			return
		}
		c.Logger.Error("a stored notify configuration is malformed: put it again", "config", name, "error", err)
	}
	if previous != nil {
		c.configs.Delete(name)
		close(previous.Deleted)
	}
}

// GetGuardedReceiver returns the channel that receives config's notifications for key, or nil.
// It makes batch fail with a conflict unless this node's cache is current at the commit.
func (c *Catalog) GetGuardedReceiver(batch *storage.Batch, config, key string) *Channel {
	c.mirror.AddGuard(batch)
	return cmp.Or(c.findReceiver(model.Receive{Config: config, Key: key}), c.findReceiver(model.Receive{Config: config}))
}

// LookupConfig returns a cached notify configuration. On a miss it refreshes the cache.
func (c *Catalog) LookupConfig(ctx context.Context, name string) (*NotifyConfig, error) {
	if c.GetConfig(name) == nil {
		if err := c.Refresh(ctx); err != nil {
			return nil, err
		}
	}
	if config := c.GetConfig(name); config != nil {
		return config, nil
	}
	return nil, NewConfigNotFoundError(name)
}

// NewConfigNotFoundError returns the error for a notify configuration that does not exist.
func NewConfigNotFoundError(name string) error {
	return model.ErrNotFound.Errorf("there is no notify configuration %.140q: check the name, or create it first", name)
}

// ListConfigs returns every notify configuration, sorted by name.
func (c *Catalog) ListConfigs(ctx context.Context) ([]model.NotifyConfigInfo, error) {
	err := c.Refresh(ctx)
	var list []model.NotifyConfigInfo
	for _, config := range c.configs.All() {
		list = append(list, config.NotifyConfigInfo)
	}
	slices.SortFunc(list, func(a, b model.NotifyConfigInfo) int { return cmp.Compare(a.Name, b.Name) })
	return list, err
}

// PutConfig creates or replaces a notify configuration.
func (c *Catalog) PutConfig(ctx context.Context, name string, config model.NotifyConfig, precondition model.Precondition) (model.NotifyConfigInfo, error) {
	info := model.NotifyConfigInfo{Name: name, Updated: c.Store.Now().UTC(), NotifyConfig: config}
	if err := cmp.Or(model.CheckName("notify configuration", name), config.Check(), schema.Check(config.Schema)); err != nil {
		return info, err
	}
	return info, c.updateConfig(ctx, name, precondition, func(batch *storage.Batch) error {
		addedBytes := len(name) + len(config.Schema)
		if previous := c.GetConfig(name); previous != nil {
			addedBytes = len(config.Schema) - len(previous.Schema)
		}
		if err := c.checkGrowth(addedBytes); err != nil {
			return err
		}
		batch.EnforceQuota()
		return batch.SetJSONRecord(configPrefix+name, info)
	})
}

// DeleteConfig removes a notify configuration. Unless force is set, it must have no notification or waiter.
func (c *Catalog) DeleteConfig(ctx context.Context, name string, force bool, precondition model.Precondition) error {
	if err := c.Refresh(ctx); err != nil {
		return err
	}
	if c.GetConfig(name) == nil {
		return NewConfigNotFoundError(name)
	}
	// Check the precondition here too, since a forced deletion purges before its commit.
	if err := c.checkConfigPrecondition(name, precondition); err != nil {
		return err
	}
	if force {
		if err := c.purgeConfig(ctx, name); err != nil {
			return err
		}
	}
	err := c.updateConfig(ctx, name, precondition, func(batch *storage.Batch) error {
		if !force {
			batch.ExpectEmpty(name, configQueueKinds)
		}
		batch.DeleteRecord(configPrefix + name)
		batch.MarkDraining()
		return nil
	})
	if _, isNotEmpty := errors.AsType[*storage.QueueFullError](err); isNotEmpty {
		return model.ErrConflict.Errorf("the notify configuration %q has notifications or waiters: let them end, or delete with force", name)
	}
	return err
}

// updateConfig commits the writes that edit adds to its batch, if precondition holds for the configuration name.
func (c *Catalog) updateConfig(ctx context.Context, name string, precondition model.Precondition, edit func(*storage.Batch) error) error {
	return c.mirror.Update(ctx, func(batch *storage.Batch) error {
		return cmp.Or(c.checkConfigPrecondition(name, precondition), edit(batch))
	})
}

// purgeConfig ends the parked waits on the configuration name with the edge not_found, and empties its configQueueKinds.
func (c *Catalog) purgeConfig(ctx context.Context, name string) error {
	result := &storage.Outcome{Edges: abi.Edges{abi.EdgeNotFound}, Error: fmt.Sprintf("the notify configuration %q was deleted", name)}
	_, err := c.Store.EmptyQueue(ctx, storage.QueueWaiters.Of(name), func(batch *storage.Batch, entry *storage.Entry) {
		batch.DiscardEntry(entry)
		if waiter := entry.ToWaiter(); waiter.IsParked() {
			batch.ResumeWaiter(&waiter, result, c.Store.Now())
		}
	})
	for i := 0; i < len(configQueueKinds) && err == nil; i++ {
		_, err = c.Store.PurgeQueue(ctx, configQueueKinds[i].Of(name))
	}
	return err
}
