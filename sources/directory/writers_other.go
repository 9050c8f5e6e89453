//go:build !linux

package directory

// isOpenForWriting returns false, since only Linux has file leases.
func (*spool) isOpenForWriting(string) bool { return false }
