package guestbuild

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testprograms"
)

const rustTarget = "wasm32-unknown-unknown"

// BuildRust builds the crate in dir, once per process, like BuildGo.
func BuildRust(t testing.TB, dir string) []byte {
	t.Helper()
	testprograms.Require(t, "rust")
	return buildOnce(t, dir, CompileRust)
}

// CompileRust compiles a crate of this repository's workspace, which must be named after its directory.
func CompileRust(ctx context.Context, dir string) ([]byte, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	root := dir
	for !fileExists(root, "Cargo.lock") && root != filepath.Dir(root) {
		root = filepath.Dir(root)
	}
	target := filepath.Join(root, "target")
	cargo, env := "cargo", os.Environ()
	// make installs a toolchain here if the one on the PATH cannot build guests.
	if bin := filepath.Join(root, ".tools", "rust", "bin"); fileExists(bin, "cargo") {
		cargo, env = filepath.Join(bin, "cargo"), append(env, "RUSTC="+filepath.Join(bin, "rustc"))
	}
	build := exec.CommandContext(ctx, cargo, "build", "--quiet", "--release", "--target", rustTarget, "--target-dir", target)
	build.Dir, build.Env = dir, env
	if log, err := build.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("build the guest in %s (`make programs` installs the toolchain): %w\n%s", dir, err, log)
	}
	return os.ReadFile(filepath.Join(target, rustTarget, "release", strings.ReplaceAll(filepath.Base(dir), "-", "_")+".wasm"))
}

func fileExists(dir, name string) bool {
	_, err := os.Stat(filepath.Join(dir, name))
	return err == nil
}
