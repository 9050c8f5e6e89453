package catalog

import (
	"context"
	"slices"

	"github.com/sluice/sluice/runtime/model"
)

// promoteRelease makes release the draft's current one. It drops the releases beyond retainedReleaseCount that no message has pinned.
func (c *Catalog) promoteRelease(ctx context.Context, d *channelDraft, release Release) error {
	older := slices.DeleteFunc(slices.Clone(d.Releases), func(r Release) bool { return r.Hash == release.Hash })
	d.Releases = []Release{release}
	for _, old := range older {
		if len(d.Releases) >= retainedReleaseCount {
			isPinned, err := c.Store.IsVersionPinned(ctx, d.name, old.Hash)
			if err != nil {
				return err
			}
			if !isPinned {
				continue
			}
		}
		d.Releases = append(d.Releases, old)
	}
	return nil
}

// ListVersions returns the releases that a channel retains, newest first.
func (c *Catalog) ListVersions(ctx context.Context, name string) (list []model.VersionInfo, err error) {
	channel, err := c.refreshAndGetChannel(ctx, name)
	if err != nil {
		return nil, err
	}
	for _, r := range channel.record.Releases {
		kind, sourceHash := r.describeKind()
		list = append(list, model.VersionInfo{
			Kind: kind, SourceHash: sourceHash, WarmupHash: r.Warmup.Hash,
			Version: r.Hash, Entry: r.Entry, Size: r.Binary.Size(), Deployed: r.Deployed, Warnings: r.Warnings, Current: r.Hash == channel.Release.Hash,
		})
	}
	return list, nil
}

// Rollback redeploys the version whose hash starts with prefix or, if prefix is empty, the newest version that is not current.
func (c *Catalog) Rollback(ctx context.Context, name, prefix string, force bool) (model.ChannelInfo, error) {
	return c.updateExistingChannel(ctx, name, nil, func(d *channelDraft) error {
		candidates := d.Releases
		if prefix == "" && len(candidates) > 0 && d.channel.IsSandboxed() {
			candidates = candidates[1:]
		}
		if prefix == "" && len(candidates) == 0 {
			return model.ErrConflict.Errorf("the channel %q has no earlier version: deploy the module that you want", name)
		}
		release, err := selectRelease(name, candidates, prefix)
		if err != nil {
			return err
		}
		release.Deployed = c.Store.Now().UTC()
		if err := d.switchToModule(force); err != nil {
			return err
		}
		if _, err := c.prepareModule(ctx, release, d.Settings.WithDefaults(), nil); err != nil {
			return err
		}
		return c.promoteRelease(ctx, d, release)
	})
}
