package harness

import (
	"os/exec"
	"syscall"
)

// killOnParentExit keeps a test binary that panics or times out from leaving servers behind.
func killOnParentExit(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
