package server

import (
	"cmp"
	"errors"
	"net/http"
	"strings"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// Identity describes the authenticated caller of a request. An empty Tenant is the default tenant.
type Identity = api.Identity

// rootPrincipal is the sys.principal of requests that use Config.Token.
const rootPrincipal = "admin"

var (
	errNoToken    = api.ErrUnauthorized.Errorf("this route needs a token: send the header Authorization: Bearer TOKEN")
	errWrongToken = api.ErrUnauthorized.Errorf("the token is not valid here: use the one that the server was started with, or one that it issued and has not revoked")
	errRejected   = api.ErrUnauthorized.Errorf("the credentials were not accepted: sign in again")
)

// caller is an identity and the runtime handle that is scoped to its tenant and principal.
type caller struct {
	Identity
	rt *runtime.Runtime
}

func newRootCaller(rt *runtime.Runtime) caller {
	return caller{Identity{Tenant: rt.TenantName(), Role: runtime.RoleAdmin, Principal: rootPrincipal, Root: true}, rt.As(rootPrincipal)}
}

func (s *server) newCaller(identity Identity) caller {
	identity.Tenant = cmp.Or(identity.Tenant, runtime.DefaultTenant)
	return caller{identity, s.rt.Tenant(identity.Tenant).As(identity.Principal)}
}

// authenticate identifies the caller of r, and applies the Sluice-Tenant header.
func (s *server) authenticate(r *http.Request) (caller, error) {
	identified, err := s.identify(r)
	if err != nil {
		return identified, err
	}
	return identified.switchTenant(getHeader(r, api.HeaderTenant))
}

func (s *server) identify(r *http.Request) (caller, error) {
	if s.config.Authenticate != nil {
		switch identity, err := s.config.Authenticate(r); {
		case runtime.CodeOf(err) != "":
			return caller{}, err
		case err != nil:
			return caller{}, errRejected
		case identity != nil:
			return s.newCaller(*identity), nil
		}
	}
	scheme, secret, _ := strings.Cut(getHeader(r, "Authorization"), " ")
	secret = strings.TrimSpace(secret)
	if secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return caller{}, errNoToken
	}
	if s.isFirstToken(secret) {
		return s.rootCaller, nil
	}
	token, err := s.rt.Tokens().Find(r.Context(), secret)
	if err != nil {
		return caller{}, redactLookupError(err, errWrongToken)
	}
	return s.newCaller(Identity{Tenant: token.Tenant, Role: token.Role, Channels: token.Channels, Principal: token.ID}), nil
}

func (s *server) isFirstToken(secret string) bool {
	candidate := hashToken(secret)
	return candidate.equals(s.firstToken) || s.config.FirstTokens.contains(candidate)
}

// redactLookupError replaces cause, which may contain the store's address, with an error for an unauthenticated client.
func redactLookupError(cause, notFoundErr error) error {
	if errors.Is(cause, runtime.ErrNotFound) {
		return notFoundErr
	}
	return runtime.ErrUnavailable.Errorf("this node cannot check credentials now: try again")
}

// switchTenant returns a copy of c that acts for tenant. An empty tenant keeps the caller's own.
func (c caller) switchTenant(tenant string) (caller, error) {
	if tenant == "" || tenant == c.Tenant {
		return c, nil
	}
	if !c.Root {
		return caller{}, runtime.ErrForbidden.Errorf("this token belongs to the tenant %q: only the first token may act for another", c.Tenant)
	}
	c.Tenant, c.rt = tenant, c.rt.Tenant(tenant)
	return c, nil
}
