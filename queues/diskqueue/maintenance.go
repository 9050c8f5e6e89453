package diskqueue

import (
	"bytes"
	"encoding/binary"
	"time"
)

const (
	maintenanceInterval = time.Second
	// maxSweepRecords bounds one transaction of deleteExpired, so that it does not stall commits.
	maxSweepRecords = 2048
)

// runMaintenance restores the reserve, deletes expired records, writes a checkpoint and releases mapped memory, until the store closes.
func (s *Store) runMaintenance() {
	ticker := time.NewTicker(maintenanceInterval)
	defer ticker.Stop()
	for {
		select {
		case <-s.stop:
			return
		case <-ticker.C:
		}
		s.checkFile()
		used := s.hasMappedPages.Load()
		for hasMore := true; hasMore && !s.closed.Load(); {
			// After a failure, which Health reports, the next tick tries again.
			err := s.update(func(tx *writeTx) {
				hasMore = tx.deleteExpired()
				tx.requireCheckpoint()
				used = used || tx.changed
			})
			if err != nil {
				break
			}
		}
		s.hasMappedPages.Store(false)
		if used {
			_ = s.runRead(func(tx *readTx) { releaseMappedPages(tx.boltTx) }) // Health reports a failure
		}
	}
}

// checkFile detects external changes to the file and to the disk's free space.
func (s *Store) checkFile() {
	s.writeLock.Lock()
	defer s.writeLock.Unlock()
	// Health reports a failure.
	_ = s.runRead(func(tx *readTx) {
		s.checkLogIdentity()
		s.hasSpaceForLog = measureFreeBytes(s.file) >= minFreeBytesForLog
		s.checkFileIdentity(tx.boltTx.Size())
		if s.getDamage() == nil {
			s.measureSpace(tx.boltTx.Size())
		}
	})
}

// deleteExpired deletes up to maxSweepRecords expired records, and reports whether more may remain.
func (tx *writeTx) deleteExpired() bool {
	var due [][]byte
	for key := range tx.scanPrefix(expiryBucket, nil) {
		if len(key) < 16 {
			continue
		}
		if len(due) == maxSweepRecords || int64(binary.BigEndian.Uint64(key)) > tx.now {
			break
		}
		due = append(due, bytes.Clone(key))
	}
	if len(due) == 0 {
		return false
	}
	names := tx.listTenantNames()
	for _, key := range due {
		tx.delete(expiryBucket, key)
		if r, ok := decodeRecord(tx.get(recordsBucket, key[8:])); !ok || r.isExpired(tx.now) {
			tx.deleteRecord(tx.loadTenant(names[binary.BigEndian.Uint64(key[8:])]), key[8:])
		}
	}
	return len(due) == maxSweepRecords
}
