package diskqueue

import (
	"syscall"

	bolt "go.etcd.io/bbolt"
)

// releaseMappedPages removes the file's pages from the process's resident memory.
// They stay in the page cache.
func releaseMappedPages(tx *bolt.Tx) {
	// The transaction keeps the mapping in place. If madvise fails, the pages only stay resident.
	_, _, _ = syscall.Syscall(syscall.SYS_MADVISE, tx.DB().Info().Data, uintptr(tx.Size()), syscall.MADV_DONTNEED)
}
