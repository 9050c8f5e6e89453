package storage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// checksumStore adds a checksum to each record value, and verifies it on a read. Entry.toItem
// adds the checksums of entries, which avoids a copy. With a *damagedRecordsError, Get and Scan
// still return every record, the damaged ones with their versions and no values.
type checksumStore struct {
	queues.Store
	client *Client
}

// damagedRecordsError lists the records of one read that failed their checksums.
type damagedRecordsError struct{ keys []string }

func (e *damagedRecordsError) Error() string {
	return fmt.Sprintf("the stored record %.200q cannot be read: %v; run `sluice store check` to list all damage", e.keys[0], errChecksumMismatch)
}

func newDamagedRecordsError(keys ...string) error {
	return model.ErrDamaged.Errorf("%w", &damagedRecordsError{keys})
}

// getRecordError narrows the error of a read to the record with this key. It is nil if only other records are damaged.
func getRecordError(err error, key string) error {
	damaged, ok := errors.AsType[*damagedRecordsError](err)
	switch {
	case !ok:
		return err
	case slices.Contains(damaged.keys, key):
		return newDamagedRecordsError(key)
	default:
		return nil
	}
}

// IsDamaged reports whether err means that a stored value failed its checksum. Unlike after an outage, a retry cannot succeed.
func IsDamaged(err error) bool { return errors.Is(err, model.ErrDamaged) }

// IgnoreDamage returns nil if IsDamaged(err), for a caller that needs only the keys and versions that it read.
func IgnoreDamage(err error) error {
	if IsDamaged(err) {
		return nil
	}
	return err
}

func (s checksumStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	if len(commit.Sets) == 0 {
		return s.Store.Commit(ctx, tenant, commit)
	}
	// Copying the values also lets the caller reuse its buffers while the store still reads a commit that ctx has abandoned.
	withChecksums := *commit
	withChecksums.Sets = slices.Clone(commit.Sets)
	for i, record := range commit.Sets {
		withChecksums.Sets[i].Value = addRecordChecksum([]byte(record.Key), record.Value)
	}
	return s.Store.Commit(ctx, tenant, &withChecksums)
}

func (s checksumStore) Get(ctx context.Context, tenant string, keys ...string) ([]Record, error) {
	records, err := s.Store.Get(ctx, tenant, keys...)
	if err != nil {
		return nil, err
	}
	return records, s.verifyRecords(tenant, records)
}

func (s checksumStore) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]Record, error) {
	records, err := s.Store.Scan(ctx, tenant, scan)
	if err != nil {
		return nil, err
	}
	return records, s.verifyRecords(tenant, records)
}

func (s checksumStore) verifyRecords(tenant string, records []Record) error {
	var damagedKeys []string
	for i, record := range records {
		content, err := verifyRecordChecksum([]byte(record.Key), record.Value)
		if err == nil {
			records[i].Value = content
			continue
		}
		records[i].Value = nil
		damagedKeys = append(damagedKeys, record.Key)
		if _, logged := s.client.loggedDamage.LoadOrStore([2]string{tenant, record.Key}, true); !logged {
			s.client.Logger.Error("a stored record is damaged", "tenant", tenant, "error", newDamagedRecordsError(record.Key))
		}
	}
	if damagedKeys != nil {
		return newDamagedRecordsError(damagedKeys...)
	}
	return nil
}
