package server

import (
	"net/http"

	"github.com/sluice/sluice/runtime"
)

var tenantLifecycleRoutes = []route{
	{
		method: http.MethodPost, path: "/v1/tenants/{name}/suspend", summary: "Refuse a tenant's new work, and stop its queued work",
		name: "suspendTenant", handle: suspendTenant, access: allowRootOnly, responses: []responseSpec{newResponseSpec[runtime.TenantInfo](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/tenants/{name}/resume", summary: "End a tenant's suspension",
		name: "resumeTenant", handle: resumeTenant, access: allowRootOnly, responses: []responseSpec{newResponseSpec[runtime.TenantInfo](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/tenants/{name}", summary: "Delete a tenant with everything that it owns",
		name: "deleteTenant", handle: deleteTenant, access: allowRootOnly, query: []string{"force"}, headers: preconditionHeaders, responses: []responseSpec{noContent},
	},
}

func suspendTenant(rc *requestContext) error {
	info, err := rc.rt.Tenants().Suspend(rc.context(), rc.pathParam("name"))
	return rc.sendRevision(info, info.Revision, err)
}

func resumeTenant(rc *requestContext) error {
	info, err := rc.rt.Tenants().Resume(rc.context(), rc.pathParam("name"))
	return rc.sendRevision(info, info.Revision, err)
}

func deleteTenant(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Tenants().IfMatch(rc.precondition...).Delete(rc.context(), rc.pathParam("name"), rc.getBool("force")))
}
