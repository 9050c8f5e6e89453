package diskqueue

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/queues"
)

const (
	// maxOverlayChanges bounds the time of a checkpoint, and the tombstones that a scan must skip.
	maxOverlayChanges = 8192
	// minFreeBytesForLog is several times what the largest checkpoint can write. With less free space, no commit is acknowledged
	// before it is in the bbolt file.
	minFreeBytesForLog = 256 << 20
	// minBatchesForLog spares a store that is only opened for a few commits from creating the log.
	minBatchesForLog = 16
)

// logKey is present while the log may hold commits. Its value is the log's current generation.
var logKey = []byte("log")

// canUseLog reports whether a later checkpoint is very likely to succeed. The caller holds writeLock.
func (s *Store) canUseLog() bool {
	return s.hasSpaceForLog && s.options.MaxBytes <= 0 && s.sizeLimit.Load() == unlimitedSize && s.lastWriteError.Load() == nil
}

// persist makes the changes of tx durable, in the log if possible, and then visible.
func (s *Store) persist(tx *writeTx) error {
	if tx.logRecord == nil || !s.log.hasSpaceFor(tx.logRecord) || tx.overlay.countChanges() > maxOverlayChanges {
		return s.writeCheckpoint(tx)
	}
	logErr := s.log.appendRecord(tx.logRecord, &tx.overlay.state)
	if logErr == nil {
		tx.publish(tx.overlay)
		return nil
	}
	s.closeLog()
	if err := s.writeCheckpoint(tx); err != nil {
		return newUnconfirmedError(errors.Join(logErr, err))
	}
	return nil
}

// newUnconfirmedError returns the error for a write that may or may not be durable.
func newUnconfirmedError(cause error) error {
	return fmt.Errorf("%w: the disk did not confirm a write: %s", queues.ErrUnavailable, cause.Error())
}

// publish makes the transaction's changes visible, as part of result.
func (tx *writeTx) publish(result *overlay) {
	tx.applyLeaseChanges()
	tx.store.overlay.Store(result)
	tx.isPublished = true
}

// requireCheckpoint makes the transaction write the whole overlay to the file.
func (tx *writeTx) requireCheckpoint() {
	// The log can hold records although the overlay is empty, if their changes cancel each other.
	mayHaveRecords := tx.store.mayHaveLogFile && (tx.store.log == nil || tx.store.log.offset > logPageBytes)
	tx.logRecord, tx.changed = nil, tx.changed || mayHaveRecords
}

// writeCheckpoint writes the overlay of tx to the bbolt file, and starts the log's next generation.
func (s *Store) writeCheckpoint(tx *writeTx) error {
	s.prepareLog(tx)
	if tx.err != nil {
		return tx.err
	}
	usedBytes := tx.boltTx.Size()
	// bbolt cannot remap its file while a read transaction is open.
	_ = tx.boltTx.Rollback() // fails only when repeated
	boltTx, err := s.db.Begin(true)
	if err != nil {
		return translateError(err)
	}
	defer func() { _ = boltTx.Rollback() }() // does nothing after Commit
	id := boltTx.ID()
	if err := s.checkTransactionID(id-1, tx.overlay.fileTransactionID); err != nil {
		return err
	}
	if err := tx.overlay.writeTo(boltTx); err != nil {
		return translateError(err)
	}

	s.syncLock.Lock()
	defer s.syncLock.Unlock()
	err = translateError(boltTx.Commit())
	if err == nil {
		s.lastWriteError.Store(nil)
	} else {
		s.lastWriteError.Store(&err)
		if errors.Is(err, queues.ErrFull) {
			s.closeLog()
			s.deleteReserve()
			_ = os.Remove(filepath.Join(filepath.Dir(s.path), logReserveName)) // It exists only with a log.
			s.measureSpace(usedBytes)
		}
		if !s.isTxVisible(id) {
			return err
		}
		// Only the last sync failed, and bbolt will build on this transaction.
		err = newUnconfirmedError(err)
	}
	tx.publish(newOverlay(id, tx.overlay.state))
	s.finishCheckpoint(err == nil)
	return err
}

// prepareLog creates the log once the store is busy, and records in tx whether the log is in use after the checkpoint.
func (s *Store) prepareLog(tx *writeTx) {
	s.hasSpaceForLog = measureFreeBytes(s.file) >= minFreeBytesForLog
	if s.log == nil && !s.mayHaveLogFile && s.batchCount >= minBatchesForLog && s.canUseLog() && !s.closed.Load() {
		// Without a log, the store is only slower. It tries again after as many batches.
		s.log, _ = createLog(filepath.Dir(s.path))
		s.mayHaveLogFile, s.batchCount = s.log != nil, 0
	}
	if s.log != nil {
		tx.put(metaBucket, logKey, binary.BigEndian.AppendUint64(nil, s.log.generation+1))
	} else if s.mayHaveLogFile {
		tx.delete(metaBucket, logKey)
	}
}

// finishCheckpoint starts the generation that prepareLog recorded, or deletes a log that a synced checkpoint has made obsolete.
func (s *Store) finishCheckpoint(isSynced bool) {
	switch {
	case s.log != nil:
		s.log.generation, s.log.offset = s.log.generation+1, logPageBytes
	case s.mayHaveLogFile && isSynced:
		deleteLogFiles(filepath.Dir(s.path))
		s.mayHaveLogFile = false
	}
}

// closeLog stops using the log. Its file remains until the next checkpoint.
func (s *Store) closeLog() {
	if s.log != nil {
		_ = s.log.file.Close() // Every acknowledged record was synced.
		s.log = nil
	}
}

// checkLogIdentity stops using a log whose file was deleted or replaced. The caller holds writeLock.
func (s *Store) checkLogIdentity() {
	if s.log == nil {
		return
	}
	opened, _ := s.log.file.Stat()
	if named, err := os.Stat(s.log.file.Name()); err != nil || named.Size() != logBytes || !os.SameFile(opened, named) {
		s.closeLog()
	}
}

// loadOverlay reads the file's state, and the commits that only the log holds after a crash.
func (tx *writeTx) loadOverlay() {
	tx.loadState()
	tx.store.mayHaveLogFile = true
	generation := tx.get(metaBucket, logKey)
	if tx.err != nil || generation == nil {
		return
	}
	problem := replayLog(filepath.Dir(tx.store.path), binary.BigEndian.Uint64(generation), &tx.overlay.state, func(bucket int, key, stored []byte) {
		tx.setChange(bucket, key, change{stored: stored})
	})
	if problem != nil {
		tx.fail(tx.store.markDamaged(problem))
	}
}
