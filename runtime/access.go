package runtime

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/runtime/model"
)

// maxGrantChannels keeps tokens small, since every node caches all tokens and no cap limits their size.
const maxGrantChannels = 100

// IsBuiltIn reports whether a processor is one of Sluice's own, and not one of the embedder's functions.
func IsBuiltIn(processor string) bool { return model.IsBuiltIn(processor) }

// Tenants administers all tenants, regardless of the tenant for which the runtime acts.
type Tenants struct {
	rt           *Runtime
	precondition model.Precondition
}

// Tenants returns the handle that administers tenants.
func (rt *Runtime) Tenants() Tenants { return Tenants{rt: rt.withDefaultTenant()} }

// Put replaces a tenant's caps, on every node, and creates the tenant if there is none.
func (t Tenants) Put(ctx context.Context, name string, caps Caps) (TenantInfo, error) {
	return t.rt.loadResource(func() (TenantInfo, error) { return t.rt.node.auth.PutTenant(ctx, name, caps, t.precondition) })
}

// Get describes one tenant.
func (t Tenants) Get(ctx context.Context, name string) (TenantInfo, error) {
	return t.rt.loadResource(func() (TenantInfo, error) { return t.rt.node.auth.GetTenant(ctx, name) })
}

// List describes every tenant, by name. If the store is down, it returns those that this node knows with the error.
func (t Tenants) List(ctx context.Context) ([]TenantInfo, error) {
	return t.rt.loadResources(func() ([]TenantInfo, error) { return t.rt.node.auth.ListTenants(ctx) })
}

// Tokens administers a tenant's bearer tokens. The package server, not the runtime, enforces their grants.
type Tokens struct {
	rt     *Runtime
	tenant string
	// owner is nil if the tenant did not exist when the handle was made.
	owner *tenant
}

// Tokens returns the handle that administers tokens.
func (rt *Runtime) Tokens() Tokens { return Tokens{rt.withDefaultTenant(), rt.tenantName, rt.tenant} }

// Issue creates a token, and the tenant if it does not exist. The secret cannot be retrieved later.
func (t Tokens) Issue(ctx context.Context, grant Grant) (token Token, secret string, err error) {
	err = t.rt.runVoidOperation(func() (err error) {
		if len(grant.Channels) > maxGrantChannels {
			return ErrInvalid.Errorf("a token can be limited to at most %d channels: issue several, or use a tenant", maxGrantChannels)
		}
		err = grant.Check()
		if err == nil {
			token, secret, err = t.rt.node.auth.Tokens().Issue(ctx, t.tenant, Token{Grant: grant}, t.owner.checkNotDeleted)
		}
		return err
	})
	return token, secret, err
}

// List describes the tenant's tokens, oldest first.
func (t Tokens) List(ctx context.Context) ([]Token, error) {
	return t.rt.runOperation(func() ([]Token, error) { return t.rt.node.auth.Tokens().List(ctx, t.tenant) })
}

// Revoke invalidates a token: immediately on this node, and within a second on the others.
func (t Tokens) Revoke(ctx context.Context, id string) error {
	return t.rt.runVoidOperation(func() error { return t.rt.node.auth.Tokens().Revoke(ctx, t.tenant, id) })
}

// Find returns the token that has this secret, in any tenant, or ErrNotFound. A valid secret costs no store read.
func (t Tokens) Find(ctx context.Context, secret string) (Token, error) {
	return t.rt.runOperation(func() (Token, error) { return t.rt.node.auth.Tokens().Find(ctx, secret) })
}

// Hooks administers a tenant's webhooks.
type Hooks struct{ rt *Runtime }

// Hooks returns the handle that administers webhooks.
func (rt *Runtime) Hooks() Hooks { return Hooks{rt} }

// Create creates a webhook. The secret cannot be retrieved later.
func (h Hooks) Create(ctx context.Context, settings HookSettings) (hook Hook, secret string, err error) {
	err = h.rt.runVoidOperation(func() error {
		_, err := h.rt.tenant.catalog.Lookup(ctx, settings.Channel)
		err = cmp.Or(settings.Check(), err)
		if err == nil {
			hook, secret, err = h.rt.node.auth.Hooks().Issue(ctx, h.rt.tenantName, Hook{HookSettings: settings}, h.rt.tenant.checkNotDeleted)
		}
		return err
	})
	return hook, secret, err
}

// List describes the tenant's webhooks, oldest first.
func (h Hooks) List(ctx context.Context) ([]Hook, error) {
	return h.rt.loadResources(func() ([]Hook, error) { return h.rt.node.auth.Hooks().List(ctx, h.rt.tenantName) })
}

// Revoke invalidates a webhook: immediately on this node, and within a second on the others.
func (h Hooks) Revoke(ctx context.Context, id string) error {
	return h.rt.runVoidOperation(func() error { return h.rt.node.auth.Hooks().Revoke(ctx, h.rt.tenantName, id) })
}

// Find returns the webhook that has this secret, in any tenant, or ErrNotFound.
func (h Hooks) Find(ctx context.Context, secret string) (Hook, error) {
	return h.rt.runOperation(func() (Hook, error) { return h.rt.node.auth.Hooks().Find(ctx, secret) })
}
