package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

const validManifest = `x-defaults: &defaults
  timeout: 5s
  retry: {maxAttempts: 3}
channels:
  echo:
    <<: *defaults
    module: echo.wasm
    routes: {success: [inbox]}
    receive: {config: signoff, key: 007}
    config: {rate: 1.10}
    schema: {properties: {"a<b": {enum: ["x&y", 12345678901234567890]}}}
  inbox:
    processor: external
    concurrency: 3
notifications:
  signoff: {schema: {}, ttl: 72h, onExpire: inbox}
schedules:
  yearly: {cron: "@yearly", timeZone: Europe/Berlin, channel: inbox}
`

// writeManifest writes text to sluice.yaml in a new directory that contains echo.wasm, and returns its path.
func writeManifest(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(filepath.Dir(writeTempFile(t, "echo.wasm", buildEchoModule(t))), "sluice.yaml")
	harness.RequireNoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestApplyConverges(t *testing.T) {
	t.Parallel()
	node, ctx := harness.Start(t, harness.Options{}), harness.NewContext(t)
	sh, file := node.Shell(), writeManifest(t, validManifest)
	expectOutput(t, sh.Run(t, "apply", "-f", file, "--dry-run"), 0, "4 created, 0 updated, 0 unchanged (dry run)", "")
	expectOutput(t, sh.Run(t, "channel", "list", "--json"), 0, `"items": []`, "")
	expectOutput(t, sh.Run(t, "apply", "-f", file), 0, "schedule/yearly created", "")
	before, err := node.Client.Channels().List(ctx)
	harness.RequireNoError(t, err)
	if echo := before[0]; echo.Version == "" || echo.Receive.Key != "007" || echo.Config["rate"] != "1.10" || echo.Retry.MaxAttempts != 3 ||
		!strings.Contains(string(echo.Schema), "12345678901234567890") {
		t.Errorf("got %+v", echo)
	}
	expectOutput(t, sh.Run(t, "apply", "-f", file), 0, "0 created, 0 updated, 4 unchanged", "")
	if after, err := node.Client.Channels().List(ctx); err != nil || !reflect.DeepEqual(before, after) {
		t.Errorf("got %+v after a second apply, expected %+v (error: %v)", after, before, err)
	}

	file = writeManifest(t, "channels:\n  echo: {module: echo.wasm, entry: fail}\n  inbox: {processor: external}\n")
	expectOutput(t, sh.Run(t, "apply", "-f", file, "--dry-run"), 0, "  - timeout: \"5s\"\n  + timeout: \"30s\"\n", "")
	expectOutput(t, sh.Run(t, "apply", "-f", file), 0, "channel/inbox updated\n  - concurrency: 3\n", "")
	expectOutput(t, sh.Run(t, "call", "echo"), 3, "", "fail_operation")
	expectOutput(t, sh.Run(t, "schedule", "list"), 0, "yearly", "")
}

func TestApplyReportsEveryErrorAndChangesNothing(t *testing.T) {
	t.Parallel()
	lines := [][2]string{
		{"channels:"},
		{"  fine: {processor: external}"},
		{"  a:"},
		{"    timout: 5s", "unknown key"},
		{"    timeout: 5", "must be a duration"},
		{"    maxDepth: many", "must be a whole number"},
		{"    concurrency: -1", "concurrency is -1"},
		{"    retry:"},
		{"      maxAttempts: -2", "retry.maxAttempts is -2"},
		{"    routes:"},
		{"      success:"},
		{"        - fine"},
		{"        - nowhere", `no channel "nowhere"`},
		{"    receive: {config: nothing}", "no notify configuration"},
		{"    schema: {type: thing}", "schema:"},
		{"    secrets:"},
		{"      inline: hunter2", "is not written in the manifest"},
		{"      unset: {env: SLUICE_NOT_SET}", "has no value"},
		{"    entry: absent"},
		{"    module: echo.wasm", "absent"},
		{"  b:"},
		{"    processor: csv"},
		{"    records:"},
		{"      to: nobody", `no channel "nobody"`},
		{"      fields:"},
		{"        - {name: ok}"},
		{"        - {name: qty, type: money}", "money"},
		{"  f:"},
		{"    processor: external"},
		{"    records: {}", "needs the processor"},
		{"    handleResults: a b", "no channel"},
		{"    allow:"},
		{"      hosts: ['not a host']", "allow.hosts"},
		{"  c: {module: lost.wasm}", "lost.wasm"},
		{"  d: {processor: extrnal}", "no processor"},
		{"  e: {module: broken}", "did not build"},
		{"notifications:"},
		{"  n:"},
		{"    onExpire: void", `no channel "void"`},
		{"    schema: {type: 1}", "schema:"},
		{"schedules:"},
		{"  s:"},
		{"    channel: gone", `no channel "gone"`},
		{"    cron: 61 * * * *", "cron is"},
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line[0] + "\n")
	}
	sh, file := harness.Start(t, harness.Options{}).Shell(), writeManifest(t, text.String())
	broken := filepath.Join(filepath.Dir(file), "broken")
	harness.RequireNoError(t, os.Mkdir(broken, 0o700))
	harness.RequireNoError(t, os.WriteFile(filepath.Join(broken, "main.go"), []byte("not Go"), 0o600))
	got := sh.Run(t, "apply", "-f", file)
	expectOutput(t, got, 1, "", "nothing was changed")
	for i, line := range lines {
		_, rest, reported := strings.Cut(got.Stderr, fmt.Sprintf("%s:%d: ", file, i+1))
		if report, _, _ := strings.Cut(rest, "\n"); reported != (line[1] != "") || !strings.Contains(report, line[1]) {
			t.Errorf("line %d, %q: got %q, expected %q", i+1, line[0], report, line[1])
		}
	}
	if strings.Contains(got.Stderr, "hunter2") {
		t.Errorf("the output contains a secret: %s", got.Stderr)
	}
	expectOutput(t, sh.Run(t, "channel", "list", "--json"), 0, `"items": []`, "")
}

func TestApplyRedactsSecretsAndEnforcesCaps(t *testing.T) {
	t.Parallel()
	sh := harness.Start(t, harness.Options{}).Shell()
	sh.Env = append(sh.Env, "API_KEY=hunter2")
	sh.Stdin = "channels:\n  a:\n    processor: external\n    secrets: {key: {env: API_KEY}}\n    allow:\n      hosts: [api.example.com]\n"
	for _, step := range [][2]string{{"--dry-run", "secrets"}, {"--json", "secrets"}, {"--json", "unchanged"}, {"--dry-run", "without comparing: secrets"}} {
		got := sh.Run(t, "apply", "-f", "-", step[0])
		expectOutput(t, got, 0, step[1], "")
		if strings.Contains(got.Stdout+got.Stderr, "hunter2") {
			t.Errorf("the output contains a secret: %+v", got)
		}
	}
	expectOutput(t, sh.Run(t, "tenant", "set", "acme"), 0, "acme", "")
	expectOutput(t, sh.Run(t, "apply", "-f", "-", "--tenant", "acme"), 1, "", "-:6: channels.a: allow.hosts names")
}

func TestServeAppliesManifestBeforeReady(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{Args: []string{"--apply", writeManifest(t, validManifest)}})
	sh := node.Shell()
	sh.Stdin = `"hello"`
	expectOutput(t, sh.Run(t, "call", "echo"), 0, "hello", "")
	bad := writeManifest(t, "channels:\n  a: {timeout: soon}\n")
	expectOutput(t, harness.Shell{}.Run(t, "serve", "--listen", "127.0.0.1:0", "--apply", bad), 1, "", bad+":2: channels.a.timeout")
}
