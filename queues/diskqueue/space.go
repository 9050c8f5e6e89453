package diskqueue

import (
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	// reserveName is a file that is deleted when the disk fills. bbolt needs
	// new pages even to delete, so without it a full store could never be drained.
	reserveName  = "sluice.reserve"
	reserveBytes = 8 << 20
	// unlimitedSize is Store.sizeLimit while the file can grow by 2*reserveBytes. Sums with it do not overflow.
	unlimitedSize = math.MaxInt64 / 2
)

// isNoSpace reports whether err means that the file cannot grow. bbolt keeps only the text of an error from resizing.
func isNoSpace(err error) bool {
	return err != nil && (errors.Is(err, bolterrors.ErrMaxSizeReached) || slices.ContainsFunc(noSpaceErrors, func(errno syscall.Errno) bool {
		return errors.Is(err, errno) || strings.HasSuffix(err.Error(), errno.Error())
	}))
}

func (s *Store) getReservePath() string { return filepath.Join(filepath.Dir(s.path), reserveName) }

// measureSpace sets s.sizeLimit for a file with usedBytes in use. The caller holds writeLock.
func (s *Store) measureSpace(usedBytes int64) {
	s.spaceMeasured = true
	growth := s.restoreReserve()
	if runtime.GOOS != "windows" {
		growth = min(growth, s.extendFile(usedBytes))
	} else if info, err := s.file.Stat(); err == nil {
		// There bbolt resizes the file with its mapping, and all of that length is allocated.
		growth = max(growth, info.Size()-usedBytes)
	}
	if growth >= 2*reserveBytes {
		s.sizeLimit.Store(unlimitedSize)
	} else {
		s.sizeLimit.Store(usedBytes + growth)
	}
}

// restoreReserve writes a missing reserve, if the disk has 2*reserveBytes free. It returns the free bytes, up to that many.
func (s *Store) restoreReserve() (freeBytes int64) {
	path := s.getReservePath()
	if info, err := os.Stat(path); err == nil && info.Size() == reserveBytes {
		return 2 * reserveBytes
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err == nil {
		// Zeros would take no space on a file system that compresses.
		freeBytes, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), 2*reserveBytes)
		err = errors.Join(err, file.Truncate(min(freeBytes, reserveBytes)), file.Close())
	}
	if !isNoSpace(err) {
		return 2 * reserveBytes
	}
	s.deleteReserve()
	return min(freeBytes, 2*reserveBytes-1)
}

func (s *Store) deleteReserve() {
	_ = os.Remove(s.getReservePath()) // it may be gone already
}

// extendFile keeps a sparse tail of at least reserveBytes after usedBytes, so that a file size limit
// is met while there is still space to drain. It returns 2*reserveBytes, or the shorter tail that a limit allows.
func (s *Store) extendFile(usedBytes int64) (tailBytes int64) {
	info, err := s.file.Stat()
	if err != nil {
		return 2 * reserveBytes // the next write reports it
	}
	s.fileLength = info.Size()
	if s.fileLength-usedBytes >= reserveBytes && s.sizeLimit.Load() == unlimitedSize {
		return 2 * reserveBytes
	}
	for length := usedBytes + 2*reserveBytes; length > s.fileLength; length -= reserveBytes / 8 {
		if s.file.Truncate(length) == nil {
			s.fileLength = length
			_ = s.file.Sync() // the next commit syncs again, and reports a failure
		}
	}
	return min(s.fileLength-usedBytes, 2*reserveBytes)
}

// preallocateSpace runs before each batch of commits. It makes a system call only once for each reserveBytes of growth.
func (s *Store) preallocateSpace(usedBytes int64) {
	// A new store has no reserve until its first sweep, and could fill a small disk before that.
	if !s.spaceMeasured && usedBytes > reserveBytes/8 {
		s.measureSpace(usedBytes)
	}
	if runtime.GOOS == "windows" || s.fileLength-usedBytes >= reserveBytes || s.sizeLimit.Load() != unlimitedSize {
		return
	}
	if tailBytes := s.extendFile(usedBytes); tailBytes < 2*reserveBytes {
		s.sizeLimit.Store(usedBytes + tailBytes)
	}
}
