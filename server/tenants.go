package server

import (
	"errors"
	"net/http"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func whoAmI(rc *requestContext) error { return rc.sendJSON(http.StatusOK, rc.Identity) }

// listVisibleTenants returns all tenants for the first token, and otherwise the caller's own.
func (rc *requestContext) listVisibleTenants() ([]runtime.TenantInfo, error) {
	if rc.Root {
		return rc.rt.Tenants().List(rc.context())
	}
	ownTenant, err := rc.rt.Tenants().Get(rc.context(), rc.Tenant)
	return []runtime.TenantInfo{ownTenant}, err
}

func listTenants(rc *requestContext) error {
	tenants, err := rc.listVisibleTenants()
	return rc.sendList(tenants, err)
}

func getTenant(rc *requestContext) error {
	name := rc.pathParam("name")
	if !rc.Root && name != rc.Tenant {
		return runtime.ErrNotFound.Errorf("there is no tenant %.140q for this token, whose own is %q", name, rc.Tenant)
	}
	info, err := rc.rt.Tenants().Get(rc.context(), name)
	return rc.sendRevision(info, info.Revision, err)
}

func putTenant(rc *requestContext) error {
	caps, err := rc.readJSON[runtime.Caps]("caps", maxSettingsSize)
	if err != nil {
		return err
	}
	info, err := rc.rt.Tenants().IfMatch(rc.precondition...).Put(rc.context(), rc.pathParam("name"), caps)
	return rc.sendRevision(info, info.Revision, err)
}

func listTokens(rc *requestContext) error {
	owner, err := rc.switchTenant(rc.query.Get("tenant"))
	if err != nil {
		return err
	}
	tokens, err := owner.rt.Tokens().List(rc.context())
	return rc.sendList(tokens, err)
}

func issueToken(rc *requestContext) error {
	body, err := rc.readJSON[api.TokenRequest]("token", maxSettingsSize)
	if err != nil {
		return err
	}
	owner, err := rc.switchTenant(body.Tenant)
	if err != nil {
		return err
	}
	token, secret, err := owner.rt.Tokens().Issue(rc.context(), body.Grant)
	return rc.sendSecret(api.IssuedToken{Token: token, Secret: secret}, err)
}

func revokeToken(rc *requestContext) error {
	owner, err := rc.switchTenant(rc.query.Get("tenant"))
	if err != nil {
		return err
	}
	revokeErr := owner.rt.Tokens().Revoke(rc.context(), rc.pathParam("id"))
	if !errors.Is(revokeErr, runtime.ErrNotFound) || !rc.Root || rc.query.Has("tenant") || rc.request.Header.Get(api.HeaderTenant) != "" {
		return rc.sendNoContent(revokeErr)
	}
	// Search every tenant, so that an operator can revoke a leaked token without knowing its tenant.
	tenants, err := rc.listVisibleTenants()
	if err != nil {
		return err
	}
	for _, tenant := range tenants {
		if err := rc.rt.Tenant(tenant.Name).Tokens().Revoke(rc.context(), rc.pathParam("id")); !errors.Is(err, runtime.ErrNotFound) {
			return rc.sendNoContent(err)
		}
	}
	return revokeErr
}
