package server

import (
	"net/http"
	"reflect"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var messageRoutes = []route{
	{
		method: http.MethodPost, path: "/v1/channels/{name}/call", summary: "Run a message now and return its outcome",
		name: "call", handle: callChannel, access: allowRoles(checkChannelScope, runtime.RoleSend), query: []string{abi.OptionTimeout, abi.OptionInto, "json", "base64", api.QueryRegistersLength},
		headers: []string{api.HeaderRegister},
		request: reflect.TypeFor[[]byte](), responses: []responseSpec{newResponseSpec[[]byte](http.StatusOK), newResponseSpec[api.Result](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/emit", summary: "Queue a message",
		name: "emit", handle: emitMessage, access: allowRoles(checkChannelScope, runtime.RoleSend), query: []string{abi.OptionPriority, abi.OptionDelay, abi.OptionOrderKey, abi.OptionWaitForRoom, api.QueryRegistersLength},
		headers: []string{api.HeaderIdempotencyKey, api.HeaderRegister},
		request: reflect.TypeFor[[]byte](), responses: []responseSpec{newResponseSpec[api.Accepted](http.StatusAccepted)},
	},
	{
		method: http.MethodGet, path: "/v1/messages/{id}", summary: "Describe a queued message, or wait for its outcome",
		name: "getMessage", handle: getMessage, access: allowRoles(checkMessageScope, runtime.RoleSend, runtime.RoleRead), query: []string{"wait", "base64", "input"},
		responses: []responseSpec{newResponseSpec[api.Item](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/messages/{id}/cancel", summary: "Cancel a message",
		name: "cancelMessage", handle: cancelMessage, access: allowRoles(checkMessageScope, runtime.RoleSend), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodGet, path: "/v1/payloads/{ref}", summary: "Download a results file, or a large document",
		name: "getPayload", handle: getPayload, access: allowRoles(checkPayloadScope, runtime.RoleSend, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[[]byte](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/emit", summary: "Queue several messages atomically",
		name: "emitAll", handle: emitAll, access: allowRoles(checkInHandler, runtime.RoleSend),
		headers: []string{api.HeaderIdempotencyKey},
		request: reflect.TypeFor[api.Emissions](), responses: []responseSpec{newResponseSpec[api.AcceptedAll](http.StatusAccepted)},
	},
	{
		method: http.MethodPost, path: "/v1/requests", summary: "Queue a request, and wait for its outcome if asked",
		name: "request", handle: submitRequest, access: allowRoles(checkInHandler, runtime.RoleSend), query: []string{"base64"},
		headers: []string{api.HeaderIdempotencyKey},
		request: reflect.TypeFor[api.Request](), responses: []responseSpec{newResponseSpec[api.Response](http.StatusOK), newResponseSpec[api.Response](http.StatusAccepted), newResponseSpec[api.Response](http.StatusBadRequest)},
	},
	{
		method: http.MethodPost, path: "/v1/replies/{service}/{id}", summary: "Reply to a request",
		name: "reply", handle: submitReply, access: allowRoles(checkServiceScope, runtime.RoleWork),
		request: reflect.TypeFor[api.Reply](), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/claim", summary: "Lease an external channel's next message",
		name: "claimJob", handle: claimJob, access: allowRoles(checkChannelScope, runtime.RoleWork), query: []string{"wait", "base64"},
		responses: []responseSpec{newResponseSpec[api.Job](http.StatusOK), noContent},
	},
	{
		method: http.MethodPost, path: "/v1/leases/{lease}/heartbeat", summary: "Renew a lease",
		name: "heartbeat", handle: renewLease, access: allowRoles(checkLeaseScope, runtime.RoleWork),
		responses: []responseSpec{newResponseSpec[api.Lease](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/leases/{lease}/complete", summary: "Complete a job with its result",
		name: "completeJob", handle: completeJob, access: allowRoles(checkLeaseScope, runtime.RoleWork),
		request: reflect.TypeFor[api.Message](), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodPost, path: "/v1/leases/{lease}/fail", summary: "Report that a job failed",
		name: "failJob", handle: failJob, access: allowRoles(checkLeaseScope, runtime.RoleWork),
		request: reflect.TypeFor[api.Failure](), responses: []responseSpec{noContent},
	},
}

var notificationRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/notifications", summary: "List the notify configurations",
		name: "listNotifyConfigs", handle: listNotifyConfigs, access: allowRoles(requireUnrestricted, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.List[runtime.NotifyConfigInfo]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/notifications/{config}", summary: "Describe a notify configuration",
		name: "getNotifyConfig", handle: getNotifyConfig, access: allowRoles(requireUnrestricted, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[runtime.NotifyConfigInfo](http.StatusOK)},
	},
	{
		method: http.MethodPut, path: "/v1/notifications/{config}", summary: "Create or replace a notify configuration",
		name: "putNotifyConfig", handle: putNotifyConfig, access: allowRoles(requireUnrestricted),
		headers: preconditionHeaders,
		request: reflect.TypeFor[runtime.NotifyConfig](), responses: []responseSpec{newResponseSpec[runtime.NotifyConfigInfo](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/notifications/{config}", summary: "Delete a notify configuration",
		name: "deleteNotifyConfig", handle: deleteNotifyConfig, access: allowRoles(requireUnrestricted), query: []string{"force"}, responses: []responseSpec{noContent},
		headers: preconditionHeaders,
	},
	{
		method: http.MethodPost, path: "/v1/notifications/{config}/notify", summary: "Send a notification",
		name: "notify", handle: sendNotification, access: allowRoles(requireUnrestricted, runtime.RoleSend), query: []string{abi.OptionKey, abi.OptionTTL, abi.OptionAll},
		headers: []string{api.HeaderIdempotencyKey},
		request: reflect.TypeFor[[]byte](), responses: []responseSpec{newResponseSpec[api.Accepted](http.StatusAccepted)},
	},
	{
		method: http.MethodPost, path: "/v1/notifications/{config}/wait", summary: "Consume a notification, or wait for one",
		name: "awaitNotification", handle: awaitNotification, access: allowRoles(requireUnrestricted, runtime.RoleSend), query: []string{abi.OptionKey, abi.OptionTimeout},
		headers:   []string{api.HeaderIdempotencyKey},
		responses: []responseSpec{newResponseSpec[[]byte](http.StatusOK), noContent},
	},
	{
		method: http.MethodGet, path: "/v1/notifications/{config}/pending", summary: "List the notifications that no waiter has consumed",
		name: "listPending", handle: listPending, access: allowRoles(requireUnrestricted, runtime.RoleRead), query: []string{abi.OptionKey, "cursor", "limit", "base64"},
		responses: []responseSpec{newResponseSpec[api.List[api.Notification]](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/notifications/{config}/pending/{id}", summary: "Delete a pending notification",
		name: "discardNotification", handle: discardNotification, access: allowRoles(requireUnrestricted), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodGet, path: "/v1/notifications/{config}/taken", summary: "List the recently consumed notifications",
		name: "listTaken", handle: listTaken, access: allowRoles(requireUnrestricted, runtime.RoleRead), query: []string{abi.OptionKey, "cursor", "limit", "base64"},
		responses: []responseSpec{newResponseSpec[api.List[api.Notification]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/notifications/{config}/waiters", summary: "List the waits that have no notification yet",
		name: "listWaiters", handle: listWaiters, access: allowRoles(requireUnrestricted, runtime.RoleRead), query: []string{abi.OptionKey, "cursor", "limit"},
		responses: []responseSpec{newResponseSpec[api.List[runtime.Waiter]](http.StatusOK)},
	},
}
