package catalog

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/puzpuzpuz/xsync/v4"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// index is this node's cache of a tenant's channels and notify configurations. Only the mirror writes to it, from one goroutine at a time.
type index struct {
	channels *xsync.Map[string, *Channel]
	configs  *xsync.Map[string, *NotifyConfig]
	// receivers holds the sorted names of the channels that have each receive setting.
	receivers *xsync.Map[model.Receive, []string]
	// modules is keyed by content hash.
	modules  *xsync.Map[string, moduleUsage]
	listener atomic.Pointer[func(channel string)]
	// recordSizes maps a record's key to its stored size, and totalRecordBytes is their sum. Only the mirror reads recordSizes.
	recordSizes      map[string]int
	totalRecordBytes atomic.Int64
}

// moduleUsage counts the channels that retain a module, and those of them that have it as their current version.
type moduleUsage struct {
	version                     Version
	retainedCount, currentCount int
}

func newIndex() index {
	return index{
		channels: xsync.NewMap[string, *Channel](), configs: xsync.NewMap[string, *NotifyConfig](),
		receivers: xsync.NewMap[model.Receive, []string](), modules: xsync.NewMap[string, moduleUsage](),
		recordSizes: map[string]int{},
	}
}

// GetChannel returns this node's copy of a channel, or nil. It does not read the store.
func (x *index) GetChannel(name string) *Channel {
	channel, _ := x.channels.Load(name)
	return channel
}

// GetConfig returns this node's copy of a notify configuration, or nil. It does not read the store.
func (x *index) GetConfig(name string) *NotifyConfig {
	config, _ := x.configs.Load(name)
	return config
}

// WatchChannels calls listener with the name of each channel that exists, and from then on
// of each that is created, changed or deleted. It replaces any earlier listener.
func (x *index) WatchChannels(listener func(channel string)) {
	x.listener.Store(&listener)
	for name := range x.channels.All() {
		listener(name)
	}
}

// findReceiver returns the first channel by name that has the setting receive, so that every node selects the same, or nil.
func (x *index) findReceiver(receive model.Receive) *Channel {
	if names, ok := x.receivers.Load(receive); ok {
		return x.GetChannel(names[0])
	}
	return nil
}

// findVersion returns the stored module with this hash, if a channel retains it.
func (x *index) findVersion(hash string) (Version, bool) {
	usage, ok := x.modules.Load(hash)
	return usage.version, ok
}

func (x *index) isCurrentModule(hash string) bool {
	usage, _ := x.modules.Load(hash)
	return usage.currentCount > 0
}

// applyRecord implements storage.MirrorConfig.Apply.
func (c *Catalog) applyRecord(stored storage.Record) error {
	c.totalRecordBytes.Add(int64(len(stored.Value) - c.recordSizes[stored.Key]))
	c.recordSizes[stored.Key] = len(stored.Value)
	if stored.Version == 0 {
		delete(c.recordSizes, stored.Key)
	}
	if name, ok := strings.CutPrefix(stored.Key, channelPrefix); ok {
		c.replaceChannel(name, c.decodeChannel(name, stored))
	} else {
		c.applyConfigRecord(strings.TrimPrefix(stored.Key, configPrefix), stored)
	}
	return nil
}

// decodeChannel returns nil for a record that is deleted or malformed.
func (c *Catalog) decodeChannel(name string, stored storage.Record) *Channel {
	if stored.Version == 0 {
		return nil
	}
	var decoded channelRecord
	if err := cmp.Or(jsoncodec.Unmarshal(stored.Value, &decoded), decoded.Settings.Check()); err != nil {
		c.Logger.Error("a stored channel is malformed: deploy it again", "channel", name, "error", err)
		return nil
	}
	decoded.keepFormat1Concurrency()
	return c.newChannel(name, c.decryptSecrets(name, decoded), c.GetChannel(name))
}

// replaceChannel stores next under name, or deletes the channel if next is nil.
func (c *Catalog) replaceChannel(name string, next *Channel) {
	previous := c.GetChannel(name)
	// Add before subtracting, so that a reader never misses a module or receiver that both versions have.
	if next != nil {
		c.countModules(next, 1)
		c.indexReceiver(next, true)
		c.channels.Store(name, next)
	} else {
		c.channels.Delete(name)
	}
	if previous != nil {
		c.countModules(previous, -1)
		if next == nil || next.Settings.Receive != previous.Settings.Receive {
			c.indexReceiver(previous, false)
		}
		if hash := previous.Release.Hash; hash != "" && !c.isCurrentModule(hash) {
			c.Engine.UnloadModule(hash)
		}
	}
	if listener := c.listener.Load(); listener != nil {
		(*listener)(name)
	}
}

// countModules adds delta to the usage of each module that channel retains.
func (x *index) countModules(channel *Channel, delta int) {
	for hash, version := range collectStoredVersions(channel.record.Releases) {
		usage, _ := x.modules.Load(hash)
		if delta > 0 {
			usage.version = version
		}
		usage.retainedCount += delta
		if hash == channel.Release.Hash {
			usage.currentCount += delta
		}
		if usage.retainedCount == 0 {
			x.modules.Delete(hash)
		} else {
			x.modules.Store(hash, usage)
		}
	}
}

// collectStoredVersions returns the modules and script components that releases retain, by hash.
func collectStoredVersions(releases []Release) map[string]Version {
	versions := map[string]Version{}
	for _, release := range releases {
		for _, version := range release.listStoredVersions() {
			versions[version.Hash] = version
		}
	}
	return versions
}

// indexReceiver adds channel to the receivers of its receive setting, or removes it if isReceiver is false.
func (x *index) indexReceiver(channel *Channel, isReceiver bool) {
	receive := channel.Settings.Receive
	names, _ := x.receivers.Load(receive)
	index, isListed := slices.BinarySearch(names, channel.Name)
	switch {
	case receive.Config == "" || isListed == isReceiver:
	case isReceiver:
		x.receivers.Store(receive, slices.Concat(names[:index], []string{channel.Name}, names[index:]))
	case len(names) == 1:
		x.receivers.Delete(receive)
	default:
		x.receivers.Store(receive, slices.Concat(names[:index], names[index+1:]))
	}
}

func findReleaseIndex(releases []Release, hash string) int {
	return slices.IndexFunc(releases, func(r Release) bool { return r.Hash == hash })
}
