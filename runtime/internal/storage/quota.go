package storage

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// sizeCacheTTL is how long a tenant's measured size is reused.
const sizeCacheTTL = 250 * time.Millisecond

// quota limits the total size of what a tenant stores.
type quota struct {
	// maxBytes is 0 for no limit.
	maxBytes atomic.Int64

	mu             sync.Mutex
	estimatedBytes int64
	measuredAt     time.Time

	// stagingLock serialises this node's large batches. Otherwise each could stage some of its chunks, and none would fit.
	stagingLock sync.Mutex
}

// SetQuota sets the size at which the tenant's submissions are rejected. 0 means no limit.
func (s *TenantStore) SetQuota(maxBytes int64) { s.quota.maxBytes.Store(maxBytes) }

// GetQuota returns the last value passed to SetQuota.
func (s *TenantStore) GetQuota() int64 { return s.quota.maxBytes.Load() }

// EnforceQuota makes the commit fail with model.ErrQueueFull if the tenant has reached its quota. It is for a batch that adds new data.
func (b *Batch) EnforceQuota() { b.enforcesQuota = true }

func (s *TenantStore) newQuotaError() error {
	return model.ErrQueueFull.Errorf("the tenant stores its cap of %s: purge outcome queues, let messages finish, or ask the operator to raise storedBytes", model.Size(s.quota.maxBytes.Load()))
}

// commitOrUnstage commits a batch that is subject to the quota and too large for one commit.
// If the store rejects it, its staged chunks are deleted, so that they do not count against the quota.
func (s *TenantStore) commitOrUnstage(ctx context.Context, batch *Batch) error {
	s.quota.stagingLock.Lock()
	defer s.quota.stagingLock.Unlock()
	unstaged := *batch
	err := s.stageAndCommit(ctx, batch)
	// After these errors the commit may have been applied.
	if err == nil || ctx.Err() != nil || errors.Is(err, model.ErrUnavailable) || errors.Is(err, model.ErrClosed) {
		return err
	}
	*batch = unstaged
	_ = s.sendCommit(ctx, &queues.Commit{Clears: batch.chunkPrefixes, Draining: true}) // If this fails, the chunks expire.
	return err
}

// ReserveQuota checks the quota in advance, for a write whose commit must not fail. It returns model.ErrQueueFull if the
// tenant's estimated size has reached quotaFactor times its quota, and otherwise adds addedBytes to the estimate.
func (s *TenantStore) ReserveQuota(ctx context.Context, quotaFactor int64, addedBytes int) error {
	q := &s.quota
	maxBytes := q.maxBytes.Load()
	if maxBytes == 0 {
		return nil
	}
	q.mu.Lock()
	isStale := time.Since(q.measuredAt) >= sizeCacheTTL
	q.mu.Unlock()
	var usage queues.Usage
	if isStale {
		// Selecting one queue keeps the driver from measuring all of them.
		var err error
		usage, err = s.measure(ctx, Offers.toQueue())
		if err != nil {
			return err
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	// A concurrent caller may have measured already, and its reservation must not be overwritten.
	if isStale && time.Since(q.measuredAt) >= sizeCacheTTL {
		q.estimatedBytes, q.measuredAt = usage.Bytes, time.Now()
	}
	if q.estimatedBytes >= quotaFactor*maxBytes {
		return s.newQuotaError()
	}
	q.estimatedBytes += int64(addedBytes)
	return nil
}
