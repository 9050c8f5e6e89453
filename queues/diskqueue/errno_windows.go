package diskqueue

import (
	"syscall"

	"golang.org/x/sys/windows"
)

// noSpaceErrors are the errors of a write to a full disk, or past a quota or a file size limit.
var noSpaceErrors = []syscall.Errno{
	windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED,
	windows.ERROR_FILE_TOO_LARGE, windows.ERROR_FILE_SYSTEM_LIMITATION,
}
