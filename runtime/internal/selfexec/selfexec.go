// Package selfexec starts this program's executable as a child process, for work that cannot be interrupted or that can end a process.
package selfexec

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
)

// NewCommand returns a command that runs this program with an environment variable set.
// An init function must pass that variable to RunIfChild.
func NewCommand(ctx context.Context, variable string) (*exec.Cmd, error) {
	executable, err := findExecutable(getBuildMode())
	if err != nil {
		return nil, err
	}
	command := exec.CommandContext(ctx, executable)
	command.Env = append(os.Environ(), variable+"=1")
	// A process that another package's init function started may hold the pipes open.
	command.WaitDelay = time.Second
	return command, nil
}

// RunIfChild calls run and exits with its result, if NewCommand started this process with variable. The child ignores SIGINT
// and SIGTERM, so run must end by itself if the parent dies.
func RunIfChild(variable string, run func() (exitCode int)) {
	if os.Getenv(variable) == "" {
		return
	}
	// A terminal and systemd signal the child too, but the parent needs its result to shut down gracefully.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	os.Exit(run())
}

// getBuildMode returns the -buildmode of this program, or "" if it is not recorded.
func getBuildMode() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "-buildmode" {
				return setting.Value
			}
		}
	}
	return ""
}

// findExecutable returns a path of this program. On Linux it is valid even after an upgrade has replaced the file.
func findExecutable(buildMode string) (string, error) {
	if buildMode == "c-shared" || buildMode == "c-archive" {
		// The executable is then another program, whose main function would run.
		return "", fmt.Errorf("a library built with -buildmode=%s cannot start a child process of its own", buildMode)
	}
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
