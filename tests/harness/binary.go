// Package harness runs the real sluice binary for black-box and fault tests.
// A package that uses it calls Main from its TestMain.
package harness

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// Timeout limits every wait in a test.
const Timeout = 2 * time.Minute

// binaryDirectory holds the binary while Main runs.
var binaryDirectory string

// Main runs the tests, and then removes the binary.
func Main(m *testing.M) {
	var err error
	if binaryDirectory, err = os.MkdirTemp("", "sluice-harness-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binaryDirectory)
	m.Run()
}

var findRepositoryRoot = sync.OnceValues(func() (string, error) {
	output, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "github.com/sluice/sluice").Output()
	return strings.TrimSpace(string(output)), err
})

// ResolvePath returns the absolute path of name, which is relative to the repository root.
func ResolvePath(t testing.TB, name string) string {
	t.Helper()
	dir, err := findRepositoryRoot()
	RequireNoError(t, err)
	return filepath.Join(dir, filepath.FromSlash(name))
}

var buildBinaryOnce = sync.OnceValues(func() (string, error) {
	dir, err := findRepositoryRoot()
	if err != nil {
		return "", err
	}
	// Listing the sources makes go test's cache notice a change in what no test imports.
	for _, sources := range []string{"cmd", "server", "queues", "modules"} {
		if err := filepath.WalkDir(filepath.Join(dir, sources), func(_ string, _ fs.DirEntry, err error) error { return err }); err != nil {
			return "", err
		}
	}
	binary := filepath.Join(binaryDirectory, "sluice.exe")
	cmd := exec.Command("go", "build", "-buildvcs=false", "-o", binary, "./cmd/sluice")
	cmd.Dir = dir
	if log, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build sluice: %w\n%s", err, log)
	}
	return binary, nil
})

// BuildBinary builds the sluice binary once per test run, and returns its path.
func BuildBinary(t testing.TB) string {
	t.Helper()
	if binaryDirectory == "" {
		t.Fatal("call harness.Main from TestMain")
	}
	binary, err := buildBinaryOnce()
	RequireNoError(t, err)
	return binary
}

// RequireNoError ends the test on an error.
func RequireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// NewContext returns a context that ends with the test, or after Timeout.
func NewContext(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), Timeout)
	t.Cleanup(cancel)
	return ctx
}

// Shell runs sluice in an empty working directory, with an empty home directory and
// none of the developer's SLUICE_* variables. Env overrides that.
type Shell struct {
	Env   []string
	Stdin string
}

// Output is the output and exit code of a finished command.
type Output struct {
	Stdout, Stderr string
	ExitCode       int
}

// Run runs a command and waits for it to exit.
func (s Shell) Run(t testing.TB, args ...string) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	BuildBinary(t) // Build first, so that it does not count towards the timeout.
	cmd := s.newCommand(NewContext(t), t, args)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); cmd.ProcessState == nil {
		t.Fatal(err)
	}
	return Output{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

func (s Shell) newCommand(ctx context.Context, t testing.TB, args []string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(ctx, BuildBinary(t), args...)
	home := t.TempDir()
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "SLUICE_") })
	cmd.Env = slices.Concat(inherited, []string{"HOME=" + home, "USERPROFILE=" + home}, s.Env)
	cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(s.Stdin)
	killOnParentExit(cmd)
	return cmd
}
