// Package guestbuild compiles guests for tests and benchmarks, so that the
// repository holds no binaries.
package guestbuild

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
)

// AssembleWAT assembles WebAssembly text with wat2wasm.
func AssembleWAT(t testing.TB, text string) []byte {
	t.Helper()
	dir := t.TempDir()
	source, output := filepath.Join(dir, "guest.wat"), filepath.Join(dir, "guest.wasm")
	if err := os.WriteFile(source, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	if log, err := exec.Command("wat2wasm", "--debug-names", "-o", output, source).CombinedOutput(); err != nil {
		t.Fatalf("wat2wasm (from the wabt package): %v\n%s", err, log)
	}
	module, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// builds maps an absolute directory to the function that builds it once.
var builds sync.Map

// BuildGo builds the main package in dir, once per process. Callers share the
// result, so it is read-only.
func BuildGo(t testing.TB, dir string) []byte {
	t.Helper()
	return buildOnce(t, dir, CompileGo)
}

// BuildGoStripped is BuildGo without function names. A process must build each dir with only one of the two.
func BuildGoStripped(t testing.TB, dir string) []byte {
	t.Helper()
	return buildOnce(t, dir, func(ctx context.Context, dir string) ([]byte, error) { return buildWithLinkerFlags(ctx, dir, "-s -w") })
}

func buildOnce(t testing.TB, dir string, compile func(context.Context, string) ([]byte, error)) []byte {
	t.Helper()
	dir, err := filepath.Abs(dir)
	if err != nil {
		t.Fatal(err)
	}
	build, _ := builds.LoadOrStore(dir, sync.OnceValues(func() ([]byte, error) {
		return compile(context.Background(), dir)
	}))
	module, err := build.(func() ([]byte, error))()
	if err != nil {
		t.Fatal(err)
	}
	return module
}

// CompileGo compiles the main package in dir as a guest.
func CompileGo(ctx context.Context, dir string) ([]byte, error) {
	return buildWithLinkerFlags(ctx, dir, "")
}

func buildWithLinkerFlags(ctx context.Context, dir, linkerFlags string) ([]byte, error) {
	tempDirectory, err := os.MkdirTemp("", "sluice-guest-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(tempDirectory)
	output := filepath.Join(tempDirectory, "guest.wasm")
	build := exec.CommandContext(ctx, "go", "build", "-buildmode=c-shared", "-buildvcs=false", "-trimpath", "-ldflags="+linkerFlags, "-o", output, ".")
	build.Dir = dir
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if log, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the guest in %s: %w\n%s", dir, err, log)
	}
	return os.ReadFile(output)
}
