package diskqueue

import (
	"bytes"
	"strconv"

	"github.com/sluice/sluice/queues"
)

// migrationBatchBytes keeps one transaction of the migration smaller than the reserve.
const migrationBatchBytes = 1 << 20

func (s *fileState) isMigrating() bool { return s.migrationBucket < len(bucketNames) }

func (s *fileState) isFormat1(bucket int, key []byte) bool {
	return bucket > s.migrationBucket || (bucket == s.migrationBucket && bytes.Compare(key, s.migrationKey) >= 0)
}

// migrate converts a format 1 file in place. Each transaction stores its
// progress, so the next Open continues an interrupted migration.
func (s *Store) migrate() (err error) {
	for migrating := true; migrating && err == nil; {
		err = s.update(func(tx *writeTx) {
			tx.loadState()
			migrating = tx.err == nil && tx.overlay.state.isMigrating()
			if migrating {
				tx.migrateBatch(migrationBatchBytes)
			}
		})
	}
	return err
}

// migrateBatch converts about maxBytes of keys and values.
func (tx *writeTx) migrateBatch(maxBytes int) {
	tx.overlay.state.format = formatVersion
	tx.setFormat(formatVersion)
	for ; tx.overlay.state.isMigrating(); tx.overlay.state.migrationBucket, tx.overlay.state.migrationKey = tx.overlay.state.migrationBucket+1, nil {
		bucket := tx.overlay.state.migrationBucket
		cursor := tx.getBucket(bucket).Cursor()
		for key, value := cursor.Seek(tx.overlay.state.migrationKey); key != nil; key, value = cursor.Next() {
			if maxBytes <= 0 {
				return
			}
			maxBytes -= len(key) + len(value)
			tx.overlay.state.migrationKey = nextKey(key)
			if isBlobKey(bucket, key) || isExemptFromDigest(bucket, key) {
				continue
			}
			converted, contentLength, valid := convertFormat1(bucket, value)
			if !valid {
				tx.failKey(bucket, key)
				return
			}
			tx.replace(bucket, key, converted, contentLength, 0)
		}
	}
}

// setFormat stores the format version, which has no trailer and so cannot be read from the overlay.
func (tx *writeTx) setFormat(version int) {
	tx.setChange(metaBucket, formatKey, change{stored: []byte(strconv.Itoa(version))})
	tx.requireCheckpoint()
}

// convertFormat1 returns a format 1 value in the layout of format 2, without a trailer.
func convertFormat1(bucket int, value []byte) (converted []byte, contentLength int, valid bool) {
	switch bucket {
	case entriesBucket:
		d := decoder{rest: value}
		r := d.readRowHeader(queues.ID{})
		r.metadata = d.readField()
		r.body = d.readPayload()
		return r.appendTo(nil), r.contentLength(), d.isComplete()
	case recordsBucket:
		r, valid := decodeRecord(value)
		return value, len(r.value.inline), valid
	default:
		return value, 0, true
	}
}
