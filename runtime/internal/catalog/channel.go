package catalog

import (
	"cmp"
	"context"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/processor/records"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Version is a module, identified by the hash of its content and samples. A tenant stores each version once.
type Version struct {
	Hash   string          `json:"hash"`
	Binary storage.Payload `json:"binary"`
	// Seed, which is secret, and Started are the random seed and the clock of the module's initialization, so that it is identical on every node.
	Seed    []byte    `json:"seed"`
	Started time.Time `json:"started"`
	// Script is nil for a WebAssembly module.
	Script *ScriptVersion `json:"script,omitzero"`
	// Warmup is zero if the version has no samples.
	Warmup StoredWarmup `json:"warmup,omitzero"`
}

// Release is one channel's deployment of a Version.
type Release struct {
	Version
	Entry    string    `json:"entry,omitzero"`
	Steps    abi.Step  `json:"steps"`
	Warnings []string  `json:"warnings,omitzero"`
	Deployed time.Time `json:"deployed"`
	// UploaderChannels, unless nil, lists the channels to which the uploader was limited.
	UploaderChannels []string `json:"uploaderChannels,omitzero"`
}

// retainedReleaseCount is how many releases a channel retains, apart from pinned ones.
// A node whose cache predates a deployment can then still load its module.
const retainedReleaseCount = 10

// channelRecord is the stored form of a channel.
type channelRecord struct {
	// Settings holds only explicit values, so that the running release's defaults apply to the rest.
	Settings model.Settings `json:"settings"`
	// Releases is newest first.
	Releases []Release `json:"releases,omitzero"`
	Updated  time.Time `json:"updated"`
	Paused   bool      `json:"paused,omitzero"`
	storedSecrets
	// SecretsReplaced maps a secret's name to the time when its value was last replaced or removed.
	SecretsReplaced map[string]time.Time `json:"secretsReplaced,omitempty"`
	// Revision changes with Settings.
	Revision string `json:"revision,omitzero"`
}

// Channel is the immutable in-memory form of a channel. An update replaces it.
type Channel struct {
	Name string
	// Settings has its defaults filled in.
	Settings model.Settings
	// Release is zero until there is a module.
	Release Release
	// Processor is nil when this node cannot run the channel.
	Processor processor.Processor
	// Slots is a semaphore with one element for each run in progress on this node.
	// ValidationSlots is a separate one for validation, so that a busy channel still accepts messages.
	Slots, ValidationSlots chan struct{}
	// Flight is nil if Settings.Concurrency is set.
	Flight *Flight
	Paused bool
	Meters *ChannelMeters
	// DepthQueues is computed once, since every emit needs it.
	DepthQueues storage.DepthQueues
	// Schema is nil if the channel has none.
	Schema *schema.Schema
	// ValidationHash identifies the schema and validate step that this node applies to messages. It is 0 if there is neither.
	ValidationHash int64

	record   channelRecord
	redactor redactor
}

// HasStep reports whether this node can run the step.
func (c *Channel) HasStep(step abi.Step) bool {
	return c.Processor != nil && c.Processor.Steps()&step != 0
}

// GetUnpreparedModule returns the channel's module if this node has not compiled and initialized it yet, and otherwise nil.
func (c *Channel) GetUnpreparedModule() *wasm.Module {
	if m, ok := c.Processor.(moduleProcessor); ok && !m.IsReady() {
		return m.Module
	}
	return nil
}

// IsSandboxed reports whether the channel runs a module.
func (c *Channel) IsSandboxed() bool { return c.Release.Hash != "" }

// IsExternal reports whether workers outside the process run the channel.
func (c *Channel) IsExternal() bool { return c.Settings.Processor == model.ProcessorExternal }

func (c *Channel) computeValidationHash() int64 {
	if c.Schema == nil && !c.HasStep(abi.StepValidate) {
		return 0
	}
	hash := fnv.New64a()
	hash.Write(c.Settings.Schema)
	if c.HasStep(abi.StepValidate) {
		hash.Write([]byte(c.Settings.Processor + c.Release.Hash))
	}
	return int64(hash.Sum64()>>1 | 1)
}

// Info describes the channel.
func (c *Channel) Info() model.ChannelInfo {
	kind, sourceHash := c.Release.describeKind()
	return model.ChannelInfo{
		Name: c.Name, Version: c.Release.Hash, Kind: kind, SourceHash: sourceHash, WarmupHash: c.Release.Warmup.Hash,
		Entry: c.Release.Entry, Warnings: c.getModuleWarnings(),
		Revision: c.record.getRevision(), Updated: c.record.Updated, Paused: c.Paused, Settings: hideSecrets(c.Settings),
	}
}

// getModuleWarnings returns the release's warnings for the current snapshot setting.
func (c *Channel) getModuleWarnings() []string {
	return wasm.AdjustWarnings(c.Release.Warnings, c.Settings.Snapshot, c.Release.Warmup.Hash != "")
}

// NewNotCallableError returns the reason why the channel's Processor is nil.
func (c *Channel) NewNotCallableError() error {
	if err := c.DecryptionError(); err != nil {
		return err
	}
	if c.Settings.Processor == model.ProcessorWasm {
		return model.ErrNotCallable.Errorf("the channel %q has no module yet: deploy one", c.Name)
	}
	return model.ErrNotCallable.Errorf("this node cannot run the channel %q, whose processor is %q: send a request instead, which any node or worker can answer", c.Name, c.Settings.Processor)
}

// newChannel converts stored to its in-memory form. It reuses the meters and semaphores of previous, which may be nil.
func (c *Catalog) newChannel(name string, stored channelRecord, previous *Channel) *Channel {
	channel := &Channel{Name: name, Settings: stored.Settings.WithDefaults(), Paused: stored.Paused, Schema: schema.NewLazy(stored.Settings.Schema), record: stored}
	channel.DepthQueues = storage.NewDepthQueues(name)
	channel.Meters = new(ChannelMeters)
	if previous != nil {
		channel.Meters = previous.Meters
	}
	channel.redactor = newRedactor(slices.Collect(maps.Values(stored.Settings.Secrets)))
	channel.initSlots(previous)
	switch {
	case model.ReadsRecords(channel.Settings.Processor):
		var err error
		channel.Processor, err = newRecordProcessor(&channel.Settings)
		if err != nil {
			c.Logger.Error("a channel's stored settings are unusable: put them again", "channel", name, "error", err)
			channel.Processor = nil
		}
	case channel.Settings.Processor != model.ProcessorWasm:
		channel.Processor = c.Functions[channel.Settings.Processor]
	case len(stored.Releases) > 0:
		channel.Release = stored.Releases[0]
		channel.Processor = moduleProcessor{c.newModule(channel.Release, channel.Settings, nil), channel.Release.Steps}
	}
	if stored.decryptionError != nil {
		channel.Processor = nil // Its messages stay queued for a node that has the key.
	}
	channel.ValidationHash = channel.computeValidationHash()
	return channel
}

func newRecordProcessor(settings *model.Settings) (processor.Processor, error) {
	return records.New(settings.Processor, *cmp.Or(settings.Records, new(model.Records)))
}

// GetChannelAtCheckpoint returns channel with the module version, entry point and memory limit that checkpoint recorded.
func (c *Catalog) GetChannelAtCheckpoint(ctx context.Context, channel *Channel, checkpoint *storage.Checkpoint) (*Channel, error) {
	if current := &channel.Release; current.Hash == checkpoint.ModuleVersion && current.Entry == checkpoint.EntryPoint && channel.Settings.Memory == checkpoint.Memory {
		return channel, nil
	}
	index := findReleaseIndex(channel.record.Releases, checkpoint.ModuleVersion)
	if index < 0 {
		// The checkpoint may be from a node whose catalog had a newer deployment than this one.
		var err error
		channel, err = c.refreshAndGetChannel(ctx, channel.Name)
		if err != nil {
			return nil, err
		}
		index = findReleaseIndex(channel.record.Releases, checkpoint.ModuleVersion)
	}
	if index < 0 {
		return nil, fmt.Errorf("the version %s, on which the message began, is gone: redrive it with restart", checkpoint.ModuleVersion)
	}
	pinned := *channel
	pinned.Release, pinned.Settings.Memory = channel.record.Releases[index], checkpoint.Memory
	pinned.Release.Entry = checkpoint.EntryPoint
	pinned.Processor = moduleProcessor{c.newModule(pinned.Release, pinned.Settings, nil), pinned.Release.Steps}
	return &pinned, nil
}

// GetInitTimeout returns the time limit for a module's start section and _initialize.
func GetInitTimeout(settings model.Settings) time.Duration {
	return min(max(time.Duration(settings.Timeout), time.Second), 10*time.Second)
}

// newModule returns the engine's handle for release. If upload is nil, the engine loads it from the store when needed.
func (c *Catalog) newModule(release Release, settings model.Settings, upload *upload) *wasm.Module {
	var binary []byte
	var samples model.Warmup
	if upload != nil {
		binary, samples = upload.binary, upload.warmup
	}
	spec := wasm.ModuleSpec{
		Hash: release.Hash, Script: c.newScriptRuntime(release.Script), InitTime: release.Started, Entry: release.Entry,
		MemoryLimit: int64(settings.Memory), InitTimeout: GetInitTimeout(settings), Snapshot: settings.Snapshot,
		TenantBudget: c.Budget, IsLoadInMemory: binary != nil, IsStored: release.Binary.Size() > 0,
		LoadWarmup: c.newWarmupLoader(release.Version, samples),
		Load: func(ctx context.Context) ([]byte, error) {
			if binary != nil {
				return binary, nil
			}
			return c.Store.LoadPayload(ctx, release.Binary)
		},
	}
	copy(spec.Seed[:], release.Seed)
	return c.Engine.NewModule(spec)
}

// moduleProcessor is a module that reports its steps from the stored release, without being compiled.
type moduleProcessor struct {
	*wasm.Module
	steps abi.Step
}

func (m moduleProcessor) Steps() abi.Step { return m.steps }
