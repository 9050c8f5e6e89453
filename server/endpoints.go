package server

import (
	"errors"
	"net/http"
	"reflect"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var endpointRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/endpoints", summary: "List the endpoints",
		name: "listEndpoints", handle: listEndpoints, access: allowRoles(checkInHandler, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[api.List[runtime.EndpointInfo]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/endpoints/{name}", summary: "Describe an endpoint",
		name: "getEndpoint", handle: getEndpoint, access: allowRoles(checkEndpointScope, runtime.RoleRead),
		responses: []responseSpec{newResponseSpec[runtime.EndpointInfo](http.StatusOK)},
	},
	{
		method: http.MethodPut, path: "/v1/endpoints/{name}", summary: "Create or replace an endpoint, which serves a channel at /endpoints/{tenant}/{name}",
		name: "putEndpoint", handle: putEndpoint, access: allowRoles(checkEndpointScope),
		headers: preconditionHeaders,
		request: reflect.TypeFor[runtime.Endpoint](), responses: []responseSpec{newResponseSpec[runtime.EndpointInfo](http.StatusOK)},
	},
	{
		method: http.MethodDelete, path: "/v1/endpoints/{name}", summary: "Delete an endpoint",
		name: "deleteEndpoint", handle: deleteEndpoint, access: allowRoles(checkEndpointScope), responses: []responseSpec{noContent},
		headers: preconditionHeaders,
	},
}

// checkEndpointScope allows an unknown endpoint, which the handler then creates or reports as not found.
func checkEndpointScope(rc *requestContext) error {
	endpoint, err := rc.rt.Endpoints().Get(rc.context(), rc.pathParam("name"))
	if errors.Is(err, runtime.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return rc.checkVisible("endpoint", endpoint.Channel)
}

func listEndpoints(rc *requestContext) error {
	endpoints, err := rc.rt.Endpoints().List(rc.context())
	return rc.sendList(rc.filterByChannel(endpoints, func(e runtime.EndpointInfo) string { return e.Channel }), err)
}

func getEndpoint(rc *requestContext) error {
	info, err := rc.rt.Endpoints().Get(rc.context(), rc.pathParam("name"))
	return rc.sendRevision(info, info.Revision, err)
}

func putEndpoint(rc *requestContext) error {
	endpoint, err := rc.readJSON[runtime.Endpoint]("endpoint", maxSettingsSize)
	if err != nil {
		return err
	}
	if err := rc.checkChannelAllowed(endpoint.Channel); err != nil {
		return err
	}
	info, err := rc.rt.Endpoints().IfMatch(rc.precondition...).Put(rc.context(), rc.pathParam("name"), endpoint)
	return rc.sendRevision(info, info.Revision, err)
}

func deleteEndpoint(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Endpoints().IfMatch(rc.precondition...).Delete(rc.context(), rc.pathParam("name")))
}
