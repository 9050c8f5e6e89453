package runtime

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

const (
	maintenanceInterval = time.Second
	// idleTenantsPerRound bounds what idle tenants cost: each round maintains this many, in rotation, besides the active ones.
	idleTenantsPerRound = 10
)

type maintenanceState struct {
	// running is set during the tenant's maintenance, and guards retrier.
	running atomic.Bool
	retrier backoff.Retrier
}

// scheduleMaintenance starts the tenants' maintenance until the node closes. Each
// tenant has its own goroutine, so a Redis master that stalls delays only its own tenants.
func (n *node) scheduleMaintenance() {
	for rotation := 0; backoff.Sleep(n.running, maintenanceInterval); rotation += idleTenantsPerRound {
		tenants := n.tenants.listOpen()
		for i, t := range tenants {
			inRotation := (i+rotation)%len(tenants) < idleTenantsPerRound
			if t.maintenance.running.Load() {
				continue
			}
			if t.catalog.Store.ResetActivity() {
				t.catalog.Usage.ScheduleFlush()
			} else if !inRotation && !t.isActivityFlushDue() && !t.needsLifecycleMaintenance() {
				continue
			}
			t.maintenance.running.Store(true)
			n.backgroundTasks.Go(func() {
				defer t.maintenance.running.Store(false)
				if err := n.maintainTenant(t); err != nil {
					t.catalog.Store.MarkActive()
					t.maintenance.retrier.WaitAfterFailure(t.running, err)
				} else {
					t.maintenance.retrier.Reset()
				}
			})
		}
	}
}

// maintainTenant runs one round of maintenance. A tenant that cannot commit gets only what restores or deletes it.
func (n *node) maintainTenant(t *tenant) error {
	if t.needsLifecycleMaintenance() {
		return n.maintainLifecycle(t)
	}
	return t.runMaintenance(t.running)
}

// runMaintenance does the tenant's periodic work, and recovers from lost wake-ups.
func (t *tenant) runMaintenance(ctx context.Context) error {
	t.flushActivity(ctx)
	err := errors.Join(t.catalog.Refresh(ctx), t.executor.Limiter.RefreshThrottles(ctx), t.catalog.PruneFormat1Secrets(ctx), t.outcomes.FlushReceipts(ctx))
	if t.dispatcher == nil {
		return err
	}
	usage, measureErr := t.catalog.Store.MeasureUsage(ctx)
	if measureErr != nil {
		return measureErr
	}
	t.dispatcher.Poll(usage)
	return errors.Join(err, t.notifier.RemoveStaleWaiters(ctx, usage), t.catalog.Store.ApplyRetention(ctx, usage))
}
