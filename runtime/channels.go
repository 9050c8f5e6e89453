package runtime

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/model"
)

// Channels administers channels.
type Channels struct {
	rt           *Runtime
	precondition model.Precondition
}

// Channels returns the handle that administers channels.
func (rt *Runtime) Channels() Channels { return Channels{rt: rt} }

// Get describes one channel.
func (c Channels) Get(ctx context.Context, name string) (ChannelInfo, error) {
	return c.rt.loadResource(func() (ChannelInfo, error) { return c.rt.tenant.catalog.Describe(ctx, name) })
}

// List describes every channel, by name.
func (c Channels) List(ctx context.Context) ([]ChannelInfo, error) {
	return c.rt.loadResources(func() ([]ChannelInfo, error) { return c.rt.tenant.catalog.List(ctx) })
}

// Put replaces a channel's settings, and creates the channel if there is none.
// Messages emitted to a channel that has no module stay queued until one is deployed.
func (c Channels) Put(ctx context.Context, name string, settings Settings) (ChannelInfo, error) {
	settings.Schema = strictjson.TrimBOM(settings.Schema)
	return c.rt.loadResource(func() (ChannelInfo, error) { return c.rt.tenant.catalog.Put(ctx, name, settings, c.precondition) })
}

// Patch changes a channel's settings by a JSON merge patch (RFC 7386), in which null restores a default.
func (c Channels) Patch(ctx context.Context, name string, patch []byte) (ChannelInfo, error) {
	return c.rt.loadResource(func() (ChannelInfo, error) { return c.rt.tenant.catalog.Patch(ctx, name, patch, c.precondition) })
}

// Pause keeps the channel's queued messages from starting, on every node. It still accepts them, and calls still run.
func (c Channels) Pause(ctx context.Context, name string) (ChannelInfo, error) {
	return c.rt.loadResource(func() (ChannelInfo, error) { return c.rt.tenant.catalog.SetPaused(ctx, name, true) })
}

// Resume undoes Pause, and ends the channel's throttle.
func (c Channels) Resume(ctx context.Context, name string) (ChannelInfo, error) {
	return c.rt.loadResource(func() (ChannelInfo, error) {
		info, err := c.rt.tenant.catalog.SetPaused(ctx, name, false)
		if err != nil {
			return info, err
		}
		return info, c.rt.tenant.executor.Limiter.ClearThrottle(ctx, name)
	})
}

// Delete removes a channel and its outcomes. Unless force is set, it refuses
// with ErrConflict while the channel holds unfinished or failed messages.
func (c Channels) Delete(ctx context.Context, name string, force bool) error {
	return c.rt.runVoidOperation(func() error {
		if err := c.rt.tenant.catalog.Delete(ctx, name, force, c.precondition); err != nil {
			return err
		}
		return c.rt.tenant.executor.Limiter.ClearThrottle(ctx, name)
	})
}

// State reads one page of the channel's state: the keys that start with prefix, in order.
func (c Channels) State(ctx context.Context, name, prefix string, options ...PageOptions) (Page[StateItem], error) {
	return c.rt.runOperation(func() (Page[StateItem], error) {
		if _, err := c.rt.tenant.catalog.Lookup(ctx, name); err != nil {
			return Page[StateItem]{}, err
		}
		return c.rt.tenant.catalog.Store.ListState(ctx, name, prefix, variadic.Merge(options))
	})
}

// Versions lists the modules that a channel keeps, newest first: the last ten, and any that a message still needs.
func (c Channels) Versions(ctx context.Context, name string) ([]VersionInfo, error) {
	return c.rt.runOperation(func() ([]VersionInfo, error) { return c.rt.tenant.catalog.ListVersions(ctx, name) })
}

// Rollback deploys a kept version again: the one whose hash starts with version or, if that is empty, the previous one.
func (c Channels) Rollback(ctx context.Context, name, version string, options ...DeployOptions) (ChannelInfo, error) {
	return c.rt.loadResource(func() (ChannelInfo, error) {
		return c.rt.tenant.catalog.Rollback(ctx, name, version, variadic.Merge(options).Force)
	})
}

// CancelDeployment ensures that the deployment with this Channel.DeploymentID is never committed, on any node, even if it
// starts up to a day later. It returns ErrConflict if the deployment was committed first.
func (c Channels) CancelDeployment(ctx context.Context, name, id string) error {
	return c.rt.runVoidOperation(func() error { return c.rt.tenant.catalog.CancelDeployment(ctx, name, id) })
}

// CheckSettings returns an error if name or settings is invalid for any tenant.
func CheckSettings(name string, settings Settings) error {
	return cmp.Or(model.CheckName("channel", name), catalog.ValidateSettings(&settings))
}
