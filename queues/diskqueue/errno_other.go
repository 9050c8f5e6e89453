//go:build !windows

package diskqueue

import "syscall"

// noSpaceErrors are the errors of a write to a full disk, or past a quota or a file size limit.
var noSpaceErrors = []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EFBIG}
