//go:build unix

package worker

import (
	"os/exec"
	"syscall"
)

// setProcessGroup runs cmd in its own process group, so that Ctrl-C does not signal it and cancellation also kills its children.
func setProcessGroup(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
