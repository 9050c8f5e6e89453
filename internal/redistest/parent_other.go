//go:build !linux

package redistest

import "os/exec"

func killOnParentExit(*exec.Cmd) {}
