package diskqueue

import (
	"errors"
	"os"
	"syscall"
)

func syncData(file *os.File) error { return syscall.Fdatasync(int(file.Fd())) }

// allocateFile creates a file that occupies size bytes of the disk. It is empty on a file system that cannot preallocate.
func allocateFile(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	if err = syscall.Fallocate(int(file.Fd()), 0, 0, size); errors.Is(err, errors.ErrUnsupported) {
		err = nil
	}
	return errors.Join(err, file.Close())
}

// measureFreeBytes returns the space that is available on the disk of file, or 0 if that is unknown.
func measureFreeBytes(file *os.File) uint64 {
	var stats syscall.Statfs_t
	if syscall.Fstatfs(int(file.Fd()), &stats) != nil {
		return 0
	}
	return stats.Bavail * uint64(stats.Bsize)
}
