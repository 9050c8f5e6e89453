package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime/internal/processor/script"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// ScriptVersion is the part of a Version that only a script has. Its Version.Binary is an encoded script.Artifact.
type ScriptVersion struct {
	Language   model.Kind `json:"language"`
	SourceHash string     `json:"sourceHash"`
	Engine     Component  `json:"engine"`
	Prelude    Component  `json:"prelude"`
}

// Component is a stored engine or prelude. A tenant stores each once, for as long as a version pins it.
type Component struct {
	Hash    string          `json:"hash"`
	Content storage.Payload `json:"content"`
}

// getKey returns the component's key in index.modules. It differs from that of a module with the same content.
func (c Component) getKey() string { return "script-" + c.Hash }

// listStoredVersions returns v, and a Version for its samples and for each component that it pins.
func (v Version) listStoredVersions() []Version {
	versions := []Version{v}
	if v.Warmup.Hash != "" {
		versions = append(versions, Version{Hash: v.getWarmupKey(), Binary: v.Warmup.Samples})
	}
	if v.Script != nil {
		engine, prelude := v.Script.Engine, v.Script.Prelude
		versions = append(versions, Version{Hash: engine.getKey(), Binary: engine.Content}, Version{Hash: prelude.getKey(), Binary: prelude.Content})
	}
	return versions
}

// describeKind returns the version's kind and, for a script, the hash of its source.
func (v Version) describeKind() (kind model.Kind, sourceHash string) {
	switch {
	case v.Script != nil:
		return v.Script.Language, v.Script.SourceHash
	case v.Hash != "":
		return model.KindWasm, ""
	default:
		return "", ""
	}
}

// DeployScript is Deploy for a script, which pins this node's engine and prelude.
func (c *Catalog) DeployScript(ctx context.Context, name string, source model.Script, deployment Deployment) (model.ChannelInfo, error) {
	upload, err := c.buildScript(ctx, source)
	if err != nil {
		return model.ChannelInfo{}, err
	}
	return c.deployUpload(ctx, name, upload, deployment)
}

func (c *Catalog) buildScript(ctx context.Context, source model.Script) (upload, error) {
	if err := model.CheckSize("module", int64(len(source.Source)), c.Limits.Module); err != nil {
		return upload{}, err
	}
	runtime, err := script.GetRuntime()
	if err != nil {
		return upload{}, err
	}
	if err := c.compilerLock.Acquire(ctx, 1); err != nil {
		return upload{}, err
	}
	defer c.compilerLock.Release(1)
	artifact, err := script.Build(ctx, source, runtime)
	if err != nil {
		return upload{}, err
	}
	encoded, err := artifact.Encode()
	return upload{binary: encoded, artifact: artifact, runtime: runtime, script: &ScriptVersion{
		Language: source.Language, SourceHash: source.HashSource(),
		Engine: Component{Hash: runtime.Engine.Hash}, Prelude: Component{Hash: runtime.Prelude.Hash},
	}}, err
}

// stageComponent returns the stored form of component, and adds it to the draft unless the tenant has it.
func (c *Catalog) stageComponent(d *channelDraft, component script.Component) Component {
	stored := Component{Hash: component.Hash}
	if version, isStored := c.findVersion(stored.getKey()); isStored {
		stored.Content = version.Binary
	} else {
		stored.Content = d.batch.AddChunks(modulePrefix+stored.getKey()+"/", component.Content)
	}
	return stored
}

// repairComponents restores the stored copies of runtime's components, if they are damaged.
func (c *Catalog) repairComponents(ctx context.Context, runtime script.Runtime) error {
	for _, component := range []script.Component{runtime.Engine, runtime.Prelude} {
		if version, isStored := c.findVersion(Component{Hash: component.Hash}.getKey()); isStored {
			if err := c.Store.RepairPayload(ctx, version.Binary, component.Content); err != nil {
				return err
			}
		}
	}
	return nil
}

// newScriptRuntime returns nil if version is nil.
func (c *Catalog) newScriptRuntime(version *ScriptVersion) *wasm.ScriptRuntime {
	if version == nil {
		return nil
	}
	return &wasm.ScriptRuntime{Engine: c.newScriptComponent(version.Engine), Prelude: c.newScriptComponent(version.Prelude)}
}

// newScriptComponent loads component from the store unless it is built into this node.
func (c *Catalog) newScriptComponent(component Component) wasm.ScriptComponent {
	return wasm.ScriptComponent{Hash: component.Hash, Load: func(ctx context.Context) ([]byte, error) {
		runtime, err := script.GetRuntime()
		switch {
		case err != nil:
			return nil, err
		case component.Hash == runtime.Engine.Hash:
			return runtime.Engine.Content, nil
		case component.Hash == runtime.Prelude.Hash:
			return runtime.Prelude.Content, nil
		default:
			return c.Store.LoadPayload(ctx, component.Content)
		}
	}}
}

// LoadSource returns the script of the retained version whose hash starts with prefix or, if prefix is empty, of the newest.
func (c *Catalog) LoadSource(ctx context.Context, name, prefix string) (model.Script, error) {
	channel, err := c.refreshAndGetChannel(ctx, name)
	if err != nil {
		return model.Script{}, err
	}
	release, err := selectRelease(name, channel.record.Releases, prefix)
	if err != nil {
		return model.Script{}, err
	}
	if release.Script == nil {
		return model.Script{}, model.ErrNotFound.Errorf("the version %.12s of %q is a WebAssembly module, which has no source: name a script's version", release.Hash, name)
	}
	encoded, err := c.Store.LoadPayload(ctx, release.Binary)
	if err != nil {
		return model.Script{}, err
	}
	artifact, err := script.DecodeArtifact(encoded)
	return artifact.Script, err
}

// selectRelease returns the only release whose hash starts with prefix or, if prefix is empty, the first.
func selectRelease(name string, releases []Release, prefix string) (Release, error) {
	matches := slices.DeleteFunc(slices.Clone(releases), func(r Release) bool { return !strings.HasPrefix(r.Hash, strings.ToLower(prefix)) })
	switch {
	case len(matches) == 0:
		return Release{}, model.ErrNotFound.Errorf("the channel %q keeps no version %.80q: list its versions", name, prefix)
	case prefix != "" && len(matches) > 1:
		return Release{}, model.ErrInvalid.Errorf("%d versions start with %q: give more digits", len(matches), prefix)
	}
	return matches[0], nil
}
