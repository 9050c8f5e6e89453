package api

import "github.com/sluice/sluice/runtime/model"

// Identity describes the authenticated caller of a request and its permissions.
type Identity struct {
	Tenant string     `json:"tenant"`
	Role   model.Role `json:"role"`
	// Channels restricts the caller to these channels. Nil means no restriction.
	Channels []string `json:"channels,omitzero"`
	// Principal is the value of the sys.principal register in the caller's messages.
	Principal string `json:"principal"`
	// Root is true for the first token, which may set caps and act for any tenant.
	Root bool `json:"root"`
}

// TokenRequest is the body of POST /v1/tokens.
type TokenRequest struct {
	// Tenant defaults to the tenant of the request.
	Tenant string `json:"tenant,omitzero"`
	model.Grant
}

// IssuedToken is a new token and its secret, which is returned only once.
type IssuedToken struct {
	model.Token
	Secret string `json:"token"`
}

// HookPath is the prefix of a webhook's URL path. The webhook's secret follows it.
const HookPath = "/hooks/"

// CreatedHook is a new webhook and its secret path, which is returned only once.
type CreatedHook struct {
	model.Hook
	Path string `json:"path"`
}
