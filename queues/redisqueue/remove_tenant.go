package redisqueue

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/queues"
)

// removedKey is a hash with a field for each removed tenant. Its value is a time, in
// milliseconds, that is later than every receipt which was deleted with that tenant.
const removedKey = "sluice:removed"

// removalMargin covers the time between setting removedKey and removing the tenant, and the clock differences of a Cluster.
const removalMargin = 2 * callTimeout

var _ queues.TenantRemover = (*Store)(nil)

// RemoveEmptyTenant implements queues.TenantRemover.
func (s *Store) RemoveEmptyTenant(ctx context.Context, tenant string) error {
	if s.options.ReadOnly {
		return errReadOnly
	}
	const script = "#!lua flags=allow-oom\nreturn redis.call('HSET', KEYS[1], ARGV[2], string.format('%d', (redis.call('TIME')[1] + ARGV[1]) * 1000))"
	if err := s.runWithRetries(ctx, removedKey, func(ctx context.Context, m *master, _ *serverInfo, _ bool) error {
		return m.client.Eval(ctx, script, []string{removedKey}, int(removalMargin/time.Second), formatRemovedField(tenant)).Err()
	}); err != nil {
		return err
	}
	_, err := s.call(ctx, removeFunction, tenant)
	return err
}

// formatRemovedField returns a digest, so that the name of a removed tenant is not kept.
func formatRemovedField(tenant string) string {
	return fmt.Sprintf("%.8x", sha256.Sum256([]byte(tenant)))
}

func (h *commitHistory) getReceipt(tenant string) receipt {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.state.Receipts[tenant]
}

// forgetRemovedReceipt discards expected if Redis lacks it, according to stored, and
// tenant has been removed since it was written. It reports whether it did, which means that nothing was lost.
func (s *Store) forgetRemovedReceipt(ctx context.Context, tenant string, expected receipt, stored reply) bool {
	if stored.getInt(0) != 0 || expected.Batch == 0 {
		return false
	}
	var removedAt int64
	// After an error, removedAt is 0 and the loss is reported.
	_ = s.runWithRetries(ctx, removedKey, func(ctx context.Context, m *master, _ *serverInfo, _ bool) (err error) {
		if removedAt, err = m.client.HGet(ctx, removedKey, formatRemovedField(tenant)).Int64(); errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
	if expected.AppliedAt > removedAt {
		return false
	}
	h := &s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.state.Receipts[tenant] == expected {
		delete(h.state.Receipts, tenant)
		h.isChanged = true
	}
	return true
}
