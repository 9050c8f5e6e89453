package tests

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/tests/harness"
)

func TestCommandsRejectExplicitZeros(t *testing.T) {
	t.Parallel()
	shell := startWithGuests(t, harness.Options{}).Shell()
	for command, expected := range map[string]string{
		"channel set echo retry.maxAttempts=0":     "retry.maxAttempts is 0: use a value from 1 to 1000000",
		"channel set echo --replace timeout=0s":    "timeout is 0s: use a value from 1ms",
		"tenant set acme --concurrency 0":          "--concurrency is 0",
		"tenant set acme --stored-bytes 0":         "--stored-bytes is 0",
		"call echo --timeout 0":                    "--timeout is 0",
		"notification put signoff --ttl 0":         "--ttl is 0",
		"serve --listen 127.0.0.1:0 --max-log 0MB": "--max-log is 0",
	} {
		expectOutput(t, shell.Run(t, strings.Fields(command)...), 1, "", expected)
	}
	file := writeManifest(t, "channels:\n  echo:\n    concurrency: 0\n    timeout: null\n    retry: {backoff: 0s}\n")
	got := shell.Run(t, "apply", "-f", file)
	expectOutput(t, got, 1, "", ":3: channels.echo.concurrency: the value is 0: use a value from 1 to 10000")
	expectOutput(t, got, 1, "", ":5: channels.echo.retry.backoff: the value is 0s")
	expectOutput(t, got, 1, "", "2 errors")
}

func TestCommandsShowWarningsAndGuardSettings(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	shell, module := node.Shell(), writeTempFile(t, "echo.wasm", buildEchoModule(t))
	const warning = `processor names "externl"`
	expectOutput(t, shell.Run(t, "channel", "set", "inbox", "--replace", "processor=externl"), 0, "", "warning: "+warning)
	expectOutput(t, shell.Run(t, "channel", "list"), 0, "", "warning: inbox: "+warning)
	expectOutput(t, shell.Run(t, "status", strings.TrimSpace(shell.Run(t, "emit", "inbox").Stdout)), 0, "", "warning: "+warning)

	info, err := node.Client.Channels().Get(harness.NewContext(t), "inbox")
	harness.RequireNoError(t, err)
	expectOutput(t, shell.Run(t, "channel", "set", "inbox", "--if-match", info.Revision, "processor=external"), 0, `"external"`, "")
	expectOutput(t, shell.Run(t, "channel", "set", "inbox", "--if-match", info.Revision, "processor=csv"), 1, "", "was modified")

	expectOutput(t, shell.Run(t, "deploy", "inbox", module), 1, "", "use force")
	expectOutput(t, shell.Run(t, "deploy", "inbox", module, "--force"), 0, "deployed inbox", "")
	expectOutput(t, shell.Run(t, "schedule", "put", "noon", "0 12 * * ? *", "inbox"), 1, "", `write "0 12 * * *"`)

	// With less memory, the manifest uploads the module before it changes the settings.
	expectOutput(t, shell.Run(t, "channel", "set", "inbox", "processor=external"), 0, "", "")
	schema := writeTempFile(t, "schema.json", []byte("\ufeff{\"type\": \"object\"}"))
	file := writeManifest(t, fmt.Sprintf("channels:\n  inbox: {module: echo.wasm, memory: 64MiB, handleResults: inbox, schema: %q}\n", schema))
	expectOutput(t, shell.Run(t, "apply", "-f", file), 0, `warning: handleResults names "inbox", which has no handle_results`, "")
	expectOutput(t, shell.Run(t, "channel", "set", "inbox", "--schema", schema), 0, `"type": "object"`, "")
}

// largeRegisterGuest returns a register of 1,048,000 letters.
const largeRegisterGuest = `(module
  (import "sluice_v1" "register_set" (func $set (param i32 i32 i32 i32)))
  (memory (export "memory") 17)
  (data (i32.const 0) "return.large")
  (func (export "process") (result i32)
    (memory.fill (i32.const 64) (i32.const 120) (i32.const 1048000))
    (call $set (i32.const 0) (i32.const 12) (i32.const 64) (i32.const 1048000))
    (i32.const 0)))`

func TestCommandsCarryLargeRegisters(t *testing.T) {
	t.Parallel()
	shell := startWithGuests(t, harness.Options{}).Shell()
	expectOutput(t, shell.Run(t, "deploy", writeTempFile(t, "large.wasm", guestbuild.AssembleWAT(t, largeRegisterGuest))), 0, "deployed large", "")
	arguments := []string{"call", "echo", "-r", "note=last"}
	for index := range 510 {
		arguments = append(arguments, "-r", fmt.Sprintf("item.%d=x", index))
	}
	expectOutput(t, shell.Run(t, arguments...), 0, "", "called.note=last")

	registers := map[string]string{"note": strings.Repeat("n", 900)}
	for index := range 1000 {
		registers[fmt.Sprint("item.", index)] = strings.Repeat("é", 515)
	}
	encoded, err := json.Marshal(registers)
	harness.RequireNoError(t, err)
	file := writeTempFile(t, "registers.json", encoded)
	for _, command := range [][]string{{"call"}, {"emit", "--wait"}, {"request"}} {
		expectOutput(t, shell.Run(t, append(command, "echo", "--registers-file", file)...), 0, "", "called.note="+registers["note"])
		got := shell.Run(t, append(command, "large")...)
		if got.ExitCode != 0 || !strings.Contains(got.Stderr, "called.large="+strings.Repeat("x", 1_048_000)+"\n") {
			t.Errorf("%s: got the status %d and %d bytes, %.200q, expected 0 and the whole register", command, got.ExitCode, len(got.Stderr), got.Stderr)
		}
	}
}
