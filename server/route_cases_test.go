package server_test

// routeCase is a valid request for one route, and the status that each kind of caller gets for it.
type routeCase struct {
	route string
	// target defaults to the route's path. In target and body, createResource expands each $name to a new resource of the default tenant.
	target, body string
	status       int
	// roles lists the allowed roles other than admin, or is "anyone" or "root".
	roles string
	// outsideStatus applies to an admin that is restricted to other channels, and foreignStatus to another tenant's admin.
	outsideStatus, foreignStatus int
	// isTenantWide is true if the route rejects every token that is restricted to channels.
	isTenantWide bool
}

const (
	channelPath      = "/v1/channels/mine"
	notifyConfigPath = "/v1/notifications/mine-note"
)

var routeCases = []routeCase{
	{"GET /healthz", "", "", 200, "anyone", 200, 200, false},
	{"GET /readyz", "", "", 200, "anyone", 200, 200, false},
	{"GET /openapi.json", "", "", 200, "anyone", 200, 200, false},
	{"GET /metrics", "", "", 200, "read", 200, 200, false},
	{"GET /v1/stats", "", "", 200, "read", 200, 200, false},
	{"GET /v1/usage", "/v1/usage?channel=mine", "", 200, "read", 403, 200, false},
	{"GET /v1/logs", "/v1/logs?channel=mine", "", 200, "read", 403, 200, false},
	{"GET /v1/whoami", "", "", 200, "deploy send work read", 200, 200, false},

	{"GET /v1/channels", "", "", 200, "deploy read", 200, 200, false},
	{"GET /v1/channels/{name}", channelPath, "", 200, "deploy read", 403, 404, false},
	{"PUT /v1/channels/{name}", "/v1/channels/spare", `{"timeout":"5s"}`, 200, "", 403, 200, false},
	{"PATCH /v1/channels/{name}", channelPath, `{"config":{"a":"b"}}`, 200, "deploy", 403, 404, false},
	{"DELETE /v1/channels/{name}", "/v1/channels/$channel", "", 204, "", 403, 404, false},
	{"PUT /v1/channels/{name}/module", "/v1/channels/spare/module", "$module", 200, "deploy", 403, 200, false},
	{"GET /v1/channels/{name}/versions", channelPath + "-wasm/versions", "", 200, "deploy read", 403, 404, false},
	{"GET /v1/channels/{name}/source", "/v1/channels/$script/source", "", 200, "deploy", 403, 404, false},
	{"POST /v1/channels/{name}/trial", channelPath + "/trial", `{"script":{"language":"javascript","source":"export default (c) => c.emit('a', '')"}}`, 200, "deploy", 403, 200, false},
	{"POST /v1/channels/{name}/deployments/{id}/cancel", channelPath + "/deployments/first/cancel", "", 204, "deploy", 403, 204, false},
	{"POST /v1/channels/{name}/rollback", channelPath + "-wasm/rollback", "", 200, "deploy", 403, 404, false},
	{"POST /v1/channels/{name}/pause", channelPath + "/pause", "", 200, "", 403, 404, false},
	{"POST /v1/channels/{name}/resume", channelPath + "/resume", "", 200, "", 403, 404, false},
	{"GET /v1/channels/{name}/state", channelPath + "-state/state", "", 200, "read", 403, 404, false},

	// These cases must run before the other tenant has fallout entries that contain "mine".
	{"GET /v1/queues", "", "", 200, "read", 403, 200, true},
	{"GET /v1/queues/fallout", "", "", 200, "read", 403, 200, true},
	{"DELETE /v1/queues/fallout", "", "", 200, "", 403, 200, true},

	{"POST /v1/channels/{name}/call", channelPath + "/call", "hi", 200, "send", 403, 404, false},
	{"POST /v1/channels/{name}/emit", channelPath + "/emit", "hi", 202, "send", 403, 404, false},
	{"POST /v1/emit", "", `{"messages":[{"channel":"mine"}]}`, 202, "send", 403, 404, false},
	{"POST /v1/requests", "", `{"channel":"mine","isSync":true,"document":{"a":1}}`, 200, "send", 403, 400, false},
	{"POST /v1/replies/{service}/{id}", "/v1/replies/mine-later/$deferred", `{"data":1}`, 204, "work", 403, 404, false},
	{"GET /v1/messages/{id}", "/v1/messages/$failed?input", "", 200, "send read", 404, 404, false},
	{"POST /v1/messages/{id}/cancel", "/v1/messages/$failed/cancel", "", 204, "send", 404, 404, false},
	{"POST /v1/messages/{id}/upgrade", "/v1/messages/$failed/upgrade", "", 204, "", 404, 404, false},
	{"POST /v1/channels/{name}/upgrade", channelPath + "/upgrade", "", 200, "", 403, 404, false},
	{"POST /v1/messages/{id}/redrive", "/v1/messages/$failed/redrive", "", 204, "", 404, 404, false},
	{"POST /v1/messages/{id}/edit", "/v1/messages/$failed/edit", `{"registers":{"a":"b"}}`, 204, "", 404, 404, false},
	{"DELETE /v1/messages/{id}", "/v1/messages/$failed", "", 204, "", 404, 404, false},
	{"GET /v1/messages/{id}/flow", "/v1/messages/$failed/flow", "", 200, "read", 404, 404, false},
	{"GET /v1/messages/{id}/children", "/v1/messages/$failed/children", "", 200, "read", 404, 404, false},
	{"GET /v1/messages", "/v1/messages?queue=failure", "", 200, "read", 200, 200, false},
	{"GET /v1/messages/errors", "", "", 200, "read", 200, 200, false},
	{"POST /v1/messages/redrive", "/v1/messages/redrive?channel=mine&text=absent", "", 200, "", 403, 404, false},
	{"POST /v1/messages/cancel", "/v1/messages/cancel?channel=mine&text=absent", "", 200, "", 403, 404, false},
	{"POST /v1/messages/purge", "/v1/messages/purge?channel=mine&text=absent", "", 200, "", 403, 404, false},
	{"GET /v1/payloads/{ref}", "/v1/payloads/$results", "", 200, "send read", 404, 404, false},

	{"POST /v1/channels/{name}/claim", "/v1/channels/$queued/claim?wait=10s", "", 200, "work", 403, 404, false},
	{"POST /v1/leases/{lease}/heartbeat", "/v1/leases/$lease/heartbeat", "", 200, "work", 404, 404, false},
	{"POST /v1/leases/{lease}/complete", "/v1/leases/$lease/complete", "{}", 204, "work", 404, 404, false},
	{"POST /v1/leases/{lease}/fail", "/v1/leases/$lease/fail", `{"error":"no"}`, 204, "work", 404, 404, false},

	{"GET /v1/channels/{name}/queues", channelPath + "/queues", "", 200, "read", 403, 404, false},
	{"GET /v1/channels/{name}/queues/{queue}", channelPath + "-fail/queues/failure?limit=2", "", 200, "read", 403, 404, false},
	{"DELETE /v1/channels/{name}/queues/{queue}", channelPath + "/queues/success", "", 200, "", 403, 404, false},
	{"POST /v1/channels/{name}/queues/failure/redrive", channelPath + "/queues/failure/redrive", "", 200, "", 403, 404, false},

	{"GET /v1/notifications", "", "", 200, "read", 403, 200, true},
	{"GET /v1/notifications/{config}", notifyConfigPath, "", 200, "read", 403, 404, true},
	{"PUT /v1/notifications/{config}", "/v1/notifications/spare", `{"ttl":"1h"}`, 200, "", 403, 200, true},
	{"DELETE /v1/notifications/{config}", "/v1/notifications/$config", "", 204, "", 403, 404, true},
	{"POST /v1/notifications/{config}/notify", notifyConfigPath + "/notify", "{}", 202, "send", 403, 404, true},
	{"POST /v1/notifications/{config}/wait", notifyConfigPath + "/wait?timeout=0s", "", 200, "send", 403, 404, true},
	{"DELETE /v1/notifications/{config}/pending/{id}", notifyConfigPath + "/pending/$pending", "", 204, "", 403, 404, true},
	{"GET /v1/notifications/{config}/pending", notifyConfigPath + "/pending", "", 200, "read", 403, 404, true},
	{"GET /v1/notifications/{config}/taken", notifyConfigPath + "/taken", "", 200, "read", 403, 404, true},
	{"GET /v1/notifications/{config}/waiters", notifyConfigPath + "/waiters", "", 200, "read", 403, 404, true},

	{"PUT /v1/schedules/{name}", "/v1/schedules/mine", `{"cron":"@yearly","channel":"mine"}`, 200, "", 404, 404, false},
	{"GET /v1/schedules", "", "", 200, "read", 200, 200, false},
	{"GET /v1/schedules/{name}", "/v1/schedules/mine", "", 200, "read", 404, 404, false},
	{"DELETE /v1/schedules/{name}", "/v1/schedules/$schedule", "", 204, "", 404, 404, false},
	{"PUT /v1/endpoints/{name}", "/v1/endpoints/mine", `{"channel":"mine","auth":"none","cors":["*"]}`, 200, "", 404, 404, false},
	{"GET /v1/endpoints", "", "", 200, "read", 200, 200, false},
	{"GET /v1/endpoints/{name}", "/v1/endpoints/mine", "", 200, "read", 404, 404, false},
	{"DELETE /v1/endpoints/{name}", "/v1/endpoints/$endpoint", "", 204, "", 404, 404, false},
	{"POST /v1/hooks", "", `{"channel":"mine","headers":["X-Signature"]}`, 201, "", 403, 404, false},
	{"GET /v1/hooks", "", "", 200, "", 200, 200, false},
	{"DELETE /v1/hooks/{id}", "/v1/hooks/$hook", "", 204, "", 404, 404, false},
	{"POST /hooks/{secret}", "/hooks/$secret", "hi", 202, "anyone", 202, 202, false},

	{"GET /v1/tokens", "", "", 200, "", 403, 200, true},
	{"POST /v1/tokens", "", `{"tenant":"default","role":"read"}`, 201, "", 403, 403, true},
	{"DELETE /v1/tokens/{id}", "/v1/tokens/$token", "", 204, "", 403, 404, true},
	{"GET /v1/tenants", "", "", 200, "read", 200, 200, false},
	{"GET /v1/tenants/{name}", "/v1/tenants/default", "", 200, "read", 200, 404, false},
	{"PUT /v1/tenants/{name}", "/v1/tenants/other", `{"concurrency":8}`, 200, "root", 403, 403, true},
	{"POST /v1/tenants/{name}/suspend", "/v1/tenants/$tenant/suspend", "", 200, "root", 403, 403, true},
	{"POST /v1/tenants/{name}/resume", "/v1/tenants/$tenant/resume", "", 200, "root", 403, 403, true},
	{"DELETE /v1/tenants/{name}", "/v1/tenants/$tenant?force", "", 204, "root", 403, 403, true},
	{"GET /v1/backup", "", "", 200, "root", 403, 403, true},
}
