package diskqueue

import (
	"bytes"
	"context"

	"github.com/sluice/sluice/queues"
)

var _ queues.TenantRemover = (*Store)(nil)

// RemoveEmptyTenant implements queues.TenantRemover. It also deletes the tenant's rows that format 1 could not read.
func (s *Store) RemoveEmptyTenant(ctx context.Context, tenant string) error {
	if err := s.checkUsable(ctx); err != nil {
		return err
	}
	return s.update(func(tx *writeTx) {
		tenantID, _ := tx.readTenantStats(tenant)
		for _, bucket := range []int{entriesBucket, recordsBucket} {
			for range tx.scanPrefix(bucket, numberKey(tenantID)) {
				return
			}
		}
		tx.deletePrefix(damagedBucket, numberKey(tenantID))
		tx.deletePrefix(metaBucket, queuesPrefix(tenantID))
		tx.delete(metaBucket, tenantKey(tenant))
	})
}

func (tx *writeTx) deletePrefix(bucket int, prefix []byte) {
	var keys [][]byte
	for key := range tx.scanPrefix(bucket, prefix) {
		keys = append(keys, bytes.Clone(key))
	}
	for _, key := range keys {
		tx.delete(bucket, key)
	}
}
