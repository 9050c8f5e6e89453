package catalog

import (
	"cmp"
	"crypto/rand"

	"github.com/sluice/sluice/runtime/model"
)

// getRevision is never empty. A record from format 1 has none until its settings change.
func (r *channelRecord) getRevision() string { return cmp.Or(r.Revision, "0") }

// renewRevision gives the draft a new revision if its settings differ from before's.
// It is random, since a hash of the settings would let a reader test guesses of a secret.
func (d *channelDraft) renewRevision(before channelRecord) {
	if !d.exists || !isSameJSON(channelRecord{Settings: before.Settings}, channelRecord{Settings: d.Settings}) {
		d.Revision = rand.Text()
	}
}

func (d *channelDraft) checkPrecondition(precondition model.Precondition) error {
	if !d.exists {
		return precondition.Check("channel", d.name, "")
	}
	return precondition.Check("channel", d.name, d.getRevision())
}

func (c *Catalog) checkConfigPrecondition(name string, precondition model.Precondition) error {
	var current string
	if config := c.GetConfig(name); config != nil {
		current = model.HashRevision(config.NotifyConfig)
	}
	return precondition.Check("notify configuration", name, current)
}
