package manifest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"reflect"
	"strings"

	"github.com/sluice/sluice/cmd/sluice/internal/project"
	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
)

const processorWasm = "wasm"

// desiredChannel is a manifest's channel with its module built and its secrets read.
type desiredChannel struct {
	name, path string
	settings   runtime.Settings
	// code is nil if the channel keeps its current module.
	code   *project.Code
	entry  string
	warmup runtime.Warmup
}

func (d desiredChannel) newDeployment() runtime.Channel {
	channel := d.code.NewChannel(d.name, d.entry)
	channel.Warmup = d.warmup
	return channel
}

// channelState is the part of a channel that is compared with the server's.
type channelState struct {
	Module string `json:"module,omitzero"`
	Entry  string `json:"entry,omitzero"`
	Warmup string `json:"warmup,omitzero"`
	runtime.Settings
}

func (p *planner) planChannel(ctx context.Context, name string) {
	desired := p.loadChannel(ctx, name)
	p.checkReferences(desired.path, desired.settings.References())
	live, exists := p.channels[name]
	liveHash := cmp.Or(live.SourceHash, live.Version)
	before := channelState{fmt.Sprintf("%.12s", liveHash), live.Entry, fmt.Sprintf("%.12s", live.WarmupHash), live.Settings}
	after := channelState{before.Module, before.Entry, before.Warmup, desired.settings}
	needsDeploy := false
	if desired.code != nil {
		hash, warmupHash := hashCode(*desired.code, desired.warmup), desired.warmup.Hash()
		after.Module, after.Entry, after.Warmup = hash[:12], desired.entry, fmt.Sprintf("%.12s", warmupHash)
		needsDeploy = hash != liveHash || desired.entry != live.Entry || warmupHash != live.WarmupHash
	}
	after.Secrets = maps.Clone(after.Secrets)
	for key := range after.Secrets {
		after.Secrets[key] = runtime.Hidden
	}
	var unknown []string
	if exists {
		after.Settings = after.WithDefaults()
		if len(after.Secrets) > 0 {
			unknown = append(unknown, "secrets")
		}
	}
	change := p.addChange("channel", name, desired.path, exists, findDifferences(before, after))
	change.Unknown = unknown
	if after.Module == "" && cmp.Or(desired.settings.Processor, processorWasm) == processorWasm {
		change.Warnings = []string{"it has no module, so its messages wait until it has one"}
	}
	needsConfigure := !exists || len(unknown)+len(findDifferences(before.Settings, after.Settings)) > 0
	if needsConfigure || needsDeploy {
		p.dryRunChannel(ctx, desired, needsDeploy || after.Memory != before.Memory || after.Timeout != before.Timeout)
	}
	// The server validates new settings against the current module, and a new module against the current settings. A lower memory limit
	// may therefore need the new module first.
	configurePhase, deployPhase := phaseUpdateChannels, phaseDeployExisting
	if !exists {
		configurePhase, deployPhase = phaseCreateChannels, phaseDeployNew
	} else if after.Memory < before.Memory {
		configurePhase, deployPhase = deployPhase, configurePhase
	}
	if needsConfigure {
		p.plan.addStep(configurePhase, change, func(ctx context.Context) error {
			stored, err := p.target.Channels.Put(ctx, name, desired.settings)
			if err == nil {
				change.resolveUnknown(live, stored)
			}
			return err
		})
	}
	if needsDeploy {
		p.plan.addStep(deployPhase, change, func(ctx context.Context) error {
			// Force is safe here: the manifest specifies the processor, and the plan shows the change.
			channel := desired.newDeployment()
			channel.Force = exists && live.Processor != processorWasm
			_, err := p.target.Deploy(ctx, channel)
			return err
		})
	}
}

// hashCode returns a module's version, or a script's source hash. A script's version also depends on the server's engine.
func hashCode(code project.Code, warmup runtime.Warmup) string {
	if code.Script != nil {
		return code.Script.HashSource()
	}
	return model.ComputeVersion(code.Module, warmup)
}

// resolveUnknown clears c.Unknown if the channel is the same before and after it was stored.
func (c *Change) resolveUnknown(before, after runtime.ChannelInfo) {
	if before.Updated.Equal(after.Updated) {
		c.Unknown = nil
	}
}

type buildResult struct {
	code project.Code
	err  error
}

// loadChannel reads the secrets and builds the module of the named channel, recording any errors.
func (p *planner) loadChannel(ctx context.Context, name string) desiredChannel {
	channel := p.Channels[name]
	desired := desiredChannel{name: name, path: joinPath("channels", name), settings: channel.Settings, entry: channel.Entry}
	desired.settings.Secrets = map[string]string{}
	for key, source := range channel.Secrets {
		value, err := p.readSecret(key, source)
		desired.settings.Secrets[key] = value
		if err != nil {
			p.addFieldError(desired.path+".secrets."+key, "%v", err)
		}
	}
	switch path := p.resolvePath(channel.Module); {
	case channel.Module == "" && channel.Entry != "":
		p.addFieldError(joinPath(desired.path, "entry"), "an entry belongs to a module: name the module too")
	case channel.Module == "" && len(channel.Warmup) > 0:
		p.addFieldError(joinPath(desired.path, "warmup"), "warmup belongs to a module: name the module too")
	case channel.Module == "":
	case cmp.Or(channel.Processor, processorWasm) != processorWasm:
		p.addFieldError(joinPath(desired.path, "module"), "the processor %.64q takes no module: leave out one or the other", channel.Processor)
	default:
		result, isBuilt := p.builds[path]
		if !isBuilt {
			var source project.Source
			if source, result.err = project.Open(path); result.err == nil {
				result.code, result.err = source.Build(ctx, p.diagnostics)
			}
			p.builds[path] = result
		}
		if result.err != nil {
			p.addFieldError(joinPath(desired.path, "module"), "%v", result.err)
		} else {
			desired.code = &result.code
		}
		desired.warmup = p.loadWarmup(joinPath(desired.path, "warmup"), channel.Warmup)
	}
	return desired
}

// loadWarmup reads the samples in files, and records any error for the field at path.
func (p *planner) loadWarmup(path string, files []string) runtime.Warmup {
	var paths []string
	for _, file := range files {
		paths = append(paths, p.resolvePath(file))
	}
	samples, err := project.ReadWarmup(paths)
	if err != nil {
		p.addFieldError(path, "%v", err)
		return nil
	}
	return samples
}

// dryRunChannel applies desired to the scratch runtime and records its errors. It clears each rejected setting and retries, so that
// one run reports every invalid setting.
func (p *planner) dryRunChannel(ctx context.Context, desired desiredChannel, withModule bool) {
	for {
		_, err := p.scratch.Channels.Put(ctx, desired.name, desired.settings)
		if err == nil {
			break
		}
		p.addRuntimeError(desired.path, err)
		setting, _, _ := strings.Cut(fieldpath.Get(err), ".")
		field := reflect.ValueOf(&desired.settings).Elem().FieldByNameFunc(func(name string) bool {
			return strings.EqualFold(name, setting)
		})
		if !field.IsValid() || field.IsZero() {
			return
		}
		field.SetZero()
	}
	if withModule && desired.code != nil {
		if _, err := p.scratch.Deploy(ctx, desired.newDeployment()); err != nil {
			p.addFieldError(joinPath(desired.path, "module"), "%v", err)
		}
	}
}
