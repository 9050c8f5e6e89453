package runtime

import "github.com/sluice/sluice/runtime/model"

// ErrPreconditionFailed is a change made through IfMatch to a resource that is at another revision.
const ErrPreconditionFailed = model.ErrPreconditionFailed

// AnyRevision makes IfMatch require only that the resource exists.
const AnyRevision = model.AnyRevision

// IfMatch returns a handle whose Put, Patch and Delete fail with ErrPreconditionFailed unless the channel
// is at one of these revisions. The empty revision is that of a channel that does not exist.
func (c Channels) IfMatch(revisions ...string) Channels {
	c.precondition = revisions
	return c
}

// IfMatch returns a handle whose Put and Delete are conditional, as in [Channels.IfMatch].
func (n Notifications) IfMatch(revisions ...string) Notifications {
	n.precondition = revisions
	return n
}

// IfMatch returns a handle whose Put and Delete are conditional, as in [Channels.IfMatch].
func (s Schedules) IfMatch(revisions ...string) Schedules {
	s.precondition = revisions
	return s
}

// IfMatch returns a handle whose Put is conditional, as in [Channels.IfMatch].
func (t Tenants) IfMatch(revisions ...string) Tenants {
	t.precondition = revisions
	return t
}
