package tests

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/testprograms"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/tests/harness"
)

// newAuthorShell returns a shell with the toolchains and their caches, and with downloads disabled.
func newAuthorShell(t *testing.T) harness.Shell {
	t.Helper()
	return harness.Shell{Env: []string{
		"HOME=" + os.Getenv("HOME"), "SLUICE_DATA=" + t.TempDir(), "GOPROXY=off", "CARGO_NET_OFFLINE=true",
		"PATH=" + harness.ResolvePath(t, ".tools/rust/bin") + string(os.PathListSeparator) + os.Getenv("PATH"),
	}}
}

func newProject(t *testing.T, shell harness.Shell, language string) string {
	t.Helper()
	testprograms.Require(t, language)
	directory := filepath.Join(t.TempDir(), "with space", "greet")
	expectOutput(t, shell.Run(t, "new", directory, "--lang", language), 0, "created", "")
	return directory
}

func replaceInFile(t *testing.T, file, old, replacement string) {
	t.Helper()
	content, err := os.ReadFile(file)
	harness.RequireNoError(t, err)
	// Replace by rename, so that a watcher never builds a partly written file.
	harness.RequireNoError(t, os.Rename(writeTempFile(t, "draft", []byte(strings.Replace(string(content), old, replacement, 1))), file))
}

// timeZoneCheck fails a Go module's initialisation unless it has the time zone database.
const timeZoneCheck = `package main

import "time"

func init() {
	if _, err := time.LoadLocation("Europe/Berlin"); err != nil {
		panic(err)
	}
}
`

func TestNewProjectRunsAndPassesGeneratedTest(t *testing.T) {
	for _, c := range []struct{ language, sample, test, expectedOutput string }{
		{"go", "input.json", "go test -v -vet=off", "--- PASS: TestGreetReturnsGreeting"},
		{"rust", "input.txt", "cargo test", "2 passed"},
	} {
		t.Run(c.language, func(t *testing.T) {
			t.Parallel()
			shell := newAuthorShell(t)
			directory := newProject(t, shell, c.language)
			if c.language == "go" {
				harness.RequireNoError(t, os.WriteFile(filepath.Join(directory, "zone.go"), []byte(timeZoneCheck), 0o600))
			}
			sample := filepath.Join(directory, c.sample)
			expectOutput(t, shell.Run(t, "run", directory, sample), 0, "Hello, world!", "log: info greet: greeting world\nedges: success\nregister: called.name=world\n")

			replaceInFile(t, sample, "world", "Ada")
			expectOutput(t, shell.Run(t, "new", directory, "--lang", c.language), 1, "", "already holds")
			expectOutput(t, shell.Run(t, "run", directory, sample, "--set", "config.greeting=17"), 0, "17, Ada!", "")

			test := exec.CommandContext(harness.NewContext(t), "sh", "-c", c.test)
			test.Dir, test.Env = directory, append(os.Environ(), shell.Env...)
			if output, err := test.CombinedOutput(); err != nil || !strings.Contains(string(output), c.expectedOutput) {
				t.Errorf("%s: %v\n%s", c.test, err, output)
			}
			expectOutput(t, harness.Shell{Env: []string{"PATH="}}.Run(t, "build", directory), 1, "", "is not on the PATH: get")
		})
	}
}

func TestWatchSurvivesFailedBuild(t *testing.T) {
	t.Parallel()
	node, shell := harness.Start(t, harness.Options{}), newAuthorShell(t)
	shell.Env = append(shell.Env, node.Shell().Env...)
	directory := newProject(t, shell, "rust")
	handler := filepath.Join(directory, "src", "lib.rs")
	expectGreeting := func(expected string) {
		t.Helper()
		result, err := node.Client.Call(harness.NewContext(t), "greet", newMessage("Ada"))
		if err != nil || string(result.Document) != expected {
			t.Fatalf("got %+v and %v, expected %q", result, err, expected)
		}
	}
	watch := shell.Start(t, "deploy", directory, "--watch")
	watch.Log.WaitForMatch(t, "watching: ")
	expectGreeting("Hello, Ada!")

	replaceInFile(t, handler, `"Hello"`, "undefined_name")
	watch.Log.WaitForMatch(t, "(?s)undefined_name.*not deployed: .*watching: ")
	expectGreeting("Hello, Ada!")

	replaceInFile(t, handler, "undefined_name", `"Welcome"`)
	watch.Log.WaitForMatch(t, "(?s)(watching: .*){3}")
	expectGreeting("Welcome, Ada!")

	watch.Signal(syscall.SIGTERM)
	if status := watch.Wait(); status != 0 {
		t.Errorf("got the exit status %d, expected 0", status)
	}
}

// relayWAT calls "next", emits to "log", writes the state "log", and logs its secret "log".
const relayWAT = `(module
  (type $operation (func (param i32 i32 i32 i32) (result i32)))
  (import "sluice_v1" "call" (func $call (type $operation)))
  (import "sluice_v1" "emit" (func $emit (type $operation)))
  (import "sluice_v1" "state_set" (func $state_set (type $operation)))
  (import "sluice_v1" "secret_get" (func $secret (type $operation)))
  (import "sluice_v1" "answer_read" (func $answer (param i32 i32 i32) (result i32)))
  (import "sluice_v1" "log" (func $log (param i32 i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "nextlogdata")
  (func (export "relay") (result i32)
    (drop (call $secret (i32.const 4) (i32.const 3) (i32.const 0) (i32.const 0)))
    (call $log (i32.const 1) (i32.const 64) (call $answer (i32.const 0) (i32.const 64) (i32.const 64)))
    (drop (call $state_set (i32.const 4) (i32.const 3) (i32.const 7) (i32.const 4)))
    (drop (call $emit (i32.const 4) (i32.const 3) (i32.const 7) (i32.const 4)))
    (call $call (i32.const 0) (i32.const 4) (i32.const 7) (i32.const 4))))`

func TestRunWithOtherChannels(t *testing.T) {
	t.Parallel()
	module, echo := writeTempFile(t, "relay (1).wasm", guestbuild.AssembleWAT(t, relayWAT)), writeTempFile(t, "next.wasm", buildEchoModule(t))
	shell := harness.Shell{Env: []string{"KEY=hunter2"}}
	run := func(args ...string) harness.Output {
		return shell.Run(t, append([]string{"run", module, "--entry", "relay", "--set", "allow.state=true", "--secret-env", "log=KEY"}, args...)...)
	}
	expectOutput(t, run("--with", echo, "--sink", "log"), 0, "", "log: info relay-1: [hidden]\nstate: relay-1: log=data\nemitted: log: data\nedges: success\n")
	expectOutput(t, run("--with", echo, "--with", "log="+echo, "--deliver"), 0, "", "delivered: log: success: data\n")
	expectOutput(t, run("--with", echo, "--sink", "log", "--deliver"), 0, "", "emitted: log: data\n")
	expectOutput(t, run("--with", echo, "--set", `next:schema={"type":"object"}`), 3, "", "edges: fail_operation")
	expectOutput(t, run("--with", echo, "--sink", "next"), 1, "", `two channels are called "next"`)

	var report struct {
		Emitted []api.Item
		State   map[string][]api.StateItem
	}
	got := run("--with", echo, "--sink", "log", "--json")
	harness.RequireNoError(t, json.Unmarshal([]byte(got.Stdout), &report))
	if len(report.Emitted) != 1 || report.Emitted[0].Channel != "log" || len(report.State["relay-1"]) != 1 {
		t.Errorf("--json: %+v", got)
	}
}

func TestSecretsAndStateCommands(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	node.Deploy("next", buildEchoModule(t))
	shell := node.Shell()
	shell.Stdin = string(guestbuild.AssembleWAT(t, relayWAT))
	expectOutput(t, shell.Run(t, "deploy", "relay", "-", "--entry", "relay"), 0, "deployed relay", "")
	shell.Stdin = "hunter2\n"
	expectOutput(t, shell.Run(t, "channel", "set", "relay", "--secret-file", "a=-", "--secret-file", "b=-"), 1, "", "used twice")
	expectOutput(t, shell.Run(t, "channel", "set", "relay", "allow.state=true", "--secret-file", "log=-"), 0, `"log": "`+runtime.Hidden, "")
	expectOutput(t, shell.Run(t, "call", "relay"), 0, "", "")
	node.Log.WaitForMatch(t, `text=\[hidden\]\n`)
	expectOutput(t, shell.Run(t, "channel", "state", "relay", "lo"), 0, "log  -        data\n", "")
	expectOutput(t, shell.Run(t, "channel", "state", "relay", "x", "--json"), 0, `"items": []`, "")
}

func TestInspectCommand(t *testing.T) {
	t.Parallel()
	var shell harness.Shell
	module := writeTempFile(t, "echo.wasm", buildEchoModule(t))
	expectOutput(t, shell.Run(t, "inspect", module), 0, "sluice_v1.document_read", "")
	expectOutput(t, shell.Run(t, "inspect", module, "--json"), 0, `"kind": "sluice"`, "")
	expectOutput(t, shell.Run(t, "inspect", module, "--entry", "absent"), 1, "absent", "would reject")
}
