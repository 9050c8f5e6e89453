package server

import (
	"slices"

	"github.com/sluice/sluice/runtime"
)

// accessPolicy defines who may use a route. The zero value denies every request.
type accessPolicy struct {
	// isPublic routes need no token.
	isPublic bool
	roles    []runtime.Role
	// rootOnly routes need the first token.
	rootOnly bool
	// scope applies only to a token that is restricted to channels.
	scope scopeCheck
}

var (
	allowAnyone   = accessPolicy{isPublic: true}
	allowRootOnly = accessPolicy{roles: []runtime.Role{runtime.RoleAdmin}, rootOnly: true, scope: requireUnrestricted}
)

// allowRoles returns a policy that allows admins and roles.
func allowRoles(scope scopeCheck, roles ...runtime.Role) accessPolicy {
	return accessPolicy{roles: append([]runtime.Role{runtime.RoleAdmin}, roles...), scope: scope}
}

// authorize returns an error if policy does not allow the caller to use the route.
func (rc *requestContext) authorize(policy accessPolicy) error {
	switch {
	case policy.isPublic:
		return nil
	case policy.rootOnly && !rc.Root:
		return runtime.ErrForbidden.Errorf("only the first token may do this: ask the operator")
	case !slices.Contains(policy.roles, rc.Role):
		return newRoleError(rc.Role, policy.roles)
	case rc.isRestricted():
		return policy.scope(rc)
	}
	return nil
}

func newRoleError(role runtime.Role, allowedRoles []runtime.Role) error {
	return runtime.ErrForbidden.Errorf("the role %q may not do this: use a token whose role is one of %v", role, allowedRoles)
}
