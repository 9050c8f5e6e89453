package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/runtime/model"
)

// Endpoints administers HTTP endpoints, as runtime.Endpoints does.
type Endpoints struct {
	client    *Client
	revisions []string
}

// Endpoints returns the handle that administers endpoints.
func (c *Client) Endpoints() Endpoints { return Endpoints{client: c} }

// IfMatch returns a handle whose Put and Delete are conditional, as in [Channels.IfMatch].
func (e Endpoints) IfMatch(revisions ...string) Endpoints {
	e.revisions = revisions
	return e
}

func endpointPath(name string) string { return "/v1/endpoints/" + url.PathEscape(name) }

// Put creates or replaces an endpoint.
func (e Endpoints) Put(ctx context.Context, name string, endpoint model.Endpoint) (model.EndpointInfo, error) {
	return e.client.putResource[model.EndpointInfo](ctx, endpointPath(name), endpoint, e.revisions)
}

// Get describes one endpoint.
func (e Endpoints) Get(ctx context.Context, name string) (model.EndpointInfo, error) {
	return e.client.fetchJSON[model.EndpointInfo](ctx, request{method: http.MethodGet, path: endpointPath(name)})
}

// List returns the endpoints that are visible to the token, sorted by name.
func (e Endpoints) List(ctx context.Context) ([]model.EndpointInfo, error) {
	return e.client.fetchList[model.EndpointInfo](ctx, "/v1/endpoints")
}

// Delete removes an endpoint.
func (e Endpoints) Delete(ctx context.Context, name string) error {
	return e.client.execute(ctx, request{method: http.MethodDelete, path: endpointPath(name)}.withPrecondition(e.revisions))
}

// URL returns the URL of endpoint at the client's server.
func (e Endpoints) URL(endpoint model.EndpointInfo) string { return e.client.base + endpoint.Path }
