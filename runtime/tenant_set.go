package runtime

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// openTimeout bounds the reading of a tenant's channels.
const openTimeout = 10 * time.Second

// tenantSet holds the tenants that a node has opened.
type tenantSet struct {
	opening singleflight.Group

	mu   sync.RWMutex
	open map[string]*tenant
	// unopened holds the tenants that the registry has and this node has not opened yet.
	unopened map[string]struct{}
	// list holds the open tenants, in the order of opening. Its elements are never modified.
	list []*tenant
	// isClosed is set when the node shuts down, after which no tenant may be opened.
	isClosed bool
}

// getOrOpenTenant returns the named tenant, opening it on first use. It fails if the registry does not have it.
func (n *node) getOrOpenTenant(ctx context.Context, name string) (*tenant, error) {
	if t := n.tenants.get(name); t != nil {
		return t, nil
	}
	opened, err, _ := n.tenants.opening.Do(name, func() (any, error) {
		if t := n.tenants.get(name); t != nil {
			return t, nil
		}
		if _, err := n.auth.GetTenant(ctx, name); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, openTimeout)
		defer cancel()
		record, _ := n.auth.GetCachedTenant(name)
		t, err := n.openTenant(ctx, name)
		if err != nil {
			return nil, err
		}
		t.incarnation = record.Incarnation
		if name != DefaultTenant {
			t.served.SetFence(storage.Fence{})
			_ = n.bindFence(ctx, t) // Maintenance tries again, and commits fail as unavailable until then.
		}
		if err := n.registerTenant(name, t); err != nil {
			t.close()
			return nil, err
		}
		return t, nil
	})
	t, _ := opened.(*tenant)
	return t, err
}

func (s *tenantSet) get(name string) *tenant {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.open[name]
}

// registerTenant adds t to the open tenants and starts it, unless the node is closing.
func (n *node) registerTenant(name string, t *tenant) error {
	n.tenants.mu.Lock()
	defer n.tenants.mu.Unlock()
	if n.tenants.isClosed {
		return errClosed
	}
	record, exists := n.auth.GetCachedTenant(name)
	if !exists || record.Incarnation != t.incarnation {
		return auth.NewTenantNotFoundError(name)
	}
	t.applyRecord(record)
	n.tenants.open[name] = t
	delete(n.tenants.unopened, name)
	n.startTenant(t)
	n.tenants.list = append(n.tenants.list, t)
	return nil
}

// openPendingTenants opens the tenants that other nodes have created, so that every node processes their messages.
func (n *node) openPendingTenants(ctx context.Context) error {
	n.tenants.mu.RLock()
	unopened := slices.Collect(maps.Keys(n.tenants.unopened))
	n.tenants.mu.RUnlock()
	for _, name := range unopened {
		if _, err := n.getOrOpenTenant(ctx, name); err != nil && !errors.Is(err, ErrNotFound) && n.claiming.Err() == nil {
			return err
		}
	}
	return nil
}

// applyTenantChange updates an open tenant, stops one that has been deleted, or records that the tenant has to be opened.
func (n *node) applyTenantChange(record auth.Tenant, exists bool) {
	s := &n.tenants
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.open[record.Name]
	if t != nil && exists && t.incarnation == record.Incarnation {
		t.applyRecord(record)
		return
	}
	if t != nil {
		delete(s.open, record.Name)
		s.list = slices.DeleteFunc(slices.Clone(s.list), func(other *tenant) bool { return other == t })
		n.stopDeletedTenant(t)
	}
	if exists {
		s.unopened[record.Name] = struct{}{}
	} else {
		delete(s.unopened, record.Name)
	}
}

func (s *tenantSet) listOpen() []*tenant {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.list
}

func (s *tenantSet) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.isClosed = true
}
