package server

import (
	"net/http"
	"reflect"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var channelRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/channels", summary: "List the channels",
		name: "listChannels", handle: listChannels, access: allowRoles(checkInHandler, runtime.RoleDeploy, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.List[runtime.ChannelInfo]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/channels/{name}", summary: "Describe a channel",
		name: "getChannel", handle: getChannel, access: allowRoles(checkChannelScope, runtime.RoleDeploy, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[runtime.ChannelInfo](http.StatusOK)},
	},
	{
		method: http.MethodPut, path: "/v1/channels/{name}", summary: "Create a channel or replace its settings",
		name: "putChannel", handle: putChannel, access: allowRoles(checkChannelScope),
		headers: preconditionHeaders,
		request: reflect.TypeFor[runtime.Settings](), responses: []responseSpec{newResponseSpec[runtime.ChannelInfo](http.StatusOK)},
	},
	{
		method: http.MethodPatch, path: "/v1/channels/{name}", summary: "Change some of a channel's settings",
		name: "patchChannel", handle: patchChannel, access: allowRoles(checkChannelScope, runtime.RoleDeploy),
		headers: preconditionHeaders,
		request: reflect.TypeFor[runtime.Settings](), responses: []responseSpec{newResponseSpec[runtime.ChannelInfo](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/channels/{name}", summary: "Delete a channel",
		name: "deleteChannel", handle: deleteChannel, access: allowRoles(checkChannelScope), query: []string{"force"}, responses: []responseSpec{noContent},
		headers: preconditionHeaders,
	},
	{
		method: http.MethodPut, path: "/v1/channels/{name}/module", summary: "Upload a channel's module, or its script as text/javascript or text/typescript",
		name: "putModule", handle: putModule, access: allowRoles(checkChannelScope, runtime.RoleDeploy), query: []string{"entry", "force", "fileName", "deployment"},
		request: reflect.TypeFor[uploadBody](), responses: []responseSpec{newResponseSpec[runtime.ChannelInfo](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/deployments/{id}/cancel", summary: "Prevent an upload from being committed",
		name: "cancelDeployment", handle: cancelDeployment, access: allowRoles(checkChannelScope, runtime.RoleDeploy), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodGet, path: "/v1/channels/{name}/state", summary: "List a page of a channel's keyed state",
		name: "listState", handle: listState, access: allowRoles(checkChannelScope, runtime.RoleRead), query: []string{"prefix", "cursor", "limit", "base64"},
		responses: []responseSpec{newResponseSpec[api.List[api.StateItem]](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/pause", summary: "Stop a channel from starting queued messages",
		name: "pauseChannel", handle: pauseChannel, access: allowRoles(checkChannelScope),
		responses: []responseSpec{newResponseSpec[runtime.ChannelInfo](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/resume", summary: "Resume a paused channel",
		name: "resumeChannel", handle: resumeChannel, access: allowRoles(checkChannelScope),
		responses: []responseSpec{newResponseSpec[runtime.ChannelInfo](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/channels/{name}/versions", summary: "List a channel's retained module versions",
		name: "listVersions", handle: listVersions, access: allowRoles(checkChannelScope, runtime.RoleDeploy, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.List[runtime.VersionInfo]](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/rollback", summary: "Redeploy a retained module version",
		name: "rollBack", handle: rollBackModule, access: allowRoles(checkChannelScope, runtime.RoleDeploy), query: []string{"version", "force"},
		responses: []responseSpec{newResponseSpec[runtime.ChannelInfo](http.StatusOK)},
	},
}

var queueRoutes = []route{
	{
		method: http.MethodPost, path: "/v1/messages/{id}/redrive", summary: "Queue a failed message again",
		name: "redriveMessage", handle: redriveMessage, access: allowRoles(checkMessageScope), query: []string{"restart"}, responses: []responseSpec{noContent},
	},
	{
		method: http.MethodPost, path: "/v1/messages/{id}/upgrade", summary: "Move a waiting or failed message to its channel's current version",
		name: "upgradeMessage", handle: upgradeMessage, access: allowRoles(checkMessageScope), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/upgrade", summary: "Move a channel's waiting and failed messages to its current version",
		name: "upgradeMessages", handle: upgradeMessages, access: allowRoles(checkChannelScope),
		responses: []responseSpec{newResponseSpec[runtime.UpgradeResult](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/channels/{name}/queues", summary: "Count the entries of a channel's queues",
		name: "countQueues", handle: countQueues, access: allowRoles(checkChannelScope, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[map[runtime.Queue]int64](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/channels/{name}/queues/{queue}", summary: "List a page of a queue",
		name: "listQueue", handle: listQueue, access: allowRoles(checkChannelScope, runtime.RoleRead), query: []string{"cursor", "limit", "base64"},
		responses: []responseSpec{newResponseSpec[api.List[api.Item]](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/channels/{name}/queues/{queue}", summary: "Purge an outcome queue",
		name: "purgeQueue", handle: purgeQueue, access: allowRoles(checkChannelScope),
		responses: []responseSpec{newResponseSpec[api.Count](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/queues/failure/redrive", summary: "Queue all of a channel's failures again",
		name: "redriveFailures", handle: redriveFailures, access: allowRoles(checkChannelScope), query: []string{"restart"},
		responses: []responseSpec{newResponseSpec[api.Count](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/queues", summary: "Count the messages sent to unknown channels",
		name: "countFallout", handle: countQueues, access: allowRoles(requireUnrestricted, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[map[runtime.Queue]int64](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/queues/fallout", summary: "List the messages sent to unknown channels",
		name: "listFallout", handle: listQueue, access: allowRoles(requireUnrestricted, runtime.RoleRead), query: []string{"cursor", "limit", "base64"},
		responses: []responseSpec{newResponseSpec[api.List[api.Item]](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/queues/fallout", summary: "Purge the messages sent to unknown channels",
		name: "purgeFallout", handle: purgeQueue, access: allowRoles(requireUnrestricted),
		responses: []responseSpec{newResponseSpec[api.Count](http.StatusOK)},
	},
}
