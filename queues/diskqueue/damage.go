package diskqueue

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"runtime/debug"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/queues"
)

const (
	minScrubInterval = time.Minute
	// scrubIntervalFactor times the duration of one scrub is the interval to the next.
	scrubIntervalFactor = 500
)

func newDamageError(path string, cause error) error {
	return fmt.Errorf("%w (%s: %w): stop the server and run `sluice store check --salvage FILE` to copy what is readable to a backup",
		queues.ErrDamaged, path, cause)
}

func newKeyError(bucket int, key []byte) error {
	return fmt.Errorf("bucket %q: the value at key %.48x is invalid or missing", bucketNames[bucket], key)
}

// markDamaged makes every later operation fail, since a write could spread the damage. It returns that error.
func (s *Store) markDamaged(cause error) error {
	s.damage.CompareAndSwap(nil, new(newDamageError(s.file.Name(), cause)))
	return s.getDamage()
}

func (s *Store) getDamage() error {
	if err := s.damage.Load(); err != nil {
		return *err
	}
	return nil
}

// recoverFault converts a panic in bbolt, or a fault in its memory map, to *err. Defer it
// with the result of debug.SetPanicOnFault(true), which it restores.
func (s *Store) recoverFault(panicOnFault bool, err *error) {
	debug.SetPanicOnFault(panicOnFault)
	if cause := recover(); cause != nil {
		*err = s.markDamaged(fmt.Errorf("a page cannot be read: %v", cause))
	}
}

// beginRead starts a read transaction. If both meta pages are unreadable, bbolt panics with two
// locks held, which would block every other transaction and Close forever; this releases them.
func (s *Store) beginRead() (tx *bolt.Tx, err error) {
	returned := false
	defer func() {
		if !returned {
			getBoltLock[sync.RWMutex](s.db, "mmaplock").RUnlock()
			getBoltLock[sync.Mutex](s.db, "metalock").Unlock()
		}
	}()
	defer s.recoverFault(debug.SetPanicOnFault(true), &err)
	tx, err = s.db.Begin(false)
	returned = true
	return tx, translateError(err)
}

// closeFile closes the file without writing to it. The caller holds
// writeLock, so bbolt's writer lock is either free or was left held by a panic.
func (s *Store) closeFile() error {
	writerLock := getBoltLock[sync.Mutex](s.db, "rwlock")
	writerLock.TryLock()
	writerLock.Unlock()
	return s.db.Close()
}

func getBoltLock[T sync.Mutex | sync.RWMutex](db *bolt.DB, field string) *T {
	return (*T)(reflect.ValueOf(db).Elem().FieldByName(field).Addr().UnsafePointer())
}

// checkFileIdentity detects a file that was truncated, deleted or replaced while it was open.
func (s *Store) checkFileIdentity(usedBytes int64) {
	opened, err := s.file.Stat()
	if err != nil {
		return // the next write reports it
	}
	named, err := os.Stat(s.path)
	switch {
	case opened.Size() < usedBytes:
		_ = s.markDamaged(fmt.Errorf("the file is truncated to %d bytes, from at least %d", opened.Size(), usedBytes))
	case errors.Is(err, os.ErrNotExist), err == nil && !os.SameFile(opened, named):
		_ = s.markDamaged(errors.New("the file was deleted, moved or replaced while it was open"))
	}
}

// verify checks the current transaction's pages, as Open does, and returns the use of each.
func (s *Store) verify() (pages []pageUse, err error) {
	err = s.runRead(func(tx *readTx) {
		meta := metaPage{
			pageSize: s.pageSize, root: uint64(tx.boltTx.Cursor().Bucket().Root()), freelist: noFreelist,
			pageCount: uint64(tx.boltTx.Size() / s.pageSize), transactionID: uint64(tx.boltTx.ID()),
		}
		checker := verifier{pageFile: pageFile{s.file, meta}, stop: s.stop}
		checker.report(checker.verifyTree())
		pages = checker.pages
		if s.closed.Load() {
			tx.fail(queues.ErrClosed)
		} else if len(checker.problems) > 0 {
			tx.fail(s.markDamaged(checker.problems[0]))
		}
	})
	return pages, err
}

// runScrubber verifies the file periodically, to find damage in pages that no operation reads, until the store closes.
func (s *Store) runScrubber() {
	for interval := minScrubInterval; ; {
		select {
		case <-s.stop:
			return
		case <-time.After(interval):
		}
		started := time.Now()
		_, _ = s.verify() // Health reports damage
		interval = max(minScrubInterval, scrubIntervalFactor*time.Since(started))
	}
}
