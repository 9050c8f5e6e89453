package storage

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
)

// FenceValidity is how long a node trusts its last read of a tenant's fence record. A deletion keeps the tenant's name reserved
// for that long after it has sealed the record, so a node that missed the deletion cannot read a later tenant of the same name.
const FenceValidity = time.Second

// verifyFence fails with errFenced if the fence record has changed. It reads the record at most once in FenceValidity, but for concurrent callers.
func (t *ServedTenant) verifyFence(ctx context.Context) error {
	fence := t.fence.Load()
	if fence == nil {
		return nil
	}
	if verifiedAt := t.fenceVerifiedAt.Load(); verifiedAt != nil && time.Since(*verifiedAt) < FenceValidity {
		return nil
	}
	start := time.Now()
	records, err := t.Store.Get(ctx, t.name, fenceKey)
	if err = IgnoreDamage(err); err != nil {
		return err
	}
	if records[0].Version != (*fence)[0].Version {
		t.isFenced.Store(true)
		return errFenced
	}
	// A record that is absent or sealed does not delay the creation of a later tenant.
	if (Fence{records[0]}).IsOpen() {
		t.fenceVerifiedAt.Store(&start)
	}
	return nil
}

// discardIfFenced returns the result of a read that has just ended, unless that may have read a later tenant.
func (t *ServedTenant) discardIfFenced[T any](ctx context.Context, result T, readErr error) (T, error) {
	if IgnoreDamage(readErr) == nil {
		if err := t.verifyFence(ctx); err != nil {
			var zero T
			return zero, err
		}
	}
	return result, readErr
}

// Find implements queues.Store.
func (t *ServedTenant) Find(ctx context.Context, tenant string, id queues.ID) (queues.Entry, error) {
	entry, err := t.Store.Find(ctx, tenant, id)
	return t.discardIfFenced(ctx, entry, err)
}

// Browse implements queues.Store.
func (t *ServedTenant) Browse(ctx context.Context, tenant string, browse queues.BrowseRequest) (queues.Page, error) {
	page, err := t.Store.Browse(ctx, tenant, browse)
	return t.discardIfFenced(ctx, page, err)
}

// Measure implements queues.Store.
func (t *ServedTenant) Measure(ctx context.Context, tenant string, selected ...queues.Queue) (queues.Usage, error) {
	usage, err := t.Store.Measure(ctx, tenant, selected...)
	return t.discardIfFenced(ctx, usage, err)
}

// Get implements queues.Store.
func (t *ServedTenant) Get(ctx context.Context, tenant string, keys ...string) ([]Record, error) {
	records, err := t.Store.Get(ctx, tenant, keys...)
	return t.discardIfFenced(ctx, records, err)
}

// Scan implements queues.Store.
func (t *ServedTenant) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]Record, error) {
	records, err := t.Store.Scan(ctx, tenant, scan)
	return t.discardIfFenced(ctx, records, err)
}

// Claim implements queues.Store. While the tenant is suspended, every queue appears empty.
func (t *ServedTenant) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	if t.isSuspended.Load() {
		return queues.ClaimResponse{Results: slices.Repeat([]queues.ClaimResult{{NextPollDelay: queues.NeverPoll}}, len(claim.Requests))}, nil
	}
	// Verifying first avoids leasing a later tenant's messages.
	if err := t.verifyFence(ctx); err != nil {
		return queues.ClaimResponse{}, err
	}
	response, err := t.Store.Claim(ctx, tenant, claim)
	return t.discardIfFenced(ctx, response, err)
}
