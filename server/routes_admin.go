package server

import (
	"encoding/json/jsontext"
	"net/http"
	"reflect"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var triggerRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/schedules", summary: "List the schedules",
		name: "listSchedules", handle: listSchedules, access: allowRoles(checkInHandler, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.List[runtime.ScheduleInfo]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/schedules/{name}", summary: "Describe a schedule",
		name: "getSchedule", handle: getSchedule, access: allowRoles(checkScheduleScope, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[runtime.ScheduleInfo](http.StatusOK)},
	},
	{
		method: http.MethodPut, path: "/v1/schedules/{name}", summary: "Create or replace a schedule",
		name: "putSchedule", handle: putSchedule, access: allowRoles(checkScheduleScope),
		headers: preconditionHeaders,
		request: reflect.TypeFor[runtime.Schedule](), responses: []responseSpec{newResponseSpec[runtime.ScheduleInfo](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/schedules/{name}", summary: "Delete a schedule",
		name: "deleteSchedule", handle: deleteSchedule, access: allowRoles(checkScheduleScope), responses: []responseSpec{noContent},
		headers: preconditionHeaders,
	},
	{
		method: http.MethodGet, path: "/v1/hooks", summary: "List the webhooks",
		name: "listHooks", handle: listHooks, access: allowRoles(checkInHandler),
		responses: []responseSpec{newResponseSpec[api.List[runtime.Hook]](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/hooks", summary: "Create a webhook",
		name: "createHook", handle: createHook, access: allowRoles(checkInHandler),
		request: reflect.TypeFor[runtime.HookSettings](), responses: []responseSpec{newResponseSpec[api.CreatedHook](http.StatusCreated)},
	},
	{
		method: http.MethodDelete, path: "/v1/hooks/{id}", summary: "Revoke a webhook",
		name: "revokeHook", handle: revokeHook, access: allowRoles(checkHookScope), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodPost, path: "/hooks/{secret}", summary: "Queue a webhook's body",
		name: "receiveHook", handle: receiveHook, access: allowAnyone, anyQuery: true,
		request: reflect.TypeFor[[]byte](), responses: []responseSpec{newResponseSpec[api.Accepted](http.StatusAccepted)},
	},
}

var tenantRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/whoami", summary: "Describe the caller",
		name: "whoAmI", handle: whoAmI, access: allowRoles(checkInHandler, runtime.RoleDeploy, runtime.RoleSend, runtime.RoleWork, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.Identity](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/tokens", summary: "List a tenant's tokens",
		name: "listTokens", handle: listTokens, access: allowRoles(requireUnrestricted), query: []string{"tenant"},
		responses: []responseSpec{newResponseSpec[api.List[runtime.Token]](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/tokens", summary: "Issue a token",
		name: "issueToken", handle: issueToken, access: allowRoles(requireUnrestricted),
		request: reflect.TypeFor[api.TokenRequest](), responses: []responseSpec{newResponseSpec[api.IssuedToken](http.StatusCreated)},
	},
	{
		method: http.MethodDelete, path: "/v1/tokens/{id}", summary: "Revoke a token",
		name: "revokeToken", handle: revokeToken, access: allowRoles(requireUnrestricted), query: []string{"tenant"}, responses: []responseSpec{noContent},
	},
	{
		method: http.MethodGet, path: "/v1/tenants", summary: "List the tenants",
		name: "listTenants", handle: listTenants, access: allowRoles(checkInHandler, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.List[runtime.TenantInfo]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/tenants/{name}", summary: "Describe a tenant",
		name: "getTenant", handle: getTenant, access: allowRoles(checkInHandler, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[runtime.TenantInfo](http.StatusOK)},
	},
	{
		method: http.MethodPut, path: "/v1/tenants/{name}", summary: "Create a tenant or replace its caps",
		name: "putTenant", handle: putTenant, access: allowRootOnly,
		headers: preconditionHeaders,
		request: reflect.TypeFor[runtime.Caps](), responses: []responseSpec{newResponseSpec[runtime.TenantInfo](http.StatusOK)},
	},
}

var nodeRoutes = []route{
	{
		method: http.MethodGet, path: "/metrics", summary: "Report metrics to Prometheus",
		name: "getMetrics", handle: getMetrics, access: allowRoles(checkInHandler, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[[]byte](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/openapi.json", summary: "Describe this API",
		name: "getOpenAPI", handle: getOpenAPI, access: allowAnyone,
		responses: []responseSpec{newResponseSpec[map[string]jsontext.Value](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/healthz", summary: "Check that the process is alive",
		name: "checkAlive", handle: checkAlive, access: allowAnyone,
		responses: []responseSpec{newResponseSpec[api.Health](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/readyz", summary: "Check that the node can store a message",
		name: "checkReady", handle: checkReady, access: allowAnyone,
		responses: []responseSpec{newResponseSpec[api.Readiness](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/stats", summary: "Describe the channels' queues and runs",
		name: "getStats", handle: getStats, access: allowRoles(checkInHandler, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.Stats](http.StatusOK)},
	},
}
