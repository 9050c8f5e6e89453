package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sluice/sluice/runtime/model"
)

// Suspend refuses a tenant's new work, and stops its queued work, until Resume.
func (t Tenants) Suspend(ctx context.Context, name string) (model.TenantInfo, error) {
	return t.client.fetchJSON[model.TenantInfo](ctx, request{method: http.MethodPost, path: tenantPath(name) + "/suspend", isIdempotent: true})
}

// Resume ends a suspension.
func (t Tenants) Resume(ctx context.Context, name string) (model.TenantInfo, error) {
	return t.client.fetchJSON[model.TenantInfo](ctx, request{method: http.MethodPost, path: tenantPath(name) + "/resume", isIdempotent: true})
}

// Delete deletes a tenant with everything that it owns. It needs force while the tenant has unfinished or failed messages.
func (t Tenants) Delete(ctx context.Context, name string, force bool) error {
	query := url.Values{"force": {strconv.FormatBool(force)}}
	return t.client.execute(ctx, request{method: http.MethodDelete, path: tenantPath(name), query: query}.withPrecondition(t.revisions))
}
