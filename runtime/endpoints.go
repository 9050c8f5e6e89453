package runtime

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/runtime/model"
)

type (
	// Endpoint serves a Channel as an HTTP API, through the package server.
	Endpoint = model.Endpoint
	// EndpointInfo is an Endpoint with its Name and Path.
	EndpointInfo = model.EndpointInfo
	// EndpointAuth is the type of Endpoint.Auth.
	EndpointAuth = model.EndpointAuth
)

// The values of Endpoint.Auth.
const (
	AuthToken = model.AuthToken
	AuthNone  = model.AuthNone
)

// Endpoints administers a tenant's HTTP endpoints.
type Endpoints struct {
	rt           *Runtime
	precondition model.Precondition
}

// Endpoints returns the handle that administers endpoints.
func (rt *Runtime) Endpoints() Endpoints { return Endpoints{rt: rt} }

// IfMatch returns a handle whose Put and Delete are conditional, as in [Channels.IfMatch].
func (e Endpoints) IfMatch(revisions ...string) Endpoints {
	e.precondition = revisions
	return e
}

// Put creates or replaces an endpoint: immediately on this node, and within a second on the others. Its channel must exist.
func (e Endpoints) Put(ctx context.Context, name string, endpoint Endpoint) (EndpointInfo, error) {
	return e.rt.loadResource(func() (EndpointInfo, error) {
		_, err := e.rt.tenant.catalog.Lookup(ctx, endpoint.Channel)
		if err := cmp.Or(CheckEndpoint(name, endpoint), err); err != nil {
			return EndpointInfo{}, err
		}
		return e.rt.tenant.endpoints.Put(ctx, name, endpoint, e.precondition)
	})
}

// Get describes one endpoint.
func (e Endpoints) Get(ctx context.Context, name string) (EndpointInfo, error) {
	return e.rt.loadResource(func() (EndpointInfo, error) { return e.rt.tenant.endpoints.Get(ctx, name) })
}

// List describes every endpoint, by name.
func (e Endpoints) List(ctx context.Context) ([]EndpointInfo, error) {
	return e.rt.loadResources(func() ([]EndpointInfo, error) { return e.rt.tenant.endpoints.List(ctx) })
}

// Delete removes an endpoint: immediately on this node, and within a second on the others.
func (e Endpoints) Delete(ctx context.Context, name string) error {
	return e.rt.runVoidOperation(func() error { return e.rt.tenant.endpoints.Delete(ctx, name, e.precondition) })
}

// Find returns an endpoint from this node's cache, for an adapter that serves it. The caller must not modify its slices.
func (e Endpoints) Find(ctx context.Context, name string) (Endpoint, error) {
	return e.rt.runOperation(func() (Endpoint, error) { return e.rt.tenant.endpoints.Find(ctx, name) })
}

// AdmitAnonymous counts one call toward the AnonymousRate of an endpoint that Find returned, or fails with ErrLimited.
func (e Endpoints) AdmitAnonymous(name string) error {
	return e.rt.runVoidOperation(func() error { return e.rt.tenant.endpoints.AdmitAnonymous(name) })
}

// CheckEndpoint returns an error if name or endpoint is invalid.
func CheckEndpoint(name string, endpoint Endpoint) error {
	return cmp.Or(model.CheckName("endpoint", name), endpoint.Check())
}
