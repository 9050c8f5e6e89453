package storage

import (
	"context"
	"slices"

	"github.com/sluice/sluice/queues"
)

// Every commit of a tenant that can be deleted requires the version of its fence record that the node read when it opened the
// tenant. A deletion rewrites that record first, so no node can write afterwards, however outdated its view of the tenant is.
const (
	fenceKey               = "fence"
	fenceOpen, fenceSealed = "open", "sealed"
	erasePageSize          = 512
)

// Fence is a tenant's fence record, as it was read.
type Fence struct{ record Record }

// IsSealed reports whether a deletion has stopped all commits.
func (f Fence) IsSealed() bool { return string(f.record.Value) == fenceSealed }

// IsOpen reports whether the record exists, is intact and is not sealed.
func (f Fence) IsOpen() bool { return string(f.record.Value) == fenceOpen }

// ReadFence reads the tenant's fence record.
func (s *TenantStore) ReadFence(ctx context.Context) (Fence, error) {
	record, err := s.GetRecord(ctx, fenceKey)
	return Fence{record}, IgnoreDamage(err)
}

// OpenFence replaces current with a record that allows commits. It fails with *ConflictError if current is outdated.
func (s *TenantStore) OpenFence(ctx context.Context, current Fence) error {
	return s.commitWithFence(ctx, current, queues.Commit{Sets: []Record{{Key: fenceKey, Value: []byte(fenceOpen)}}})
}

// SealFence replaces current with a record that fails every node's commits. It fails with *ConflictError if current is outdated.
func (s *TenantStore) SealFence(ctx context.Context, current Fence) error {
	return s.commitWithFence(ctx, current, queues.Commit{Sets: []Record{{Key: fenceKey, Value: []byte(fenceSealed)}}})
}

func (s *TenantStore) commitWithFence(ctx context.Context, fence Fence, commit queues.Commit) error {
	commit.VersionGuards, commit.Draining = fence.toGuards(), true
	return s.sendCommit(ctx, &commit)
}

func (f Fence) toGuards() []queues.VersionGuard {
	return []queues.VersionGuard{{Key: fenceKey, Version: f.record.Version}}
}

// SetFence makes the tenant's commits require fence, and fail without reaching the store unless that is open.
func (t *ServedTenant) SetFence(fence Fence) {
	t.fence.Store(new(fence.toGuards()))
	t.isFenced.Store(!fence.IsOpen())
}

// IsFenced reports whether the tenant's commits fail until SetFence is called with the current fence.
func (t *ServedTenant) IsFenced() bool { return t.isFenced.Load() }

// CountHeldMessages returns the number of the tenant's unfinished and failed messages, and undelivered notifications.
func (s *TenantStore) CountHeldMessages(ctx context.Context) (messageCount int64, err error) {
	counts, err := s.CountEntries(ctx)
	for queue, entryCount := range counts {
		if slices.Contains(depthQueueKinds, queue.Kind) || slices.Contains([]QueueKind{QueuePending, QueueReturned, QueueOffered}, queue.Kind) {
			messageCount += entryCount
		}
	}
	return messageCount, err
}

// EraseTenant deletes every entry and record, of any kind, in small commits, and the fence record last. It fails with *ConflictError
// once fence is outdated, so a slow caller cannot erase a later tenant of the same name.
func (s *TenantStore) EraseTenant(ctx context.Context, fence Fence) error {
	usage, err := s.measure(ctx)
	if err != nil {
		return err
	}
	for _, queue := range usage.Queues {
		if err := s.eraseQueue(ctx, fence, queue.Queue); err != nil {
			return err
		}
	}
	var keys []string
	for record, err := range s.scanRecords(ctx, "", exportRecordPageSize) {
		err = IgnoreDamage(err)
		if record.Key != fenceKey {
			keys = append(keys, record.Key)
		}
		if err == nil && len(keys) == erasePageSize {
			err, keys = s.commitWithFence(ctx, fence, queues.Commit{Deletes: keys}), nil
		}
		if err != nil {
			return err
		}
	}
	if err := s.commitWithFence(ctx, fence, queues.Commit{Clears: []string{""}}); err != nil {
		return err
	}
	return s.RemoveIfEmpty(ctx)
}

func (s *TenantStore) eraseQueue(ctx context.Context, fence Fence, queue queues.Queue) error {
	for {
		page, err := s.driver.Browse(ctx, s.tenant, queues.BrowseRequest{Queue: queue, Limit: erasePageSize})
		if err != nil || len(page.Entries) == 0 {
			return translateError(err)
		}
		var commit queues.Commit
		for index := range page.Entries {
			commit.Removes = append(commit.Removes, page.Entries[index].ID)
		}
		if err := s.commitWithFence(ctx, fence, commit); err != nil {
			return err
		}
	}
}

// RemoveIfEmpty deletes the driver's own bookkeeping for a tenant that holds nothing, if the driver is a queues.TenantRemover.
func (s *TenantStore) RemoveIfEmpty(ctx context.Context) error {
	if remover, ok := s.rawDriver.(queues.TenantRemover); ok {
		return translateError(remover.RemoveEmptyTenant(ctx, s.tenant))
	}
	return nil
}
