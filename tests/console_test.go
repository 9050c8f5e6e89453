package tests

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/testprograms"
	"github.com/sluice/sluice/tests/harness"
)

// browserScriptTimeout exceeds harness.Timeout, since a script has many steps that each wait for the page to poll.
const browserScriptTimeout = 5 * time.Minute

// mirrorGuest copies its input to its document, a register, its log and its error, and returns the given status.
const mirrorGuest = `(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "sluice_v1" "document_write" (func $write (param i32 i32)))
  (import "sluice_v1" "register_set" (func $set (param i32 i32 i32 i32)))
  (import "sluice_v1" "error_set" (func $error (param i32 i32)))
  (import "sluice_v1" "log" (func $log (param i32 i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "return.copy")
  (func (export "process") (result i32) (local $len i32)
    (local.set $len (call $read (i32.const 64) (i32.const 4096)))
    (call $write (i32.const 64) (local.get $len))
    (call $set (i32.const 0) (i32.const 11) (i32.const 64) (local.get $len))
    (call $log (i32.const 1) (i32.const 64) (local.get $len))
    (call $error (i32.const 64) (local.get $len))
    (i32.const %d)))`

// TestConsole runs each script in browser/console in headless Chromium, against a new disk node and against two new Redis nodes.
func TestConsole(t *testing.T) {
	scripts, err := filepath.Glob("browser/console/*.cjs")
	if len(scripts) == 0 {
		t.Fatalf("found no scripts in browser/console: %v", err)
	}
	env := []string{
		"WORKING_MODULE=" + writeTempFile(t, "working.wasm", guestbuild.AssembleWAT(t, fmt.Sprintf(mirrorGuest, 0))),
		"FAILING_MODULE=" + writeTempFile(t, "failing.wasm", guestbuild.AssembleWAT(t, fmt.Sprintf(mirrorGuest, 1))),
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".cjs"), func(t *testing.T) {
			harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
				nodes := []*harness.Node{harness.Start(t, options)}
				if options.Redis != "" {
					nodes = append(nodes, harness.Start(t, options))
				}
				balancer := startLoadBalancer(t, nodes)
				balancer.serveCommandsDuring(newBrowserCommand(t, balancer.URL, script, append(env, fmt.Sprint("NODE_COUNT=", len(nodes)))...))
			})
		})
	}
}

// runBrowserScript runs a script that drives Chromium against node.
func runBrowserScript(t *testing.T, node *harness.Node, script string) {
	harness.RequireNoError(t, runWithOutput(newBrowserCommand(t, node.URL, script)))
}

// newBrowserCommand returns the command that runs script against url. env holds additional environment variables.
func newBrowserCommand(t *testing.T, url, script string, env ...string) *exec.Cmd {
	testprograms.Require(t, "node")
	harness.RequireNoError(t, runWithOutput(exec.CommandContext(t.Context(), harness.ResolvePath(t, ".ci/install-npm-tools"))))

	ctx, cancel := context.WithTimeout(t.Context(), browserScriptTimeout)
	t.Cleanup(cancel)
	command := exec.CommandContext(ctx, "node", script)
	command.Env = append(append(os.Environ(), env...),
		"NODE_PATH="+harness.ResolvePath(t, ".tools/npm/node_modules"),
		"SLUICE_URL="+url,
		"SLUICE_TOKEN="+harness.Token,
	)
	// Interrupt instead of killing, so that node closes its browser.
	command.Cancel = func() error { return command.Process.Signal(os.Interrupt) }
	return command
}

// runWithOutput runs command, and includes its output in any error.
func runWithOutput(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
