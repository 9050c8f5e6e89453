package manifest

import (
	"context"
	"io"
	"strings"

	"github.com/sluice/sluice/runtime"
)

// Catalog lists and stores one kind of resource, through a runtime or a client.
type Catalog[Spec, Info any] interface {
	List(ctx context.Context) ([]Info, error)
	Put(ctx context.Context, name string, spec Spec) (Info, error)
}

// Target is the tenant that a manifest is applied to.
type Target struct {
	Channels      Catalog[runtime.Settings, runtime.ChannelInfo]
	Notifications Catalog[runtime.NotifyConfig, runtime.NotifyConfigInfo]
	Schedules     Catalog[runtime.Schedule, runtime.ScheduleInfo]
	Endpoints     Catalog[runtime.Endpoint, runtime.EndpointInfo]
	Deploy        func(ctx context.Context, channel runtime.Channel) (runtime.ChannelInfo, error)
	// StartSource is nil unless the target is the node that applies the manifest.
	StartSource func(name, channel string, source runtime.Source) error
	// Caps is nil for a tenant that has none.
	Caps *runtime.Caps
}

// NewLocalTarget returns a Target that applies changes to rt directly.
func NewLocalTarget(rt *runtime.Runtime) Target {
	return Target{
		Channels: rt.Channels(), Notifications: rt.Notifications(), Schedules: rt.Schedules(), Endpoints: rt.Endpoints(),
		Deploy: rt.Deploy,
	}
}

type planner struct {
	*Manifest
	target, scratch Target
	diagnostics     io.Writer
	// The target's current resources, by name.
	channels      map[string]runtime.ChannelInfo
	notifications map[string]runtime.NotifyConfigInfo
	schedules     map[string]runtime.ScheduleInfo
	endpoints     map[string]runtime.EndpointInfo
	// builds caches each module by its path, because channels may share one.
	builds map[string]buildResult
	plan   Plan
}

// Plan builds the modules and computes the differences from target, without changing it. It applies each difference to scratch, an
// empty runtime, so that ValidationErrors includes what target would reject. Compilers write to diagnostics.
func (m *Manifest) Plan(ctx context.Context, target Target, scratch *runtime.Runtime, diagnostics io.Writer) (*Plan, error) {
	p := &planner{Manifest: m, target: target, scratch: NewLocalTarget(scratch), diagnostics: diagnostics, builds: map[string]buildResult{}, plan: Plan{channels: target.Channels}}
	if target.Caps != nil {
		if _, err := scratch.Tenants().Put(ctx, runtime.DefaultTenant, *target.Caps); err != nil {
			return nil, err
		}
	}
	if err := p.loadLiveState(ctx); err != nil {
		return nil, err
	}
	for _, name := range sortedKeys(m.Channels) {
		p.planChannel(ctx, name)
	}
	for _, name := range sortedKeys(m.Notifications) {
		p.planNotification(ctx, name)
	}
	for _, name := range sortedKeys(m.Schedules) {
		p.planSchedule(name)
	}
	for _, name := range sortedKeys(m.Endpoints) {
		p.planEndpoint(name)
	}
	for _, name := range sortedKeys(m.Sources) {
		p.planSource(name)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if err := m.getErrors(); err != nil {
		return nil, err
	}
	return &p.plan, nil
}

// loadLiveState lists only the kinds of resource that the manifest uses, because the token may lack permission for others.
func (p *planner) loadLiveState(ctx context.Context) (err error) {
	p.channels, err = listByName(ctx, p.target.Channels, func(info runtime.ChannelInfo) string { return info.Name })
	hasReceiver := false
	for _, channel := range p.Channels {
		hasReceiver = hasReceiver || channel.Receive.Config != ""
	}
	if err == nil && (hasReceiver || len(p.Notifications) > 0) {
		p.notifications, err = listByName(ctx, p.target.Notifications, func(info runtime.NotifyConfigInfo) string { return info.Name })
	}
	if err == nil && len(p.Schedules) > 0 {
		p.schedules, err = listByName(ctx, p.target.Schedules, func(info runtime.ScheduleInfo) string { return info.Name })
	}
	if err == nil && len(p.Endpoints) > 0 {
		p.endpoints, err = listByName(ctx, p.target.Endpoints, func(info runtime.EndpointInfo) string { return info.Name })
	}
	return err
}

func listByName[Spec, Info any](ctx context.Context, catalog Catalog[Spec, Info], name func(Info) string) (map[string]Info, error) {
	list, err := catalog.List(ctx)
	byName := map[string]Info{}
	for _, info := range list {
		byName[name(info)] = info
	}
	return byName, err
}

func (p *planner) planNotification(ctx context.Context, name string) {
	path, config := joinPath("notifications", name), p.Notifications[name]
	p.checkReferences(path, config.References())
	live, exists := p.notifications[name]
	change := p.addChange("notification", name, path, exists, findDifferences(live.NotifyConfig, config))
	if change.Action == Unchanged {
		return
	}
	if _, err := p.scratch.Notifications.Put(ctx, name, config); err != nil {
		p.addRuntimeError(path, err)
	}
	p.plan.addStep(phasePutNotifyConfigs, change, func(ctx context.Context) error {
		_, err := p.target.Notifications.Put(ctx, name, config)
		return err
	})
}

func (p *planner) planSchedule(name string) {
	path, schedule := joinPath("schedules", name), p.Schedules[name]
	p.checkReferences(path, schedule.References())
	if schedule.Channel == "" {
		p.addFieldError(path, "a schedule needs a channel: name the one that it emits to")
	} else if err := runtime.CheckSchedule(name, schedule); err != nil {
		p.addRuntimeError(path, err)
	}
	live, exists := p.schedules[name]
	if change := p.addChange("schedule", name, path, exists, findDifferences(live.Schedule, schedule)); change.Action != Unchanged {
		p.plan.addStep(phasePutSchedules, change, func(ctx context.Context) error {
			_, err := p.target.Schedules.Put(ctx, name, schedule)
			return err
		})
	}
}

func (p *planner) addChange(kind, name, path string, exists bool, differences []Difference) *Change {
	change := &Change{Kind: kind, Name: name, Action: Unchanged, Differences: differences, file: p.file, line: p.lines[path]}
	if !exists {
		change.Action = Created
	} else if len(differences) > 0 {
		change.Action = Updated
	}
	p.plan.Changes = append(p.plan.Changes, change)
	return change
}

// checkReferences reports the references of the entry at path that will not resolve. The server only warns of those.
func (p *planner) checkReferences(path string, references []runtime.Reference) {
	for _, reference := range references {
		switch field, name := joinPath(path, reference.Field), reference.Name; reference.Kind {
		case runtime.ReferenceChannel, runtime.ReferenceResultHandler:
			p.checkExists(field, "channel", name, p.Channels, p.channels)
		case runtime.ReferenceNotifyConfig:
			p.checkExists(field, "notify configuration", name, p.Notifications, p.notifications)
		case runtime.ReferenceFunction:
			// An embedder's function is detected by the channel of the same name that the runtime creates for it.
			if p.channels[name].Processor != name && p.channels[strings.TrimPrefix(path, "channels.")].Processor != name {
				p.addFieldError(field, "there is no processor %.64q: use one of wasm, external, csv, fixed-length", name)
			}
		}
	}
}

func (m *Manifest) checkExists[Spec, Info any](path, kind, name string, declared map[string]Spec, live map[string]Info) {
	_, isDeclared := declared[name]
	if _, isLive := live[name]; !isDeclared && !isLive {
		m.addFieldError(path, "there is no %s %.140q, on the server or in what is being applied: check the name, or add it", kind, name)
	}
}
