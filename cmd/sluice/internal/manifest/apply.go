package manifest

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/runtime"
)

// Action is what Apply does to one resource.
type Action string

// The actions. Nothing is ever deleted.
const (
	Created   Action = "created"
	Updated   Action = "updated"
	Unchanged Action = "unchanged"
	// Started and Skipped apply to sources, which are not stored.
	Started Action = "started"
	Skipped Action = "skipped"
)

// Change describes one channel, notify configuration, schedule, endpoint or source. It holds no secret.
type Change struct {
	Kind        string       `json:"kind"`
	Name        string       `json:"name"`
	Action      Action       `json:"action"`
	Differences []Difference `json:"differences,omitempty"`
	// Unknown lists the settings that are always sent, because they cannot be compared with the server's values.
	Unknown  []string `json:"unknown,omitempty"`
	Warnings []string `json:"warnings,omitempty"`

	file string
	line int
}

// phase orders the steps so that every resource a running message can reference exists before that message starts.
type phase int

const (
	phaseCreateChannels phase = iota
	phasePutNotifyConfigs
	phaseDeployNew
	phaseUpdateChannels
	phaseDeployExisting
	phasePutSchedules
	phasePutEndpoints
	phaseStartSources
	phaseCount
)

// Plan holds the changes that make a target match a manifest.
type Plan struct {
	// Changes lists the channels, then the notify configurations, the schedules, the endpoints and the sources, each sorted by name.
	Changes  []*Change
	steps    [phaseCount][]step
	channels Catalog[runtime.Settings, runtime.ChannelInfo]
}

type step struct {
	*Change
	run func(context.Context) error
}

func (p *Plan) addStep(phase phase, change *Change, run func(context.Context) error) {
	p.steps[phase] = append(p.steps[phase], step{change, run})
}

// Apply makes the changes, and stops at the first that fails. Applying the manifest again does the rest.
func (p *Plan) Apply(ctx context.Context) error {
	for _, steps := range p.steps {
		for _, step := range steps {
			if err := step.run(ctx); err != nil {
				return fmt.Errorf("%s:%d: %s %s: %w (earlier changes stay: apply again to make the rest)", step.file, step.line, step.Kind, step.Name, err)
			}
		}
	}
	return p.collectWarnings(ctx)
}

// collectWarnings runs last, since a channel's warnings depend on other entries.
func (p *Plan) collectWarnings(ctx context.Context) error {
	live, err := listByName(ctx, p.channels, func(info runtime.ChannelInfo) string { return info.Name })
	if err != nil {
		return fmt.Errorf("the manifest was applied, but its channels' warnings could not be read: %w", err)
	}
	for _, change := range p.Changes {
		if change.Kind == "channel" {
			change.Warnings = append(change.Warnings, live[change.Name].Warnings...)
		}
	}
	return nil
}
