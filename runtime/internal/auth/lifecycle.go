package auth

import (
	"context"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Tenant is the stored record of a tenant.
type Tenant struct {
	model.TenantInfo
	// Incarnation distinguishes the tenant from earlier ones of the same name. It is empty in format 1.
	Incarnation string `json:"incarnation,omitzero"`
	// IsDeletionFinal is set once the deletion can no longer be refused because of the tenant's messages.
	IsDeletionFinal bool `json:"isDeletionFinal,omitzero"`
}

// NewTenantNotFoundError returns the error for a tenant that does not exist.
func NewTenantNotFoundError(name string) error {
	return model.ErrNotFound.Errorf("there is no tenant %.140q: check the name, or create it first", name)
}

// checkNotDeleting returns ErrConflict if the tenant is being deleted.
func (t *Tenant) checkNotDeleting() error {
	if t.Deleting {
		return model.ErrConflict.Errorf("the tenant %q is being deleted: create it again when that has finished", t.Name)
	}
	return nil
}

// GetCachedTenant returns this node's copy of a tenant's record.
func (r *Registry) GetCachedTenant(name string) (tenant Tenant, exists bool) {
	return r.tenants.Load(name)
}

// ReadTenant returns the latest record of a tenant, or ErrNotFound.
func (r *Registry) ReadTenant(ctx context.Context, name string) (Tenant, error) {
	if err := r.refresh(ctx); err != nil {
		return Tenant{}, err
	}
	return r.requireTenant(name)
}

func (r *Registry) requireTenant(name string) (Tenant, error) {
	tenant, exists := r.tenants.Load(name)
	if !exists {
		return tenant, NewTenantNotFoundError(name)
	}
	return tenant, nil
}

// UpdateTenant applies edit to the latest record of a tenant, and stores it. Once
// its deletion is final, the same commit revokes its tokens and webhooks.
func (r *Registry) UpdateTenant(ctx context.Context, name string, edit func(*Tenant) error) (tenant Tenant, err error) {
	err = r.mirror.Update(ctx, func(batch *storage.Batch) (err error) {
		if tenant, err = r.requireTenant(name); err != nil {
			return err
		}
		if err := edit(&tenant); err != nil {
			return err
		}
		if tenant.IsDeletionFinal {
			r.tokens.stageRevokeAll(batch, name)
			r.hooks.stageRevokeAll(batch, name)
		}
		batch.MarkDraining()
		return batch.SetJSONRecord(tenantPrefix+name, tenant)
	})
	return tenant, err
}

// SetSuspended suspends or resumes a tenant.
func (r *Registry) SetSuspended(ctx context.Context, name string, isSuspended bool) (model.TenantInfo, error) {
	tenant, err := r.UpdateTenant(ctx, name, func(tenant *Tenant) error {
		tenant.Suspended = isSuspended
		return tenant.checkNotDeleting()
	})
	return tenant.TenantInfo, err
}

// RemoveTenant deletes the record of erased, a tenant whose data has been erased. It leaves a later tenant of that name.
func (r *Registry) RemoveTenant(ctx context.Context, erased Tenant) error {
	return r.mirror.Update(ctx, func(batch *storage.Batch) error {
		if current, _ := r.tenants.Load(erased.Name); current.Incarnation == erased.Incarnation {
			batch.DeleteRecord(tenantPrefix + erased.Name)
		}
		batch.MarkDraining()
		return nil
	})
}

func (c *Credentials[T]) stageRevokeAll(batch *storage.Batch, tenant string) {
	for digest := range c.getTenantCredentials(tenant) {
		batch.DeleteRecord(c.keyPrefix + digest)
	}
}
