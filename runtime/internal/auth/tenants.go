package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"iter"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func (r *Registry) applyTenantRecord(stored storage.Record) error {
	if stored.Version == 0 {
		name := strings.TrimPrefix(stored.Key, tenantPrefix)
		if name == DefaultTenant {
			r.storeTenant(Tenant{Name: name})
		} else if tenant, existed := r.tenants.LoadAndDelete(name); existed {
			r.onTenantChange(tenant, false)
		}
		return nil
	}
	var info Tenant
	if err := jsoncodec.Unmarshal(stored.Value, &info); err != nil {
		return err
	}
	// A node that has missed a deletion reads the successor before the revocations, and before the successor's own credentials.
	if previous, existed := r.tenants.Load(info.Name); existed && previous.Incarnation != info.Incarnation && info.Name != DefaultTenant {
		r.tokens.evictTenant(info.Name)
		r.hooks.evictTenant(info.Name)
	}
	r.storeTenant(info)
	return nil
}

func (r *Registry) storeTenant(info Tenant) {
	r.tenants.Store(info.Name, info)
	r.onTenantChange(info, true)
}

// CachedTenants iterates over the cached tenants and their names, in no particular order.
func (r *Registry) CachedTenants() iter.Seq2[string, Tenant] { return r.tenants.All() }

// GetTenant returns one tenant.
func (r *Registry) GetTenant(ctx context.Context, name string) (model.TenantInfo, error) {
	info, ok, err := r.lookup(ctx, r.tenants, name)
	if !ok && err == nil {
		err = NewTenantNotFoundError(name)
	}
	return info.TenantInfo, err
}

// ListTenants returns every tenant, sorted by name.
func (r *Registry) ListTenants(ctx context.Context) (list []model.TenantInfo, err error) {
	err = r.refresh(ctx)
	for _, tenant := range r.CachedTenants() {
		list = append(list, tenant.TenantInfo)
	}
	slices.SortFunc(list, func(a, b model.TenantInfo) int { return cmp.Compare(a.Name, b.Name) })
	return list, err
}

// PutTenant creates a tenant or replaces its caps.
func (r *Registry) PutTenant(ctx context.Context, name string, caps model.Caps, precondition model.Precondition) (info model.TenantInfo, err error) {
	err = r.mirror.Update(ctx, func(batch *storage.Batch) (err error) {
		var revision string
		tenant, exists := r.tenants.Load(name)
		if exists {
			revision = model.HashRevision(tenant.Caps)
		} else {
			tenant = newTenant(name)
		}
		if err := cmp.Or(tenant.checkNotDeleting(), precondition.Check("tenant", name, revision)); err != nil {
			return err
		}
		info, err = stageTenant(batch, tenant, caps)
		return err
	})
	return info, err
}

func newTenant(name string) Tenant { return Tenant{Name: name, Incarnation: rand.Text()} }

// stageTenant validates tenant with caps, and adds its record to batch.
func stageTenant(batch *storage.Batch, tenant Tenant, caps model.Caps) (model.TenantInfo, error) {
	tenant.Caps = new(caps.WithDefaults())
	if _, err := egress.ParsePolicy(caps.Hosts); err != nil {
		return tenant.TenantInfo, model.ErrInvalid.Errorf("hosts: %w", err)
	}
	return tenant.TenantInfo, cmp.Or(model.CheckName("tenant", tenant.Name), tenant.Check(), batch.SetJSONRecord(tenantPrefix+tenant.Name, tenant))
}

// ListTenantNames reads the tenants' names from the keys of their records, so it includes those whose records are damaged.
func ListTenantNames(ctx context.Context, client *storage.Client) ([]string, error) {
	names := []string{DefaultTenant}
	for record, err := range client.NewTenantStore(RegistryTenant).ScanRecords(ctx, tenantPrefix) {
		if storage.IgnoreDamage(err) != nil {
			return nil, err
		}
		if name := strings.TrimPrefix(record.Key, tenantPrefix); name != DefaultTenant {
			names = append(names, name)
		}
	}
	return names, nil
}

// ForEachTenant reads the registry, and calls visit with each tenant's store until it returns an error.
func ForEachTenant(ctx context.Context, client *storage.Client, visit func(*storage.TenantStore) error) error {
	registry, err := Open(ctx, client, func(Tenant, bool) {})
	if err != nil {
		return err
	}
	for tenant := range registry.CachedTenants() {
		if err := visit(client.NewTenantStore(tenant)); err != nil {
			return err
		}
	}
	return nil
}
