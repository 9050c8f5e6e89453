package server_test

import (
	"encoding/json"
	"mime"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/internal/openapi"
)

const contractURL = "urn:sluice:openapi"

// contract validates requests and responses against a server's OpenAPI document.
type contract struct {
	*fixture
	document openapi.Document
	compiler *jsonschema.Compiler
}

func newContract(f *fixture) *contract {
	c, text := &contract{fixture: f, compiler: jsonschema.NewCompiler()}, must(f.client.OpenAPI(f.t.Context()))
	requireNoError(f.t, json.Unmarshal(text, &c.document))
	// The document allows additional fields for forward compatibility. The tests reject any undocumented field.
	strict := strings.ReplaceAll(string(text), `"properties":{`, `"additionalProperties":false,"properties":{`)
	c.compiler.AssertFormat()
	requireNoError(f.t, c.compiler.AddResource(contractURL, must(jsonschema.UnmarshalJSON(strings.NewReader(strict)))))
	return c
}

func (c *contract) listRoutes() (lines []string) {
	seenIDs := map[string]bool{"": true}
	for path, operations := range c.document.Paths {
		for method, operation := range operations {
			lines = append(lines, strings.ToUpper(method)+" "+path)
			if seenIDs[operation.ID] {
				c.t.Errorf("%s %s needs an operationId of its own", method, path)
			}
			seenIDs[operation.ID] = true
		}
	}
	return lines
}

func (c *contract) findOperation(route string) (operation openapi.Operation, pointer []string) {
	method, path, _ := strings.Cut(route, " ")
	method = strings.ToLower(method)
	return c.document.Paths[path][method], []string{"paths", path, method}
}

func (c *contract) checkRequest(route, body string) {
	operation, pointer := c.findOperation(route)
	if (operation.RequestBody != nil) != (body != "") {
		c.t.Errorf("%s: the document has a request body: %v, but the test case has the body %q", route, operation.RequestBody != nil, body)
	} else if body != "" {
		c.checkBody(*operation.RequestBody, append(pointer, "requestBody"), api.TypeJSON, body)
	}
}

func (c *contract) checkResponse(route string, got testResponse) {
	operation, pointer := c.findOperation(route)
	status := strconv.Itoa(got.status)
	if _, isListed := operation.Responses[status]; !isListed {
		status = "default"
	}
	if bodySpec := operation.Responses[status]; bodySpec.Content != nil || got.body != "" {
		mediaType, _, _ := mime.ParseMediaType(got.header.Get("Content-Type"))
		c.checkBody(bodySpec, append(pointer, "responses", status), mediaType, got.body)
	}
}

func (c *contract) checkBody(bodySpec openapi.Body, pointer []string, mediaType, body string) {
	if _, isListed := bodySpec.Content[mediaType]; !isListed {
		if _, allowsAnyBytes := bodySpec.Content["*/*"]; !allowsAnyBytes {
			c.t.Errorf("%v: the document has no %q", pointer, mediaType)
		}
		return
	}
	location := []string{contractURL + "#"}
	for _, segment := range append(pointer, "content", mediaType, "schema") {
		location = append(location, strings.ReplaceAll(segment, "/", "~1"))
	}
	c.validate(strings.Join(location, "/"), body)
}

func (c *contract) validate(location, body string) {
	if err := must(c.compiler.Compile(location)).Validate(must(jsonschema.UnmarshalJSON(strings.NewReader(body)))); err != nil {
		c.t.Errorf("%v\nin %.300s", err, body)
	}
}
