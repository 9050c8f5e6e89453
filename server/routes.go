package server

import (
	"net/http"
	"reflect"
	"slices"
)

// route declares one operation of the API, for the router and for the OpenAPI document.
type route struct {
	method, path, summary string
	// name is the OpenAPI operationId.
	name   string
	handle func(*requestContext) error
	access accessPolicy
	// query lists the allowed query parameters. Any other is rejected, unless anyQuery is true.
	query    []string
	anyQuery bool
	// headers lists the request headers that the route reads.
	headers []string
	// request is the type of the request body: []byte for raw bytes, or nil if a body is rejected.
	request reflect.Type
	// responses omits problems, which any route may return.
	responses []responseSpec
}

type responseSpec struct {
	status int
	body   reflect.Type
}

var noContent = responseSpec{status: http.StatusNoContent}

func newResponseSpec[T any](status int) responseSpec {
	return responseSpec{status, reflect.TypeFor[T]()}
}

var routes = slices.Concat(channelRoutes, scriptRoutes, queueRoutes, messageRoutes, searchRoutes, notificationRoutes, triggerRoutes, endpointRoutes, tenantRoutes, tenantLifecycleRoutes, usageRoutes, backupRoutes, nodeRoutes)
