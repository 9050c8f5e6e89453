package manifest

import (
	"context"

	"github.com/sluice/sluice/runtime"
)

func (p *planner) planEndpoint(name string) {
	path, endpoint := joinPath("endpoints", name), p.Endpoints[name]
	p.checkReferences(path, endpoint.References())
	if endpoint.Channel == "" {
		p.addFieldError(path, "an endpoint needs a channel: name the one that it calls")
	} else if err := runtime.CheckEndpoint(name, endpoint); err != nil {
		p.addRuntimeError(path, err)
	}
	live, exists := p.endpoints[name]
	if change := p.addChange("endpoint", name, path, exists, findDifferences(live.Endpoint, endpoint.WithDefaults())); change.Action != Unchanged {
		p.plan.addStep(phasePutEndpoints, change, func(ctx context.Context) error {
			_, err := p.target.Endpoints.Put(ctx, name, endpoint)
			return err
		})
	}
}
