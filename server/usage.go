package server

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// maxLogWait bounds a long poll of the log, and so how long a revoked token keeps reading it.
const maxLogWait = 30 * time.Second

var usageRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/usage", summary: "Report the tenant's usage for each hour and channel",
		name: "getUsage", handle: getUsage, access: allowRoles(checkInHandler, runtime.RoleRead), query: []string{"channel", "since", "until", "cursor"},
		responses: []responseSpec{newResponseSpec[api.List[runtime.HourlyUsage]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/logs", summary: "Read or follow the tenant's log",
		name: "getLogs", handle: getLogs, access: allowRoles(checkInHandler, runtime.RoleRead), query: []string{"channel", "cursor", "limit", "wait"},
		responses: []responseSpec{newResponseSpec[api.List[runtime.LogEntry]](http.StatusOK)},
	},
}

// selectChannels returns the channel that the query names, or else those to which the caller is limited, which may be nil.
func (rc *requestContext) selectChannels() ([]string, error) {
	if channel := rc.query.Get("channel"); channel != "" {
		return []string{channel}, rc.checkChannelAllowed(channel)
	}
	return rc.Channels, nil
}

func getUsage(rc *requestContext) (err error) {
	options := runtime.UsageOptions{Cursor: rc.query.Get("cursor")}
	if options.Channels, err = rc.selectChannels(); err != nil {
		return err
	}
	for name, bound := range map[string]*time.Time{"since": &options.Since, "until": &options.Until} {
		if text := rc.query.Get(name); text != "" {
			if *bound, err = api.ParseTime(name, text); err != nil {
				return err
			}
		}
	}
	page, err := rc.rt.Usage(rc.context(), options)
	return rc.sendItems(page, err)
}

func getLogs(rc *requestContext) error {
	channels, err := rc.selectChannels()
	if err != nil {
		return err
	}
	paging := rc.getPageOptions()
	options := runtime.LogOptions{Channels: channels, Cursor: paging.Cursor, Limit: paging.Limit, Wait: min(rc.getDuration("wait", 0), maxLogWait)}
	page, err := rc.rt.Logs(rc.context(), options)
	return rc.sendItems(page, err)
}

// sendItems responds with a page whose items need no conversion.
func (rc *requestContext) sendItems[T any](page runtime.Page[T], err error) error {
	list := api.NewList(page.Items)
	list.Next = page.Next
	return rc.sendResult(list, err)
}
