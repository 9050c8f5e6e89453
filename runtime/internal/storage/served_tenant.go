package storage

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/queues"
)

var errFenced = errors.New("the tenant is being deleted, or its records were lost")

// FailureListener receives each message that a commit on this node has moved to QueueFailure.
// loadEntry decodes the message, and is valid only during the call.
type FailureListener func(channel string, loadEntry func() *Entry)

// ServedTenant is the driver of a tenant whose work this node runs. It fences the tenant's
// commits and reads, withholds its entries while it is suspended, and reports its failed messages.
type ServedTenant struct {
	queues.Store
	// OnFailure must be set before the first commit.
	OnFailure FailureListener

	client *Client
	name   string
	// fence is the one guard that every commit must pass, or nil for a tenant that cannot be deleted.
	fence       atomic.Pointer[[]queues.VersionGuard]
	isFenced    atomic.Bool
	isSuspended atomic.Bool
	// fenceVerifiedAt is the start of the last read that found the fence record open and unchanged, or nil.
	fenceVerifiedAt atomic.Pointer[time.Time]
}

// ServeTenant returns a store of tenant whose reads and writes go through the returned ServedTenant.
func (c *Client) ServeTenant(tenant string) (*TenantStore, *ServedTenant) {
	served := &ServedTenant{Store: c.driver, client: c, name: tenant}
	view := *c
	view.driver = served
	return view.NewTenantStore(tenant), served
}

// Commit implements queues.Store.
func (t *ServedTenant) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	fence := t.fence.Load()
	if fence != nil {
		if t.isFenced.Load() {
			return errFenced
		}
		fenced := *commit
		fenced.VersionGuards = *fence
		if len(commit.VersionGuards) > 0 {
			fenced.VersionGuards = slices.Concat(*fence, commit.VersionGuards)
		}
		commit = &fenced
	}
	err := t.Store.Commit(ctx, tenant, commit)
	if err == nil {
		t.reportFailures(commit.Moves, commit.PresenceGuards)
		t.reportFailures(commit.Puts, nil)
	} else if conflict := queues.AsConflict(err); fence != nil && conflict != nil && conflict.Guard == queues.GuardVersion {
		if conflict.Index > 0 {
			return &queues.ConflictError{Guard: queues.GuardVersion, Index: conflict.Index - 1}
		}
		t.isFenced.Store(true)
		return errFenced
	}
	return err
}

// reportFailures omits an item that, according to guards, was in its queue before the commit.
func (t *ServedTenant) reportFailures(items []queues.Item, guards []queues.PresenceGuard) {
	for index := range items {
		item := &items[index]
		if t.OnFailure != nil && strings.HasPrefix(item.Queue.Name, string(QueueFailure)) && !slices.Contains(guards, queues.PresenceGuard{ID: item.ID, Queue: item.Queue}) {
			t.OnFailure(parseQueueName(item.Queue.Name).Channel, func() *Entry {
				entry := new(Entry)
				entry.load(&queues.Entry{Item: *item})
				return entry
			})
		}
	}
}

// IsSuspended reports whether s comes from ServeTenant, and its tenant is suspended.
func (s *TenantStore) IsSuspended() bool {
	served, ok := s.driver.(*ServedTenant)
	return ok && served.isSuspended.Load()
}

// SetSuspended stops or resumes the tenant's claims on this node.
func (t *ServedTenant) SetSuspended(isSuspended bool) {
	if t.isSuspended.Swap(isSuspended) && !isSuspended {
		router := t.client.wakeups
		router.mu.RLock()
		defer router.mu.RUnlock()
		for _, listener := range router.listeners[t.name] {
			listener(QueueRef{}, "")
		}
	}
}

// RemoveListeners unregisters what TenantStore.AddListener has registered for the tenant.
func (t *ServedTenant) RemoveListeners() {
	router := t.client.wakeups
	router.mu.Lock()
	defer router.mu.Unlock()
	delete(router.listeners, t.name)
}
