package wasm

import (
	"context"
	"sync"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/runtime/internal/budget"
)

// fairSlots limits the number of concurrent jobs. There is one slot more than a tenant may use, and a tenant's further jobs
// wait in its own queue, so one tenant's jobs never delay another's, and busy tenants alternate.
type fairSlots struct {
	slotsPerTenant int64
	all            *semaphore.Weighted
	// byTenant maps a tenant's share of the budget to its *semaphore.Weighted.
	byTenant sync.Map
}

func newFairSlots(slotsPerTenant int64) *fairSlots {
	return &fairSlots{slotsPerTenant: slotsPerTenant, all: semaphore.NewWeighted(slotsPerTenant + 1)}
}

// acquire waits until ctx ends for a slot for the tenant that tenantBudget identifies.
func (s *fairSlots) acquire(ctx context.Context, tenantBudget *budget.Budget) (release func(), err error) {
	stored, _ := s.byTenant.LoadOrStore(tenantBudget, semaphore.NewWeighted(s.slotsPerTenant))
	tenantSlots := stored.(*semaphore.Weighted)
	if err := tenantSlots.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := s.all.Acquire(ctx, 1); err != nil {
		tenantSlots.Release(1)
		return nil, err
	}
	return func() {
		s.all.Release(1)
		tenantSlots.Release(1)
	}, nil
}
