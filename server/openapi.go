package server

import (
	"cmp"
	"net/http"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/internal/openapi"
)

const bearerScheme = "token"

var (
	pathParameter = regexp.MustCompile(`\{(\w+)\}`)
	// queryTypes maps the query parameters that are not strings to their JSON Schema types.
	queryTypes = map[string]string{
		"base64": "boolean", "dryRun": "boolean", "force": "boolean", "input": "boolean", "json": "boolean", "restart": "boolean", abi.OptionAll: "boolean",
		"limit": "integer", api.QueryRegistersLength: "integer", abi.OptionPriority: "integer",
	}
)

func getOpenAPI(rc *requestContext) error {
	return rc.sendJSON(http.StatusOK, rc.server.openAPIDocument())
}

func buildOpenAPIDocument(routes []route) openapi.Document {
	document := openapi.Document{
		OpenAPI: "3.1.0", Info: openapi.Info{Title: "Sluice", Version: "1"}, Paths: map[string]map[string]openapi.Operation{},
		Components: openapi.Components{
			Schemas: openapi.Schemas{}, SecuritySchemes: map[string]openapi.SecurityScheme{bearerScheme: {Type: "http", Scheme: "bearer"}},
		},
	}
	for _, route := range routes {
		if document.Paths[route.path] == nil {
			document.Paths[route.path] = map[string]openapi.Operation{}
		}
		document.Paths[route.path][strings.ToLower(route.method)] = route.buildOperation(document.Components.Schemas)
	}
	return document
}

func (r route) buildOperation(schemas openapi.Schemas) openapi.Operation {
	operation := openapi.Operation{
		ID: r.name, Summary: r.summary, Security: []map[string][]string{}, Parameters: r.buildParameters(), Responses: map[string]openapi.Body{},
	}
	for _, role := range r.access.roles {
		operation.Security = append(operation.Security, map[string][]string{bearerScheme: {string(role)}})
	}
	if r.access.rootOnly {
		operation.Description = "Only the first token may do this."
	}
	if r.request != nil {
		operation.RequestBody = &openapi.Body{Content: map[string]openapi.Media{}}
		addContent(operation.RequestBody, schemas, r.request, openapi.Input)
	}
	if r.method == http.MethodPatch {
		operation.RequestBody.Description = "A JSON merge patch, in which null also restores a default."
	}
	problem := openapi.Media{Schema: schemas.AddType(reflect.TypeFor[api.Problem](), openapi.Output)}
	operation.Responses["default"] = openapi.Body{Description: "A problem", Content: map[string]openapi.Media{api.TypeProblem: problem}}
	for _, response := range r.responses {
		status := strconv.Itoa(response.status)
		body, isListed := operation.Responses[status]
		if !isListed {
			body = openapi.Body{Description: http.StatusText(response.status), Content: map[string]openapi.Media{}}
		}
		if response.body != nil {
			addContent(&body, schemas, response.body, openapi.Output)
		}
		if response.body != nil && response.body.Kind() == reflect.Struct {
			if _, hasRevision := response.body.FieldByName("Revision"); hasRevision {
				body.Headers = map[string]openapi.Header{"ETag": {Schema: &openapi.Schema{Type: "string"}}}
			}
		}
		// The "default" response does not cover a status that is listed explicitly.
		if response.status >= http.StatusBadRequest {
			body.Content[api.TypeProblem] = problem
		}
		operation.Responses[status] = body
	}
	return operation
}

func addContent(body *openapi.Body, schemas openapi.Schemas, t reflect.Type, direction openapi.Direction) {
	switch _, allowsAnyBytes := body.Content["*/*"]; {
	case t == reflect.TypeFor[[]byte]():
		body.Content["*/*"] = openapi.Media{}
	case t == reflect.TypeFor[uploadBody]():
		addUploadContent(body)
	case allowsAnyBytes:
		// The raw bytes may also be JSON, of any shape.
		body.Content[api.TypeJSON] = openapi.Media{Schema: &openapi.Schema{AnyOf: []*openapi.Schema{schemas.AddType(t, direction), {}}}}
	default:
		body.Content[api.TypeJSON] = openapi.Media{Schema: schemas.AddType(t, direction)}
	}
}

func (r route) buildParameters() (parameters []openapi.Parameter) {
	addParameter := func(in, name, schemaType string) {
		parameters = append(parameters, openapi.Parameter{Name: name, In: in, Required: in == "path", Schema: &openapi.Schema{Type: cmp.Or(schemaType, "string")}})
	}
	for _, match := range pathParameter.FindAllStringSubmatch(r.path, -1) {
		addParameter("path", match[1], "")
	}
	for _, name := range r.query {
		addParameter("query", name, queryTypes[name])
	}
	for _, name := range r.headers {
		addParameter("header", name, "")
	}
	if !r.access.isPublic {
		addParameter("header", api.HeaderTenant, "")
	}
	return parameters
}
