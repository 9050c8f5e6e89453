package diskqueue

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/sluice/sluice/internal/groupcommit"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/internal/wakeup"
)

// Options changes a store's defaults.
type Options struct {
	// Now is the store's clock; nil is time.Now. It is called concurrently.
	Now func() time.Time
	// MaxBytes, when positive, caps the part of the file that is in use. Past
	// it, commits that are not Draining get queues.ErrFull.
	MaxBytes int64
}

// Store is a queues.Store in one directory.
type Store struct {
	db       *bolt.DB
	options  Options
	watchers wakeup.Registry
	leases   leaseTable
	tags     tagBuffer

	// file is bbolt's own descriptor for path.
	path     string
	file     *os.File
	pageSize int64
	// fileLength is the last known length of file. writeLock guards it and spaceMeasured.
	fileLength    int64
	spaceMeasured bool
	// sizeLimit is the offset up to which the file can be written, or unlimitedSize.
	sizeLimit atomic.Int64
	// rejectedBytes is the size of the last new commit, up to maxRefusedBytes, if that was rejected for lack of space.
	rejectedBytes atomic.Int64
	// damage is set permanently once corruption is detected.
	damage atomic.Pointer[error]

	commits *groupcommit.Group[commitRequest, error]

	// writeLock serializes writes and claims, and guards the fields up to overlay.
	writeLock  fifoLock
	writeCount uint64
	// valueBuffer and logBuffer are the initial buffers of each writeTx.
	valueBuffer, logBuffer []byte
	// log is nil while commits are written directly to the file. batchCount counts the batches of commits.
	log                            *writeAheadLog
	batchCount                     int
	mayHaveLogFile, hasSpaceForLog bool

	// overlay is what readers see above the file.
	overlay atomic.Pointer[overlay]
	// syncLock is held from the start of a checkpoint's write until its overlay is published.
	syncLock sync.RWMutex
	// lastWriteError is nil if the last write succeeded.
	lastWriteError atomic.Pointer[error]
	// hasMappedPages is true if the file was accessed since the last releaseMappedPages.
	hasMappedPages atomic.Bool

	closed     atomic.Bool
	stop       chan struct{}
	background sync.WaitGroup
	closeOnce  func() error
}

var _ queues.Store = (*Store)(nil)

// Open opens the store in dir, creating it if necessary. A non-zero field of a later Options overrides an earlier one.
// It verifies an existing file, and returns an error that wraps queues.ErrDamaged for a corrupt one.
func Open(dir string, options ...Options) (*Store, error) {
	s := &Store{
		options: variadic.Merge(options), writeLock: make(fifoLock, 1), stop: make(chan struct{}),
		logBuffer: make([]byte, 0, maxLogRecordBytes+2*logPageBytes), tags: tagBuffer{elements: newTagElements(), maxCount: maxBufferedTags},
	}
	if s.options.Now == nil {
		s.options.Now = time.Now
	}
	s.leases = leaseTable{
		tokenPrefix: rand.Text(), byEntry: map[entryRef]*entryLease{},
		byToken: map[leaseRef]*lease{}, byQueue: map[queueRef]*leasedQueue{},
	}
	if err := s.start(dir); errors.Is(err, queues.ErrDamaged) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	s.closeOnce = sync.OnceValue(s.shutDown)
	s.commits = groupcommit.NewGroup(groupcommit.Config{Limits: batchLimits, Lock: s.writeLock, ClosedError: queues.ErrClosed}, s.flushCommits)
	s.background.Go(s.runMaintenance)
	s.background.Go(s.runScrubber)
	return s, nil
}

// start opens the file in dir, migrates it, and recovers from the last shutdown.
func (s *Store) start(dir string) (err error) {
	s.path, err = filepath.Abs(filepath.Join(dir, fileName))
	if err != nil {
		return err
	}
	s.sizeLimit.Store(unlimitedSize)
	if err := s.openFile(); err != nil {
		return err
	}
	var used bool
	err = s.migrate()
	if err == nil {
		err = s.update(func(tx *writeTx) {
			tx.loadOverlay()
			used = tx.overlay.state.counter > 0
			tx.restoreTags()
			tx.recoverLeases()
		})
	}
	if err != nil {
		return errors.Join(err, s.closeFile())
	}
	// An existing store may have filled its disk. For a new one, runMaintenance does the first check.
	if used {
		s.checkFile()
	}
	return nil
}

// Watch implements queues.Store.
func (s *Store) Watch(notify func(queues.Wakeup)) (stop func()) { return s.watchers.Watch(notify) }

// Health implements queues.Store. After a failed write it attempts a test write.
func (s *Store) Health(ctx context.Context) (queues.Health, error) {
	err := s.checkUsable(ctx)
	if err == nil && s.lastWriteError.Load() != nil {
		err = s.update(func(tx *writeTx) { tx.put(metaBucket, openKey, []byte{1}) })
	}
	var rejection error
	if errors.Is(err, queues.ErrFull) {
		rejection, err = err, nil
	} else if err == nil {
		err = s.runRead(func(tx *readTx) {
			rejection = s.checkNewCommit(s.getSpaceBudget(tx.boltTx.Size()), max(s.rejectedBytes.Load(), 1))
		})
	}
	if err != nil {
		return queues.Health{}, err
	}
	health := queues.Health{
		Now:        time.UnixMilli(s.nowMillis()),
		Durability: "An acknowledged commit is synced to disk, and survives a crash or a power cut.",
	}
	if rejection != nil {
		health.WriteRejection = rejection.Error()
	}
	return health, nil
}

// Close finishes the pending commits and releases the file. It may be called more than once.
func (s *Store) Close() error { return s.closeOnce() }

func (s *Store) shutDown() error {
	s.closed.Store(true)
	s.commits.Close()
	close(s.stop)
	s.background.Wait()
	s.writeLock.Lock()
	defer s.writeLock.Unlock()
	// Storing the free list on close saves the next Open a scan of the file.
	s.db.NoFreelistSync = false
	s.closeLog()
	err := s.runWrite((*writeTx).recordCleanShutdown)
	if errors.Is(err, queues.ErrDamaged) {
		err = nil // every operation has reported it
	}
	return errors.Join(err, s.closeFile())
}

// fifoLock is a mutex that, unlike sync.Mutex, is granted strictly in order of arrival. Its capacity must be 1.
type fifoLock chan struct{}

func (l fifoLock) Lock()   { l <- struct{}{} }
func (l fifoLock) Unlock() { <-l }

func (s *Store) nowMillis() int64 { return s.options.Now().UnixMilli() }

func (s *Store) checkUsable(ctx context.Context) error {
	if s.closed.Load() {
		return queues.ErrClosed
	}
	return cmp.Or(s.getDamage(), ctx.Err())
}

// beginSyncedRead starts a read transaction that sees only synced data, and returns the overlay that belongs to it. bbolt makes a
// checkpoint visible just before its final sync, so only a reader that starts in that interval waits.
func (s *Store) beginSyncedRead() (*bolt.Tx, *overlay, error) {
	changes := s.overlay.Load()
	tx, err := s.beginRead()
	if err == nil && tx.ID() > changes.fileTransactionID {
		_ = tx.Rollback() // fails only when repeated
		s.syncLock.RLock()
		changes = s.overlay.Load()
		tx, err = s.beginRead()
		s.syncLock.RUnlock()
	}
	if err != nil {
		return nil, nil, err
	}
	if err := s.checkTransactionID(tx.ID(), changes.fileTransactionID); err != nil {
		_ = tx.Rollback() // fails only when repeated
		return nil, nil, err
	}
	return tx, changes, nil
}

// checkTransactionID detects that bbolt has reverted to the older meta page, as it does when the newer one is corrupt.
func (s *Store) checkTransactionID(id, synced int) error {
	if id < synced {
		return s.markDamaged(fmt.Errorf("the file has reverted from transaction %d to %d", synced, id))
	}
	return nil
}

// runRead calls read in a read transaction.
func (s *Store) runRead(read func(tx *readTx)) (err error) {
	boltTx, changes, err := s.beginSyncedRead()
	if err != nil {
		return err
	}
	defer s.recoverFault(debug.SetPanicOnFault(true), &err)
	defer func() { _ = boltTx.Rollback() }() // fails only when repeated
	tx := &readTx{store: s, boltTx: boltTx, overlay: changes, now: s.nowMillis()}
	read(tx)
	return tx.err
}

// readTenant calls read in a read transaction, with the id of tenant.
func (s *Store) readTenant(ctx context.Context, tenant string, read func(tx *readTx, tenant uint64)) error {
	if err := s.checkUsable(ctx); err != nil {
		return err
	}
	s.hasMappedPages.Store(true)
	return s.runRead(func(tx *readTx) {
		tenantID, _ := tx.readTenantStats(tenant)
		read(tx, tenantID)
	})
}

// translateError wraps an error from bbolt in one of the errors of package queues.
func translateError(err error) error {
	switch {
	case err == nil, errors.Is(err, queues.ErrDamaged):
		return err
	case errors.Is(err, bolterrors.ErrDatabaseNotOpen):
		return queues.ErrClosed
	case errors.Is(err, bolterrors.ErrInvalidMapping):
		return fmt.Errorf("%w: its file could not be resized and mapped: free disk space or memory, then restart: %w", queues.ErrUnavailable, err)
	case isNoSpace(err):
		return fmt.Errorf("%w: free some disk space: %w", queues.ErrFull, err)
	default:
		return fmt.Errorf("%w: %w", queues.ErrUnavailable, err)
	}
}
