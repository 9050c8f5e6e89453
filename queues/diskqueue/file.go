package diskqueue

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	fileName = "sluice.db"
	// creationMarkerName exists while fileName is being created, to distinguish a new empty file from a truncated one.
	creationMarkerName = "sluice.creating"
	formatVersion      = 2
	lockTimeout        = 200 * time.Millisecond
)

var errInUse = errors.New("it is already in use: stop the Sluice that has it open, or choose another directory")

// openFile creates or verifies the file at s.path, and sets s.db, s.file, s.pageSize and s.overlay.
func (s *Store) openFile() (err error) {
	directory := filepath.Dir(s.path)
	if err := os.MkdirAll(directory, 0o700); err != nil {
		return err
	}
	marker := filepath.Join(directory, creationMarkerName)
	if _, statErr := os.Stat(s.path); errors.Is(statErr, os.ErrNotExist) {
		err = os.WriteFile(marker, nil, 0o600)
	} else if _, statErr := os.Stat(marker); statErr != nil {
		err = verifyExistingFile(s.path)
	}
	if err != nil {
		return err
	}

	options := bolt.Options{Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bolt.FreelistMapType}
	if runtime.GOOS != "windows" { // where the file would grow to match
		options.InitialMmapSize = 1 << 30
	}
	options.OpenFile = func(name string, flag int, mode os.FileMode) (file *os.File, err error) {
		s.file, err = os.OpenFile(name, flag, mode)
		return s.file, err
	}
	s.db, err = bolt.Open(s.path, 0o600, &options)
	if errors.Is(err, bolterrors.ErrTimeout) {
		return errInUse
	} else if err != nil {
		return err
	}
	s.pageSize = int64(s.db.Info().PageSize)
	err = s.createBuckets()
	if err == nil {
		err = errors.Join(os.RemoveAll(marker), syncDirectory(directory), syncDirectory(filepath.Dir(directory)))
	}
	if err != nil {
		return errors.Join(err, s.db.Close())
	}
	return nil
}

// openReadOnly opens path for reading, under bbolt's shared lock, which excludes a Store. The caller must call release.
func openReadOnly(path string) (file *os.File, release func() error, err error) {
	file, err = os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	// A read-only open reads only the meta pages. It fails if they are damaged, which the verifier reports.
	db, err := bolt.Open(path, 0, &bolt.Options{Timeout: lockTimeout, ReadOnly: true})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, nil, errors.Join(errInUse, file.Close())
	} else if err != nil {
		return file, file.Close, nil
	}
	return file, func() error { return errors.Join(file.Close(), db.Close()) }, nil
}

func verifyExistingFile(path string) error {
	file, release, err := openReadOnly(path)
	if err != nil {
		return err
	}
	var v verifier
	err = v.verifyFile(file)
	if err == nil && len(v.problems) > 0 {
		err = newDamageError(path, v.problems[0])
	}
	return cmp.Or(err, release())
}

// createBuckets initializes a new file. It leaves any other unchanged.
func (s *Store) createBuckets() error {
	tx, err := s.db.Begin(true)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // does nothing after Commit
	if first, _ := tx.Cursor().First(); first != nil {
		s.overlay.Store(newOverlay(tx.ID()-1, fileState{}))
		return nil
	}
	for _, name := range bucketNames {
		if _, err := tx.CreateBucket([]byte(name)); err != nil {
			return err
		}
	}
	initial := newOverlay(tx.ID(), fileState{format: formatVersion, migrationBucket: len(bucketNames)})
	s.overlay.Store(initial)
	if err := cmp.Or(tx.Bucket([]byte(bucketNames[metaBucket])).Put(formatKey, []byte(strconv.Itoa(formatVersion))), initial.writeTo(tx)); err != nil {
		return err
	}
	return translateError(tx.Commit())
}

// syncDirectory makes the directory entries of dir durable.
func syncDirectory(dir string) error {
	if runtime.GOOS == "windows" { // which cannot sync a directory
		return nil
	}
	directory, err := os.Open(dir)
	if errors.Is(err, os.ErrPermission) { // a parent with execute but not read permission
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(directory.Sync(), directory.Close())
}
