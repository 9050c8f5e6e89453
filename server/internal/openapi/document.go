// Package openapi defines the subset of OpenAPI 3.1 that the server uses, and derives schemas from Go types.
package openapi

// Document describes an API.
type Document struct {
	OpenAPI string `json:"openapi"`
	Info    Info   `json:"info"`
	// Paths maps each path and lowercase method to its operation.
	Paths      map[string]map[string]Operation `json:"paths"`
	Components Components                      `json:"components"`
}

// Info names an API.
type Info struct {
	Title   string `json:"title"`
	Version string `json:"version"`
}

// Components holds the definitions that operations reference.
type Components struct {
	Schemas         Schemas                   `json:"schemas"`
	SecuritySchemes map[string]SecurityScheme `json:"securitySchemes"`
}

// SecurityScheme is a way to authenticate.
type SecurityScheme struct {
	Type   string `json:"type"`
	Scheme string `json:"scheme"`
}

// Operation is one method of one path.
type Operation struct {
	ID          string `json:"operationId"`
	Summary     string `json:"summary"`
	Description string `json:"description,omitzero"`
	// Security lists alternatives, each a scheme and the roles that it needs.
	Security    []map[string][]string `json:"security"`
	Parameters  []Parameter           `json:"parameters,omitempty"`
	RequestBody *Body                 `json:"requestBody,omitzero"`
	Responses   map[string]Body       `json:"responses"`
}

// Parameter is part of a request's path, query or headers.
type Parameter struct {
	Name     string  `json:"name"`
	In       string  `json:"in"`
	Required bool    `json:"required,omitzero"`
	Schema   *Schema `json:"schema"`
}

// Body describes a request body or a response.
type Body struct {
	Description string `json:"description,omitzero"`
	// Headers is set only for a response.
	Headers map[string]Header `json:"headers,omitempty"`
	Content map[string]Media  `json:"content,omitempty"`
}

// Header is a header of a response.
type Header struct {
	Schema *Schema `json:"schema"`
}

// Media describes a body in one media type. A nil Schema allows any bytes.
type Media struct {
	Schema *Schema `json:"schema,omitzero"`
}

// Schema is a JSON Schema. The zero one allows any value.
type Schema struct {
	Ref                  string    `json:"$ref,omitzero"`
	Type                 string    `json:"type,omitzero"`
	Format               string    `json:"format,omitzero"`
	ContentEncoding      string    `json:"contentEncoding,omitzero"`
	Description          string    `json:"description,omitzero"`
	Minimum              int       `json:"minimum,omitzero"`
	AnyOf                []*Schema `json:"anyOf,omitempty"`
	Items                *Schema   `json:"items,omitzero"`
	Properties           Schemas   `json:"properties,omitempty"`
	Required             []string  `json:"required,omitempty"`
	AdditionalProperties *Schema   `json:"additionalProperties,omitzero"`
}
