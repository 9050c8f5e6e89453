package server

import (
	"net/http"
	"reflect"
	"strings"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/internal/openapi"
)

// addEndpointOperations adds the calls of endpoints to document. They are in no route table, since one wildcard serves every method.
func addEndpointOperations(document openapi.Document) openapi.Document {
	const basePath = model.EndpointPath + "{tenant}/{name}"
	for path, nameSuffix := range map[string]string{basePath: "Endpoint", basePath + "/{path}": "EndpointPath"} {
		document.Paths[path] = map[string]openapi.Operation{}
		for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
			r := route{
				method: method, path: path, name: "send" + method[:1] + strings.ToLower(method[1:]) + "To" + nameSuffix, summary: "Call an endpoint's channel",
				access: accessPolicy{isPublic: true, roles: endpointRoles}, responses: []responseSpec{newResponseSpec[[]byte](http.StatusOK)},
			}
			if method != http.MethodGet {
				r.request = reflect.TypeFor[[]byte]()
			}
			operation := r.buildOperation(document.Components.Schemas)
			operation.Description = "The channel defines the query, the bodies and the status. Other methods, and paths of several segments, are served too."
			operation.Security = append(operation.Security, map[string][]string{}) // An endpoint whose auth is none needs no token.
			operation.Responses["default"].Content["*/*"] = openapi.Media{}
			if operation.RequestBody != nil {
				operation.RequestBody.Description = "The document."
			}
			document.Paths[path][strings.ToLower(method)] = operation
		}
	}
	return document
}
