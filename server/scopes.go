package server

import (
	"errors"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime"
)

// scopeCheck returns an error if a request is outside the channels to which its caller is restricted.
type scopeCheck func(*requestContext) error

// requireUnrestricted is the scope of a route that affects the whole tenant.
func requireUnrestricted(rc *requestContext) error {
	return runtime.ErrForbidden.Errorf("this concerns the whole tenant, and the token is limited to the channels %q: use one without a limit", rc.Channels)
}

// checkInHandler is the scope of a route whose channels are in its request or response body.
// The handler must call checkChannelAllowed or filterByChannel.
func checkInHandler(*requestContext) error { return nil }

func checkChannelScope(rc *requestContext) error { return rc.checkChannelAllowed(rc.pathParam("name")) }

func checkServiceScope(rc *requestContext) error {
	return rc.checkChannelAllowed(rc.pathParam("service"))
}

func checkMessageScope(rc *requestContext) error { return rc.checkMessageVisible(rc.pathParam("id")) }

func checkPayloadScope(rc *requestContext) error {
	id, _, _ := strings.Cut(rc.pathParam("ref"), "-")
	return rc.checkMessageVisible(id)
}

func checkLeaseScope(rc *requestContext) error {
	return rc.checkMessageVisible(rc.rt.Workers().MessageOf(rc.pathParam("lease")))
}

// checkScheduleScope allows an unknown schedule, which the handler then creates or reports as not found.
func checkScheduleScope(rc *requestContext) error {
	schedule, err := rc.rt.Schedules().Get(rc.context(), rc.pathParam("name"))
	switch {
	case errors.Is(err, runtime.ErrNotFound):
		return nil
	case err != nil:
		return err
	}
	return rc.checkVisible("schedule", schedule.Channel)
}

func checkHookScope(rc *requestContext) error {
	hooks, err := rc.rt.Hooks().List(rc.context())
	if i := slices.IndexFunc(hooks, func(h runtime.Hook) bool { return h.ID == rc.pathParam("id") }); i >= 0 {
		return rc.checkVisible("webhook", hooks[i].Channel)
	}
	return err
}

func (rc *requestContext) isRestricted() bool { return rc.Channels != nil }

func (rc *requestContext) isChannelAllowed(channel string) bool {
	return !rc.isRestricted() || slices.Contains(rc.Channels, channel)
}

// checkChannelAllowed returns ErrForbidden if the caller may not use channel, whether or not it exists.
func (rc *requestContext) checkChannelAllowed(channel string) error {
	if rc.isChannelAllowed(channel) {
		return nil
	}
	return runtime.ErrForbidden.Errorf("the token is limited to the channels %q: use another one for %.140q", rc.Channels, channel)
}

// checkVisible returns ErrNotFound if the caller may not use channel, which hides that its resource exists.
func (rc *requestContext) checkVisible(kind, channel string) error {
	if rc.isChannelAllowed(channel) {
		return nil
	}
	return runtime.ErrNotFound.Errorf("there is no such %s in the channels %q, to which the token is limited", kind, rc.Channels)
}

func (rc *requestContext) checkMessageVisible(id string) error {
	status, err := rc.rt.Outcomes().Describe(rc.context(), id)
	if err != nil {
		return err
	}
	return rc.checkVisible("message", status.Channel)
}

// filterByChannel returns the items whose channel the caller may use.
func (rc *requestContext) filterByChannel[T any](items []T, channel func(T) string) []T {
	if !rc.isRestricted() {
		return items
	}
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !rc.isChannelAllowed(channel(item)) })
}

// filterLogs removes the log lines of called channels that the caller may not use.
func (rc *requestContext) filterLogs(result *runtime.Result) {
	result.Logs = rc.filterByChannel(result.Logs, func(line runtime.LogLine) string { return line.Channel })
}
