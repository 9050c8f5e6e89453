package client

import (
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// IfMatch returns a handle whose Put, Patch and Delete fail with model.ErrPreconditionFailed unless the channel
// has one of revisions. A single empty revision requires that the channel does not exist.
func (c Channels) IfMatch(revisions ...string) Channels {
	c.revisions = revisions
	return c
}

// IfMatch returns a handle whose Put and Delete are conditional, as in [Channels.IfMatch].
func (n Notifications) IfMatch(revisions ...string) Notifications {
	n.revisions = revisions
	return n
}

// IfMatch returns a handle whose Put and Delete are conditional, as in [Channels.IfMatch].
func (s Schedules) IfMatch(revisions ...string) Schedules {
	s.revisions = revisions
	return s
}

// IfMatch returns a handle whose Put is conditional, as in [Channels.IfMatch].
func (t Tenants) IfMatch(revisions ...string) Tenants {
	t.revisions = revisions
	return t
}

// withPrecondition makes the request conditional on revisions, unless they are nil.
func (r request) withPrecondition(revisions []string) request {
	if r.header == nil {
		r.header = http.Header{}
	}
	switch {
	case revisions == nil:
	case slices.Equal(revisions, []string{""}):
		r.header.Set(api.HeaderIfNoneMatch, "*")
	case slices.Contains(revisions, model.AnyRevision):
		r.header.Set(api.HeaderIfMatch, "*")
	default:
		tags := make([]string, len(revisions))
		for index, revision := range revisions {
			tags[index] = strconv.Quote(revision)
		}
		r.header.Set(api.HeaderIfMatch, strings.Join(tags, ", "))
	}
	return r
}
