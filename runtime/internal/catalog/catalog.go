// Package catalog stores a tenant's channels, module versions and notify configurations.
// Every node caches them in memory, so that a call does not read the store.
package catalog

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog/keyring"
	"github.com/sluice/sluice/runtime/internal/catalog/metering"
	"github.com/sluice/sluice/runtime/internal/catalog/tenantlog"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// headKey is the key of the record that every update rewrites, and the topic on which updates are published.
	headKey       = "catalog"
	channelPrefix = "channel/"
	modulePrefix  = "module/"

	// cacheMissTimeout limits how long the lookup of an uncached channel waits for the store.
	cacheMissTimeout = 500 * time.Millisecond
)

// Config holds a catalog's dependencies.
type Config struct {
	Store  *storage.TenantStore
	Engine *wasm.Engine
	// Budget is the tenant's share of the node's memory, to which its modules are charged.
	Budget    *budget.Budget
	Functions map[string]processor.Processor
	Limits    model.Limits
	Logger    *slog.Logger
	Keys      keyring.Keyring
	// Node names this node in the tenant's log.
	Node string
}

// Catalog is a node's cache of one tenant's channels and notify configurations, and the means to update them.
type Catalog struct {
	Config
	// Usage and Log record the activity of the channels.
	Usage  *metering.Recorder
	Log    *tenantlog.Log
	mirror *storage.Mirror
	index
	caps atomic.Pointer[Caps]
	// format1Checks maps the name of each channel that has Format1Secrets to a format1Check.
	format1Checks sync.Map
	// updateLock serializes this node's channel updates, which would otherwise conflict with each other.
	updateLock *semaphore.Weighted
	// compilerLock limits the tenant to one of the node's TypeScript compilers, so that its slow sources do not delay other tenants.
	compilerLock *semaphore.Weighted
}

// Open loads the tenant's catalog from the store.
func Open(ctx context.Context, config Config) (*Catalog, error) {
	c := &Catalog{Config: config, index: newIndex(), updateLock: semaphore.NewWeighted(1), compilerLock: semaphore.NewWeighted(1)}
	c.Usage, c.Log = metering.NewRecorder(config.Store), tenantlog.New(config.Store, config.Node, config.Logger)
	c.mirror = config.Store.NewMirror(storage.MirrorConfig{HeadKey: headKey, Prefixes: []string{channelPrefix, configPrefix}, Apply: c.applyRecord})
	return c, c.Refresh(ctx)
}

// WatchStore applies the updates that other nodes publish, until ctx ends.
func (c *Catalog) WatchStore(ctx context.Context) { c.mirror.Follow(ctx, c.Logger) }

// Refresh applies every update that has been committed to the cache.
func (c *Catalog) Refresh(ctx context.Context) error {
	_, err := c.mirror.Refresh(ctx)
	return err
}

// Lookup returns a cached channel. On a miss it refreshes the cache, since another node may have just created the channel.
func (c *Catalog) Lookup(ctx context.Context, name string) (*Channel, error) {
	if channel := c.GetChannel(name); channel != nil {
		return channel, nil
	}
	missCtx, cancel := context.WithTimeout(ctx, cacheMissTimeout)
	defer cancel()
	channel, err := c.refreshAndGetChannel(missCtx, name)
	if err != nil && model.CodeOf(err) == "" && ctx.Err() == nil {
		return nil, model.ErrUnavailable.Errorf("this node knows no channel %.140q, and the store did not answer: try again", name)
	}
	return channel, err
}

func (c *Catalog) refreshAndGetChannel(ctx context.Context, name string) (*Channel, error) {
	if err := model.CheckName("channel", name); err != nil {
		return nil, model.ErrChannelNotFound.Errorf("there is no such channel: %s", err.Error())
	}
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	if channel := c.GetChannel(name); channel != nil {
		return channel, nil
	}
	return nil, cmp.Or(c.mirror.GetDamage(channelPrefix+name), newChannelNotFoundError(name))
}

func newChannelNotFoundError(name string) error {
	return model.ErrChannelNotFound.Errorf("there is no channel %q: check the name, or deploy it first", name)
}

// Describe returns the latest state of a channel.
func (c *Catalog) Describe(ctx context.Context, name string) (model.ChannelInfo, error) {
	channel, err := c.refreshAndGetChannel(ctx, name)
	if err != nil {
		return model.ChannelInfo{}, err
	}
	return channel.Info(), nil
}

// List returns the latest state of every channel, sorted by name.
func (c *Catalog) List(ctx context.Context) ([]model.ChannelInfo, error) {
	if err := c.Refresh(ctx); err != nil {
		return nil, err
	}
	list := make([]model.ChannelInfo, 0, c.channels.Size())
	for _, channel := range c.channels.All() {
		list = append(list, channel.Info())
	}
	slices.SortFunc(list, func(a, b model.ChannelInfo) int { return cmp.Compare(a.Name, b.Name) })
	return list, nil
}

// GetStats returns each channel's queue depths and this node's run counts, sorted by name.
func (c *Catalog) GetStats(ctx context.Context) (model.Stats, error) {
	channels := maps.Collect(c.channels.All())
	stats := model.Stats{Channels: make([]model.ChannelStats, 0, len(channels))}
	for _, name := range slices.Sorted(maps.Keys(channels)) {
		meters := channels[name].Meters
		stats.Channels = append(stats.Channels, model.ChannelStats{Name: name, Calls: meters.Calls.Snapshot(), Queued: meters.Queued.Snapshot()})
	}
	err := c.Store.FillStats(ctx, &stats)
	return stats, err
}
