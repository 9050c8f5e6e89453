package directory

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// isOpenForWriting reports whether a process on this host has the named file open for writing, in which case the kernel refuses a
// read lease. It returns false if that is unknown: a lease needs the file's owner or CAP_LEASE.
func (s *spool) isOpenForWriting(name string) bool {
	file, err := s.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer file.Close() // This also releases the lease.
	var fileSystem unix.Statfs_t
	if unix.Fstatfs(int(file.Fd()), &fileSystem) != nil {
		return false
	}
	switch uint32(fileSystem.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC:
		return false // These also refuse a lease whenever their server has not delegated the file.
	}
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK)
	return errors.Is(err, unix.EAGAIN)
}
