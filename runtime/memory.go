package runtime

import (
	"context"

	"github.com/sluice/sluice/runtime/internal/budget"
)

const (
	// MaxMemoryWait is how long a MemoryReservation waits for memory before it fails with ErrBusy.
	MaxMemoryWait = budget.MaxWait
	// UnchargedBytes is the size up to which a MemoryReservation is not charged, and never waits.
	UnchargedBytes = budget.UnchargedBytes
)

// MemoryReservation charges the buffers of one request to its tenant and to the node's memory budget.
// Call Grow or ReadAll before allocating, and Release when the request ends. It is also a context:
// an operation that is given it reserves the stored documents and pages that it loads.
type MemoryReservation = budget.Reservation

// NewMemoryReservation returns an empty reservation for a request that ends with ctx. It is for adapters that read
// untrusted requests into memory, as the package server does. It is nil, which counts nothing, if the tenant does not exist.
func (rt *Runtime) NewMemoryReservation(ctx context.Context) *MemoryReservation {
	if rt.tenant == nil {
		return nil
	}
	return rt.tenant.executor.Budget.NewReservation(ctx)
}
