package catalog

import (
	"cmp"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/model"
)

// Caps holds a tenant's resource limits, and the semaphore that enforces their concurrency. Both are nil for a tenant with no limits.
type Caps struct {
	*model.Caps
	// Slots is a semaphore with one element for each of the tenant's runs on this node.
	Slots chan struct{}
}

var noCaps = new(Caps)

// Caps returns the tenant's limits. It never returns nil.
func (c *Catalog) Caps() *Caps { return cmp.Or(c.caps.Load(), noCaps) }

// SetCaps replaces the tenant's limits. It must not be called concurrently with itself.
func (c *Catalog) SetCaps(caps *model.Caps) {
	next := &Caps{Caps: caps, Slots: c.Caps().Slots}
	if cap(next.Slots) != caps.Concurrency {
		next.Slots = make(chan struct{}, caps.Concurrency)
	}
	c.caps.Store(next)
}

// checkCaps rejects settings that exceed the tenant's caps. Each run checks the caps too, since they may be lowered later.
func (c *Catalog) checkCaps(settings *model.Settings) error {
	caps := c.Caps().Caps
	if caps == nil {
		return nil
	}
	if _, forbidden := egress.PartitionHosts(settings.Allow.Hosts, caps.Hosts); len(forbidden) > 0 {
		return fieldpath.Wrap("allow.hosts", model.ErrForbidden.Errorf("allow.hosts names %.140q, which the tenant may not reach: ask the operator to add it to the tenant's hosts", forbidden[0]))
	}
	if settings.Memory > caps.Memory {
		return fieldpath.Wrap("memory", model.ErrForbidden.Errorf("memory is %s, past the tenant's cap of %s: use less, or ask the operator to raise it", settings.Memory, caps.Memory))
	}
	for _, function := range settings.Allow.Functions {
		if err := caps.CheckFunction(function); err != nil {
			return fieldpath.Wrap("allow.functions", err)
		}
	}
	if processor := settings.WithDefaults().Processor; !model.IsBuiltIn(processor) {
		return fieldpath.Wrap("processor", caps.CheckFunction(processor))
	}
	return nil
}

// measureVariableSettings returns the encoded size of the settings that can be large.
// The others are exempt from the quota, since a tenant at its quota may need to change them to drain its queues.
func measureVariableSettings(s model.Settings) int {
	variableSize := model.Settings{Config: s.Config, Secrets: s.Secrets, Schema: s.Schema, Routes: s.Routes, Allow: s.Allow, Records: s.Records}
	encoded, _ := jsoncodec.Marshal(variableSize) // An error is reported when the settings are stored.
	return len(encoded)
}

// checkGrowth returns an error if addedBytes more of settings, which every node holds in memory, would take the total above a quarter of the tenant's memory.
func (c *Catalog) checkGrowth(addedBytes int) error {
	if limit := c.Budget.Limit() / 4; addedBytes > 0 && c.totalRecordBytes.Load()+int64(addedBytes) > limit {
		return model.ErrTooLarge.Errorf("the tenant's channels and notify configurations would have more than %s of settings, a quarter of its memory: "+
			"delete some or make them smaller, or raise the tenant's memory cap or the node's memory", model.Size(limit))
	}
	return nil
}
