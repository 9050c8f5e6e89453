package model

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/jsonpointer"
)

// Caps bound a tenant. A zero field takes its default.
type Caps struct {
	// Concurrency is how many of its messages run concurrently on each node. Default 16.
	Concurrency int `json:"concurrency,omitzero" range:"1 to 1000000"`
	// Memory bounds its running instances, their code, its request bodies and its messages in progress on each node. Default 1 GiB.
	Memory Size `json:"memory,omitzero" range:"1MiB to 1048576GiB"`
	// StoredBytes is its size in the store at which new messages are rejected. Default 1 GiB.
	StoredBytes Size `json:"storedBytes,omitzero" range:"1B to 1048576GiB"`
	// Hosts covers all that its channels' allow.hosts may name. Default none.
	Hosts []string `json:"hosts,omitempty"`
	// Functions lists the embedder's processors and host functions that it may use. Default none.
	Functions []string `json:"functions,omitempty"`
}

// WithDefaults returns a copy in which each zero field has its default.
func (c Caps) WithDefaults() Caps {
	c.Concurrency, c.Memory, c.StoredBytes = cmp.Or(c.Concurrency, 16), cmp.Or(c.Memory, GiB), cmp.Or(c.StoredBytes, GiB)
	return c
}

// Check returns ErrInvalid, naming the first cap that is invalid.
func (c Caps) Check() error {
	const maxSize = 1 << 20 * GiB
	return cmp.Or(
		checkRange("concurrency", c.Concurrency, 1, 100*maxConcurrency),
		checkRange("memory", c.Memory, MiB, maxSize),
		checkRange("storedBytes", c.StoredBytes, 1, maxSize),
		Allow{Hosts: c.Hosts, Functions: c.Functions}.check(),
	)
}

// CheckFunction returns ErrForbidden unless c is nil or lists the embedder's function name.
func (c *Caps) CheckFunction(name string) error {
	if c == nil || slices.Contains(c.Functions, name) {
		return nil
	}
	return ErrForbidden.Errorf("the tenant may not use the function %.140q: ask the operator to add it to the tenant's functions", name)
}

// TenantInfo describes a tenant.
type TenantInfo struct {
	Name string `json:"name"`
	// Revision changes whenever the caps do. It is the value for IfMatch.
	Revision string `json:"revision,omitzero"`
	// Suspended is set while the tenant's work is refused and stopped, and Deleting from the start of its deletion.
	Suspended bool `json:"suspended,omitzero"`
	Deleting  bool `json:"deleting,omitzero"`
	// Caps is nil for the default tenant, until it is given some.
	*Caps
}

// Role selects the operations that a token may use.
type Role string

// The roles.
const (
	RoleAdmin  Role = "admin"
	RoleDeploy Role = "deploy"
	RoleSend   Role = "send"
	RoleWork   Role = "work"
	RoleRead   Role = "read"
)

// Roles lists all values of the type.
var Roles = []Role{RoleAdmin, RoleDeploy, RoleSend, RoleWork, RoleRead}

// Grant is the permissions of a token.
type Grant struct {
	Role Role `json:"role"`
	// Channels, unless nil, lists the only channels that the token may use.
	Channels []string `json:"channels,omitzero"`
	// Name is a label for the token, such as its owner.
	Name string `json:"name,omitzero"`
}

// Check returns ErrInvalid if no token can be issued for the grant.
func (g Grant) Check() error {
	if !slices.Contains(Roles, g.Role) {
		return ErrInvalid.Errorf("role is %.64q: use one of %v", g.Role, Roles)
	}
	if g.Channels != nil && len(g.Channels) == 0 {
		return ErrInvalid.Errorf("channels is empty: name at least one, or leave it out for all")
	}
	return cmp.Or(CheckKey("name", g.Name), Allow{Channels: g.Channels}.check())
}

// Issued identifies a token or a webhook, whose secret is not kept.
type Issued struct {
	ID      string    `json:"id"`
	Tenant  string    `json:"tenant"`
	Created time.Time `json:"created"`
}

// TokenPrefix starts the secret of every issued token.
const TokenPrefix = "sluice_"

// Token describes a bearer token.
type Token struct {
	Issued
	Grant
}

// HookSettings say what a webhook does with a request.
type HookSettings struct {
	Channel string `json:"channel"`
	// Headers are copied to the registers http.<name in lower case>.
	Headers []string `json:"headers,omitempty"`
	// IdempotencyHeader names the header that holds the idempotency key.
	IdempotencyHeader string `json:"idempotencyHeader,omitzero"`
	// IdempotencyPointer is the JSON Pointer to the idempotency key in the body, such as "/id".
	IdempotencyPointer string `json:"idempotencyPointer,omitzero"`
	// IdempotencyTTL is how long a key is remembered. Default 24 hours.
	IdempotencyTTL Duration `json:"idempotencyTTL,omitzero" range:"1ns to 2160h"`
	// KeepCompressed queues a gzip body as it was sent, for a signature that covers the compressed bytes.
	KeepCompressed bool `json:"keepCompressed,omitzero"`
}

// Check returns ErrInvalid, naming the first setting that is invalid.
func (h HookSettings) Check() error {
	switch err := jsonpointer.Check(h.IdempotencyPointer); {
	case err != nil:
		return ErrInvalid.Errorf("idempotencyPointer: %w", err)
	case h.IdempotencyHeader != "" && h.IdempotencyPointer != "":
		return ErrInvalid.Errorf("the idempotency key has one source: set idempotencyHeader or idempotencyPointer, not both")
	case h.IdempotencyTTL != 0 && h.IdempotencyHeader == "" && h.IdempotencyPointer == "":
		return ErrInvalid.Errorf("idempotencyTTL needs a key: set idempotencyHeader or idempotencyPointer")
	}
	return cmp.Or(
		checkHeaderNames([]string{cmp.Or(h.IdempotencyHeader, "none")}),
		checkHeaderNames(h.Headers),
		CheckName("channel", h.Channel),
		CheckKey("idempotencyPointer", h.IdempotencyPointer),
		checkRange("idempotencyTTL", h.IdempotencyTTL, 0, Duration(MaxIdempotencyTTL)),
	)
}

// Hook describes a webhook.
type Hook struct {
	Issued
	HookSettings
	// Warnings is set while Channel names a channel that does not exist.
	Warnings []string `json:"warnings,omitzero"`
}
