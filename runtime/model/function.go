package model

import (
	"context"

	"github.com/sluice/sluice/guest-sdk/guest"
)

// Handler is one step of a Function. It must return when ctx ends.
type Handler func(ctx context.Context, c *guest.Context) error

// Function is a processor written in Go.
type Function struct {
	Process       Handler
	Validate      Handler
	HandleResults Handler
}

// Caller identifies the message that calls a HostFunction.
type Caller struct{ Tenant, Channel, ID, Principal string }

// HostFunction is a function that an embedder provides to guests. It must return when ctx ends.
// An error wrapped with guest.Retry is reported to the guest as temporary.
type HostFunction func(ctx context.Context, caller Caller, input []byte) ([]byte, error)
