package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime"
)

// failedOutcomeExitCode is the exit status of a command whose message failed.
const failedOutcomeExitCode = 3

// commandLine runs the sluice binary once for each operation. It passes on
// only the options, and reads only the fields, that the features use.
type commandLine struct {
	binary      string
	environment []string
	url         string
	// scriptPath is the file through which a script is passed.
	scriptPath string
}

func newCommandLine(e *env, url string) commandLine {
	return newCommandLineOf(e, e.getShared("binary", func(e *env) string { return e.buildBinary("../..") }), url)
}

// buildBinary returns the path of the sluice command that it builds from the source tree in directory.
func (e *env) buildBinary(directory string) string {
	path := filepath.Join(e.TempDir(), "sluice.exe")
	build := exec.CommandContext(e.ctx, "go", "build", "-buildvcs=false", "-o", path, "./cmd/sluice")
	build.Dir = directory
	if log, err := build.CombinedOutput(); err != nil {
		e.Fatalf("build sluice: %v\n%s", err, log)
	}
	return path
}

func newCommandLineOf(e *env, binary, url string) commandLine {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_") })
	return commandLine{binary, append(inherited, "SLUICE_TOKEN="+benchToken, "SLUICE_DATA="+e.TempDir()), url, filepath.Join(e.TempDir(), "handler.ts")}
}

func (c commandLine) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, c.binary, args...)
	cmd.Env = c.environment
	return cmd
}

// run runs a command, and returns its standard output as the outcome's document.
func (c commandLine) run(ctx context.Context, input []byte, args ...string) (status runtime.Status, err error) {
	cmd := c.command(ctx, append([]string{"--server", c.url}, args...)...)
	cmd.Stdin = bytes.NewReader(input)
	status.State = runtime.Succeeded
	status.Document, err = cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		if exit.ExitCode() != failedOutcomeExitCode {
			return status, fmt.Errorf("sluice %s: %w: %s", args[0], err, exit.Stderr)
		}
		status.State, status.ErrorDetail, err = runtime.Failed, string(exit.Stderr), nil
	}
	return status, err
}

// runJSON runs a command with --json, and decodes its output.
func (c commandLine) runJSON[T any](ctx context.Context, args ...string) (value T, err error) {
	printed, err := c.run(ctx, nil, append(args, "--json")...)
	if err == nil {
		err = json.Unmarshal(printed.Document, &value)
	}
	return value, err
}
