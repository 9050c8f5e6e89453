package catalog

import (
	"context"
	"crypto/rand"
	"errors"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor/script"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/model"
)

// Deployment holds the options of Deploy and DeployScript.
type Deployment struct {
	// ID, unless empty, identifies the deployment to CancelDeployment.
	ID     string
	Warmup model.Warmup
	// Settings is nil if the channel keeps its settings. A processor other than wasm is then replaced only if Force is true.
	Settings *model.Settings
	Force    bool
	// UploaderChannels is nil if the uploader may use every channel.
	UploaderChannels []string
}

// Deploy verifies that binary starts, and makes it the channel's module.
func (c *Catalog) Deploy(ctx context.Context, name string, binary []byte, entry string, deployment Deployment) (model.ChannelInfo, error) {
	return c.deployUpload(ctx, name, upload{binary: binary, entry: entry}, deployment)
}

// upload is a module or a script that is being deployed.
type upload struct {
	binary []byte
	entry  string
	warmup model.Warmup
	// script, artifact and runtime are set for a script. The components of script have no Content.
	script   *ScriptVersion
	artifact script.Artifact
	runtime  script.Runtime
}

func (c *Catalog) deployUpload(ctx context.Context, name string, upload upload, deployment Deployment) (model.ChannelInfo, error) {
	if deployment.ID != "" {
		if err := model.CheckName("deployment", deployment.ID); err != nil {
			return model.ChannelInfo{}, err
		}
	}
	upload.warmup = deployment.Warmup
	release, err := c.prepareRelease(ctx, name, upload, deployment.Settings)
	if err != nil {
		return model.ChannelInfo{}, err
	}
	// Redeploying a module repairs its stored copy, if that is damaged.
	if version, isStored := c.findVersion(release.Hash); isStored {
		if err := c.Store.RepairPayload(ctx, version.Binary, upload.binary); err != nil {
			return model.ChannelInfo{}, err
		}
		if err := c.repairWarmup(ctx, version, upload.warmup); err != nil {
			return model.ChannelInfo{}, err
		}
		if err := c.repairComponents(ctx, upload.runtime); err != nil {
			return model.ChannelInfo{}, err
		}
	}
	return c.updateChannel(ctx, name, func(d *channelDraft) error {
		d.deploymentID = deployment.ID
		if deployment.Settings != nil {
			if err := d.replaceSettings(*deployment.Settings); err != nil {
				return err
			}
		}
		if err := d.switchToModule(deployment.Force); err != nil {
			return err
		}
		release := release
		// A release that the channel already retains without UploaderChannels stays unrestricted, since the upload adds no code.
		if index := findReleaseIndex(d.Releases, release.Hash); index < 0 || d.Releases[index].UploaderChannels != nil || d.Releases[index].Entry != upload.entry {
			release.UploaderChannels = deployment.UploaderChannels
		}
		if version, isStored := c.findVersion(release.Hash); isStored {
			release.Version = version
		} else {
			d.batch.EnforceQuota()
			release.Binary = d.batch.AddChunks(modulePrefix+release.Hash+"/", upload.binary)
			if err := stageWarmup(d, &release.Version, upload.warmup); err != nil {
				return err
			}
			if upload.script != nil {
				release.Script = new(*upload.script)
				release.Script.Engine, release.Script.Prelude = c.stageComponent(d, upload.runtime.Engine), c.stageComponent(d, upload.runtime.Prelude)
			}
		}
		return c.promoteRelease(ctx, d, release)
	})
}

// switchToModule sets the draft's processor to wasm. It replaces another processor only if force is true.
func (d *channelDraft) switchToModule(force bool) error {
	if processor := d.Settings.WithDefaults().Processor; processor != model.ProcessorWasm && !force {
		return model.ErrConflict.Errorf("the channel %q has the processor %q, which takes no module: check the channel's name, or use force, which removes its processor and records settings and runs its queued messages on the module", d.name, processor)
	}
	d.Settings.Processor, d.Settings.Records = "", nil
	return nil
}

// prepareRelease validates and compiles upload. That is slow, so it runs without updateLock.
func (c *Catalog) prepareRelease(ctx context.Context, name string, upload upload, settings *model.Settings) (Release, error) {
	if err := c.checkUpload(name, upload, settings); err != nil {
		return Release{}, err
	}
	if err := c.Refresh(ctx); err != nil {
		return Release{}, err
	}
	if settings == nil {
		settings = new(model.Settings)
		if channel := c.GetChannel(name); channel != nil {
			settings = &channel.Settings
		}
	}
	release := c.newRelease(upload)
	if version, isStored := c.findVersion(release.Hash); isStored {
		release.Version = version
	}
	info, err := c.prepareUpload(ctx, release, settings.WithDefaults(), upload)
	if err != nil && !c.isCurrentModule(release.Hash) {
		c.Engine.UnloadModule(release.Hash)
	}
	release.Steps, release.Warnings = info.Steps, info.Warnings
	return release, err
}

// newRelease returns a release of upload with a new seed, and nothing stored.
func (c *Catalog) newRelease(upload upload) Release {
	now := c.Store.Now().UTC()
	version := Version{Hash: model.ComputeVersion(upload.binary, upload.warmup), Seed: make([]byte, len(wasm.ModuleSpec{}.Seed)), Started: now, Script: upload.script}
	version.Warmup.Hash = upload.warmup.Hash()
	rand.Read(version.Seed)
	return Release{Version: version, Entry: upload.entry, Deployed: now}
}

func (c *Catalog) checkUpload(name string, upload upload, settings *model.Settings) error {
	if err := model.CheckName("channel", name); err != nil {
		return err
	}
	if err := upload.warmup.Check(); err != nil {
		return err
	}
	if len(upload.binary) == 0 {
		return model.ErrInvalidModule.Errorf("the module is empty: send the bytes of a .wasm file")
	}
	if settings != nil {
		if processor := settings.WithDefaults().Processor; processor != model.ProcessorWasm {
			return model.ErrInvalid.Errorf("the processor %q takes no module: leave out one or the other", processor)
		}
		if err := c.ValidateSettings(settings); err != nil {
			return err
		}
	}
	if upload.script != nil {
		return nil // buildScript checked the size of its source.
	}
	return model.CheckSize("module", int64(len(upload.binary)), c.Limits.Module)
}

// prepareUpload is prepareModule for a release that may not be stored yet.
func (c *Catalog) prepareUpload(ctx context.Context, release Release, settings model.Settings, upload upload) (wasm.ModuleInfo, error) {
	info, err := c.prepareModule(ctx, release, settings, &upload)
	if err != nil && upload.script != nil && c.compilerLock.TryAcquire(1) {
		defer c.compilerLock.Release(1)
		err = upload.artifact.RefineSyntaxError(ctx, err)
	}
	return info, err
}

// prepareModule compiles and initializes release under settings, and adds an error code to a failure.
func (c *Catalog) prepareModule(ctx context.Context, release Release, settings model.Settings, upload *upload) (wasm.ModuleInfo, error) {
	info, err := c.newModule(release, settings, upload).Prepare(ctx)
	switch {
	case errors.Is(err, budget.ErrExhausted):
		err = model.ErrBusy.Errorf("%w", err)
	case errors.Is(err, wasm.ErrRejected):
		err = model.ErrInvalidModule.Errorf("%w", err)
	}
	return info, err
}
