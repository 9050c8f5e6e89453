package worker

import (
	"os/exec"
	"syscall"
)

// setProcessGroup runs cmd in its own process group, so that Ctrl-C does not signal it.
func setProcessGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
