package catalog

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// LogFailure implements storage.FailureListener. It redacts the error, which may come from an external worker or a reply.
func (c *Catalog) LogFailure(name string, loadEntry func() *storage.Entry) {
	c.Log.AddFailure(name, func() (storage.ID, string, bool) {
		entry := loadEntry()
		if entry.Outcome.Edges.Took(abi.EdgeSuccess) && entry.Outcome.Edges.Took(abi.EdgePartial) {
			return entry.ID, "the message succeeded, but some of its records were rejected: its results file lists them", true
		}
		reason := cmp.Or(entry.Outcome.Error, "the message ended with the edges "+strings.Join(entry.Outcome.Edges, ", "))
		if channel := c.GetChannel(name); channel != nil {
			reason = channel.Redact(reason)
		}
		return entry.ID, reason, false
	})
}
