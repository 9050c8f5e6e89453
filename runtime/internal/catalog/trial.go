package catalog

import (
	"context"
	"crypto/rand"

	"github.com/sluice/sluice/runtime/model"
)

// NewTrialChannel returns a channel that runs source and is not stored. It has the settings of the channel name, if that exists,
// without its secrets. The caller must call unload unless there is an error.
func (c *Catalog) NewTrialChannel(ctx context.Context, name string, source model.Script, uploaderChannels []string) (channel *Channel, unload func(), err error) {
	if err := model.CheckName("channel", name); err != nil {
		return nil, nil, err
	}
	upload, err := c.buildScript(ctx, source)
	if err != nil {
		return nil, nil, err
	}
	if err := c.Refresh(ctx); err != nil {
		return nil, nil, err
	}
	var settings model.Settings
	if existing := c.GetChannel(name); existing != nil {
		settings = existing.record.Settings
		settings.Processor, settings.Records, settings.Secrets = "", nil, nil
	}
	release := c.newRelease(upload)
	// A hash of its own keeps unload from evicting a deployed copy of the script.
	release.Hash, release.UploaderChannels = "trial-"+rand.Text(), uploaderChannels
	unload = func() { c.Engine.UnloadModule(release.Hash) }
	info, err := c.prepareUpload(ctx, release, settings.WithDefaults(), upload)
	if err != nil {
		unload()
		return nil, nil, err
	}
	release.Steps, release.Warnings = info.Steps, info.Warnings
	channel = c.newChannel(name, channelRecord{Settings: settings, Releases: []Release{release}}, nil)
	channel.Processor = moduleProcessor{c.newModule(release, channel.Settings, &upload), release.Steps}
	return channel, unload, nil
}
