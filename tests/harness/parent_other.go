//go:build !linux

package harness

import "os/exec"

func killOnParentExit(*exec.Cmd) {}
