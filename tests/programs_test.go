package tests

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

func runGoProgram(t *testing.T, dir string, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"run"}, args...)...)
	cmd.Dir, cmd.Stderr = dir, &stderr
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("go run %s: %v\n%s%s", args, err, output, &stderr)
	}
	return string(output)
}

func TestAnotherModuleEmbedsTheRuntime(t *testing.T) {
	dir := t.TempDir()
	harness.RequireNoError(t, os.CopyFS(dir, os.DirFS("testdata/embed")))
	source, err := os.ReadFile(filepath.Join(dir, "main.go"))
	harness.RequireNoError(t, err)
	if _, code, _ := strings.Cut(string(source), "\n)\n"); strings.Count(code, "\n") >= 20 {
		t.Errorf("the program takes %d lines after its imports, expected under 20", strings.Count(code, "\n"))
	}

	// The same requirements and sums as the repository's, so that nothing is downloaded.
	const module = "github.com/sluice/sluice"
	requirements, err := os.ReadFile(harness.ResolvePath(t, "go.mod"))
	harness.RequireNoError(t, err)
	sums, err := os.ReadFile(harness.ResolvePath(t, "go.sum"))
	harness.RequireNoError(t, err)
	requirements = bytes.Replace(requirements, []byte(module), []byte("example.com/embed"), 1)
	requirements = fmt.Appendf(requirements, "\nrequire %[1]s v0.0.0\nreplace %[1]s => %q\n", module, harness.ResolvePath(t, "."))
	harness.RequireNoError(t, os.WriteFile(filepath.Join(dir, "go.mod"), requirements, 0o600))
	harness.RequireNoError(t, os.WriteFile(filepath.Join(dir, "go.sum"), sums, 0o600))

	if got := runGoProgram(t, dir, ".", writeTempFile(t, "echo.wasm", buildEchoModule(t))); got != "called, queued" {
		t.Errorf("the program printed %q, expected %q", got, "called, queued")
	}
}

func TestDemo(t *testing.T) {
	output := runGoProgram(t, harness.ResolvePath(t, "."), "./modules/demo")
	for _, expected := range []string{
		"channel/pricing created", "0 created, 0 updated, 3 unchanged", "edges: success, backorder", "edges: fail_operation",
		"state: succeeded", "edges: success, review", "priced at", "msg=draining",
	} {
		if !strings.Contains(output, expected) {
			t.Errorf("the demo does not show %q:\n%s", expected, output)
		}
	}
}
