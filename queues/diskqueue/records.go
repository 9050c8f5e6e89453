package diskqueue

import (
	"bytes"
	"context"

	"github.com/sluice/sluice/queues"
)

// Get implements queues.Store.
func (s *Store) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	return getRecords(ctx, s.readTenant, tenant, keys)
}

func getRecords(ctx context.Context, readTenant tenantReader, tenant string, keys []string) ([]queues.Record, error) {
	records := make([]queues.Record, len(keys))
	err := readTenant(ctx, tenant, func(tx *readTx, tenant uint64) {
		for i, key := range keys {
			records[i] = tx.copyRecord(key, tx.get(recordsBucket, recordKey(tenant, key)))
		}
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// Scan implements queues.Store.
func (s *Store) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	return scanRecords(ctx, s.readTenant, tenant, scan)
}

func scanRecords(ctx context.Context, readTenant tenantReader, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	var records []queues.Record
	err := readTenant(ctx, tenant, func(tx *readTx, tenant uint64) {
		for key, raw := range tx.scan(recordsBucket, recordKey(tenant, scan.Prefix), recordKey(tenant, getScanStart(scan))) {
			if len(records) >= scan.Limit {
				return
			}
			if r := tx.copyRecord(string(key[8:]), raw); r.Version != 0 {
				records = append(records, r)
			}
		}
	})
	if err != nil {
		return nil, err
	}
	return records, nil
}

// getScanStart returns the lowest key that scan can select.
func getScanStart(scan queues.ScanRequest) string {
	if scan.After == "" {
		return scan.Prefix
	}
	return max(scan.Prefix, scan.After+"\x00")
}

func (tx *readTx) copyRecord(key string, raw []byte) queues.Record {
	found := queues.Record{Key: key}
	r, ok := decodeRecord(raw)
	if raw == nil || (ok && r.isExpired(tx.now)) {
		return found
	}
	if !ok {
		tx.failKey(recordsBucket, []byte(key))
		return found
	}
	found.Version, found.Expires, found.Value = r.version, fromMillis(r.expires), tx.copyPayload(r.value)
	return found
}

func (tx *readTx) getRecordVersion(tenant uint64, key string) uint64 {
	if r, ok := decodeRecord(tx.get(recordsBucket, recordKey(tenant, key))); ok && !r.isExpired(tx.now) {
		return r.version
	}
	return 0
}

func (tx *writeTx) setRecord(t *tenantState, set *queues.Record) {
	key := recordKey(t.id, set.Key)
	tx.deleteRecord(t, key)
	r := record{version: tx.nextSequence(), expires: toMillis(set.Expires), value: tx.storeValue(set.Value)}
	tx.insert(recordsBucket, key, r.appendTo(tx.getScratch()), len(r.value.inline))
	if r.expires != 0 {
		tx.put(expiryBucket, expiryKey(r.expires, key), nil)
	}
	t.bytes += int64(r.value.size)
}

func (tx *writeTx) deleteRecord(t *tenantState, key []byte) {
	raw, found := tx.seek(recordsBucket, key)
	if !found {
		return
	}
	if r, ok := decodeRecord(raw); ok {
		t.bytes -= int64(r.value.size)
		tx.releasePayload(r.value)
		if r.expires != 0 {
			tx.delete(expiryBucket, expiryKey(r.expires, key))
		}
	}
	tx.delete(recordsBucket, key)
}

func (tx *writeTx) listRecordKeys(t *tenantState, prefix string) (keys [][]byte) {
	for key := range tx.scanPrefix(recordsBucket, recordKey(t.id, prefix)) {
		keys = append(keys, bytes.Clone(key))
	}
	return keys
}

func (tx *writeTx) clearRecords(t *tenantState, prefix string) {
	for _, key := range tx.listRecordKeys(t, prefix) {
		tx.deleteRecord(t, key)
	}
}

func (tx *writeTx) persistRecords(t *tenantState, prefix string) {
	for _, key := range tx.listRecordKeys(t, prefix) {
		stored := tx.get(recordsBucket, key)
		if r, ok := decodeRecord(stored); ok && r.expires > tx.now {
			tx.delete(expiryBucket, expiryKey(r.expires, key))
			r.expires = 0
			tx.replace(recordsBucket, key, r.appendTo(tx.getScratch()), len(r.value.inline), getChecksum(stored))
		}
	}
}
