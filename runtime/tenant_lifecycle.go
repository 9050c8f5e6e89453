package runtime

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// deletionResumeDelay is how long a node leaves a deletion to the node that began it.
const deletionResumeDelay = 3 * time.Second

// Suspend makes every node refuse the tenant's calls, emits, requests, notifications and claims with ErrSuspended,
// and start none of its queued messages or schedules. Runs in progress finish, and nothing stored is changed.
func (t Tenants) Suspend(ctx context.Context, name string) (TenantInfo, error) {
	return t.rt.loadResource(func() (TenantInfo, error) { return t.rt.node.auth.SetSuspended(ctx, name, true) })
}

// Resume ends a suspension.
func (t Tenants) Resume(ctx context.Context, name string) (TenantInfo, error) {
	return t.rt.loadResource(func() (TenantInfo, error) { return t.rt.node.auth.SetSuspended(ctx, name, false) })
}

// Delete deletes a tenant with everything that it owns. Without force, it fails with ErrConflict while the tenant has
// unfinished or failed messages. If ctx ends or the node stops after the deletion has begun, any node completes it.
// A Runtime that acts for the deleted tenant fails with ErrNotFound, even after another of that name is created.
func (t Tenants) Delete(ctx context.Context, name string, force bool) error {
	n := t.rt.node
	return t.rt.runVoidOperation(func() error {
		if name == DefaultTenant {
			return ErrInvalid.Errorf("the tenant %q cannot be deleted: delete its channels, or suspend it", name)
		}
		record, err := n.auth.UpdateTenant(ctx, name, func(record *auth.Tenant) error {
			if err := t.precondition.Check("tenant", name, model.HashRevision(record.Caps)); err != nil {
				return err
			}
			record.Deleting, record.IsDeletionFinal = true, record.IsDeletionFinal || force
			if record.IsDeletionFinal {
				return nil
			}
			return checkNoMessages(ctx, n.store.NewTenantStore(name))
		})
		if err != nil {
			return err
		}
		return n.finishDeletion(ctx, record)
	})
}

func checkNoMessages(ctx context.Context, store *storage.TenantStore) error {
	messageCount, err := store.CountHeldMessages(ctx)
	if err == nil && messageCount > 0 {
		return ErrConflict.Errorf("the tenant %q holds %d unfinished or failed messages and notifications: let them finish or purge them, or delete it with force", store.Tenant(), messageCount)
	}
	return err
}

// finishDeletion completes the deletion of target. Any number of nodes may run it concurrently, from any point at which another stopped.
func (n *node) finishDeletion(ctx context.Context, target auth.Tenant) error {
	store := n.store.NewTenantStore(target.Name)
	for {
		fence, record, err := n.readFenceAndRecord(ctx, store, target.Incarnation)
		switch {
		case errors.Is(err, ErrNotFound):
			return nil
		case err != nil:
		case !record.Deleting:
			return ErrConflict.Errorf("the tenant %q received a message while it was being deleted: let that finish, or delete the tenant with force", target.Name)
		case !fence.IsSealed():
			err = store.SealFence(ctx, fence)
		case !record.IsDeletionFinal:
			err = n.decideDeletion(ctx, store, target.Incarnation)
		default:
			reusableAt := time.Now().Add(storage.FenceValidity)
			if err = store.EraseTenant(ctx, fence); err == nil {
				if !backoff.Sleep(ctx, time.Until(reusableAt)) {
					return ctx.Err()
				}
				return n.auth.RemoveTenant(ctx, record)
			}
		}
		if err != nil && !storage.IsConflict(err) && !errors.Is(err, ErrNotFound) {
			return err
		}
	}
}

// decideDeletion makes the deletion of a sealed tenant final, or cancels it if a message was accepted before the seal.
func (n *node) decideDeletion(ctx context.Context, store *storage.TenantStore, incarnation string) error {
	_, err := n.auth.UpdateTenant(ctx, store.Tenant(), func(record *auth.Tenant) error {
		if record.Incarnation != incarnation || !record.Deleting || record.IsDeletionFinal {
			return nil
		}
		messageCount, err := store.CountHeldMessages(ctx)
		record.Deleting, record.IsDeletionFinal = messageCount == 0, messageCount == 0
		return err
	})
	return err
}

// readFenceAndRecord fails with ErrNotFound if the tenant with this incarnation has been deleted.
// It reads the fence first, so that the fence cannot belong to a later tenant of the same name.
func (n *node) readFenceAndRecord(ctx context.Context, store *storage.TenantStore, incarnation string) (storage.Fence, auth.Tenant, error) {
	fence, err := store.ReadFence(ctx)
	if err != nil {
		return fence, auth.Tenant{}, err
	}
	record, err := n.auth.ReadTenant(ctx, store.Tenant())
	if err == nil && record.Incarnation != incarnation {
		err = auth.NewTenantNotFoundError(store.Tenant())
	}
	return fence, record, err
}

// bindFence lets t commit, unless it is being deleted. It creates the tenant's fence record if that is not open.
func (n *node) bindFence(ctx context.Context, t *tenant) error {
	store := n.store.NewTenantStore(t.catalog.Store.Tenant())
	for hasWritten := false; ; hasWritten = true {
		fence, record, err := n.readFenceAndRecord(ctx, store, t.incarnation)
		switch {
		case hasWritten && errors.Is(err, ErrNotFound) && record.Name == "":
			// The deletion finished before the write, so only that record is left.
			return errors.Join(err, store.EraseTenant(ctx, fence))
		case err != nil || record.Deleting:
			return err
		case fence.IsOpen():
			t.served.SetFence(fence)
			return nil
		}
		if err := store.OpenFence(ctx, fence); err != nil && !storage.IsConflict(err) {
			return err
		}
	}
}

// tenantStatus is a node's view of a tenant's lifecycle.
type tenantStatus struct {
	// operationErr, unless nil, refuses every operation, and admissionErr those that add or start work.
	operationErr, admissionErr error
	// deletingSince is when this node learned that the tenant is being deleted, or zero.
	deletingSince time.Time
}

// applyRecord updates t from its registry record.
func (t *tenant) applyRecord(record auth.Tenant) {
	t.setCaps(record.Caps)
	var status tenantStatus
	if record.Deleting {
		status.operationErr, status.deletingSince = ErrNotFound.Errorf("the tenant %q is being deleted", record.Name), time.Now()
	}
	if record.Suspended {
		status.admissionErr = ErrSuspended.Errorf("the tenant %q is suspended: ask the operator to resume it", record.Name)
	}
	t.status.Store(&status)
	t.served.SetSuspended(record.Suspended || record.Deleting)
}

// checkNotDeleted returns ErrNotFound from the start of the tenant's deletion. t may be nil.
func (t *tenant) checkNotDeleted() error {
	if t == nil {
		return nil
	}
	return t.status.Load().operationErr
}

// checkNotSuspended returns ErrSuspended if the tenant may not add or start work.
func (t *tenant) checkNotSuspended() error { return t.status.Load().admissionErr }

func (t *tenant) needsLifecycleMaintenance() bool {
	return t.served.IsFenced() || t.status.Load().operationErr != nil
}

// maintainLifecycle resumes an interrupted deletion, or lets t commit again after a deletion was cancelled.
func (n *node) maintainLifecycle(t *tenant) (err error) {
	switch status := t.status.Load(); {
	case status.operationErr == nil:
		err = n.bindFence(t.running, t)
	case !status.deletingSince.IsZero() && time.Since(status.deletingSince) > deletionResumeDelay:
		err = n.finishDeletion(n.running, auth.Tenant{Name: t.catalog.Store.Tenant(), Incarnation: t.incarnation})
	}
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

// stopDeletedTenant interrupts t's work on this node, and frees what it holds. The caller holds n.tenants.mu.
func (n *node) stopDeletedTenant(t *tenant) {
	name := t.catalog.Store.Tenant()
	t.status.Store(&tenantStatus{operationErr: auth.NewTenantNotFoundError(name)})
	t.served.SetSuspended(true)
	t.served.SetFence(storage.Fence{})
	t.served.RemoveListeners()
	t.close()
	if n.tenants.isClosed {
		return
	}
	n.backgroundTasks.Go(func() {
		select {
		case <-t.dispatcherDone:
		case <-n.running.Done():
		}
		t.catalog.UnloadModules()
		// Even a rejected commit of this node makes the driver keep bookkeeping for the tenant.
		if err := n.store.NewTenantStore(name).RemoveIfEmpty(n.storing); err != nil && n.storing.Err() == nil {
			t.catalog.Logger.Warn("the store may keep empty bookkeeping for a deleted tenant", "error", err)
		}
	})
}

// close ends t's contexts, and gives up its share of the memory budget.
func (t *tenant) close() {
	for _, phase := range []shutdownPhase{t.claiming, t.awaiting, t.running, t.storing} {
		phase.cancel()
	}
	t.executor.Budget.CloseShare()
}
