package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// WhoAmI describes the client's token.
func (c *Client) WhoAmI(ctx context.Context) (api.Identity, error) {
	return c.fetchJSON[api.Identity](ctx, request{method: http.MethodGet, path: "/v1/whoami"})
}

// Tenant returns a copy of c that acts for the named tenant. It requires the first token.
func (c *Client) Tenant(name string) *Client {
	view := *c
	view.tenant = name
	return &view
}

// Tenants administers tenants, as runtime.Tenants does.
type Tenants struct {
	client    *Client
	revisions []string
}

// Tenants returns the handle that administers tenants.
func (c *Client) Tenants() Tenants { return Tenants{client: c} }

func tenantPath(name string) string { return "/v1/tenants/" + url.PathEscape(name) }

// Put replaces a tenant's caps, and creates the tenant if there is none.
func (t Tenants) Put(ctx context.Context, name string, caps model.Caps) (model.TenantInfo, error) {
	return t.client.putResource[model.TenantInfo](ctx, tenantPath(name), caps, t.revisions)
}

// Get describes one tenant.
func (t Tenants) Get(ctx context.Context, name string) (model.TenantInfo, error) {
	return t.client.fetchJSON[model.TenantInfo](ctx, request{method: http.MethodGet, path: tenantPath(name)})
}

// List returns the tenants that are visible to the token, sorted by name.
func (t Tenants) List(ctx context.Context) ([]model.TenantInfo, error) {
	return t.client.fetchList[model.TenantInfo](ctx, "/v1/tenants")
}

// Tokens administers a tenant's tokens, as runtime.Tokens does.
type Tokens struct{ client *Client }

// Tokens returns the handle that administers tokens.
func (c *Client) Tokens() Tokens { return Tokens{c} }

// Issue creates a token, and the tenant if it does not exist. The secret is returned only once.
func (t Tokens) Issue(ctx context.Context, grant model.Grant) (token model.Token, secret string, err error) {
	issued, err := t.client.fetchJSON[api.IssuedToken](ctx, newPostRequest("/v1/tokens", api.TokenRequest{Grant: grant}))
	return issued.Token, issued.Secret, err
}

// List describes the tenant's tokens, oldest first.
func (t Tokens) List(ctx context.Context) ([]model.Token, error) {
	return t.client.fetchList[model.Token](ctx, "/v1/tokens")
}

// Revoke invalidates the token with this id.
func (t Tokens) Revoke(ctx context.Context, id string) error {
	return t.client.execute(ctx, request{method: http.MethodDelete, path: "/v1/tokens/" + url.PathEscape(id)})
}

// Hooks administers a tenant's webhooks, as runtime.Hooks does.
type Hooks struct{ client *Client }

// Hooks returns the handle that administers webhooks.
func (c *Client) Hooks() Hooks { return Hooks{c} }

// Create creates a webhook. The secret is returned only once.
func (h Hooks) Create(ctx context.Context, settings model.HookSettings) (hook model.Hook, secret string, err error) {
	created, err := h.client.fetchJSON[api.CreatedHook](ctx, newPostRequest("/v1/hooks", settings))
	return created.Hook, strings.TrimPrefix(created.Path, api.HookPath), err
}

// URL returns the URL of the webhook that has this secret.
func (h Hooks) URL(secret string) string { return h.client.base + api.HookPath + secret }

// List describes the tenant's webhooks, oldest first.
func (h Hooks) List(ctx context.Context) ([]model.Hook, error) {
	return h.client.fetchList[model.Hook](ctx, "/v1/hooks")
}

// Revoke invalidates the webhook with this id.
func (h Hooks) Revoke(ctx context.Context, id string) error {
	return h.client.execute(ctx, request{method: http.MethodDelete, path: "/v1/hooks/" + url.PathEscape(id)})
}
