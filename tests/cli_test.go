package tests

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/tests/harness"
)

func TestCallCommand(t *testing.T) {
	shell := startWithGuests(t, harness.Options{}).Shell()

	shell.Stdin = "exact \x00\xff bytes"
	got := shell.Run(t, "call", "echo", "-r", "note=a,b\nerror: \x1b[2J", "-r", "edge=x\ry", "--into", "got")
	expected := harness.Output{Stdout: shell.Stdin, Stderr: `edges: success, x\ry
register: got.edgename=x\ry
register: got.note=a,b\nerror: \x1b[2J
`}
	if got != expected {
		t.Errorf("got %#v\nexpected %#v", got, expected)
	}

	got = shell.Run(t, "call", "echo", writeTempFile(t, "in.json", []byte(`[1]`)), "--json")
	var result api.Result
	harness.RequireNoError(t, json.Unmarshal([]byte(got.Stdout), &result))
	if strings.Join(strings.Fields(string(result.Value)), "") != "[1]" || result.ContentType != api.TypeJSON || got.Stderr != "" {
		t.Errorf("--json: %+v", got)
	}

	shell.Stdin = "bad\norder"
	expectOutput(t, shell.Run(t, "call", "fail"), 3, "", "edges: fail_operation\nerror: bad\\norder\n")
	expectOutput(t, shell.Run(t, "call", "fail", "--json"), 3, `"fail_operation"`, "")
	expectOutput(t, shell.Run(t, "call", "nobody"), 3, "", "edges: notfound")
	expectOutput(t, shell.Run(t, "call", "spin", "--timeout", "20ms"), 3, "", "edges: timeout")
	expectOutput(t, shell.Run(t, "call", "echo", "missing.json"), 1, "", "missing.json")
	expectOutput(t, shell.Run(t, "call", "echo", "-r", "sys.id=1"), 1, "", "sys.id")
	expectOutput(t, shell.Run(t, "call"), 1, "", "sluice call CHANNEL")
}

func TestEmitAndStatusCommands(t *testing.T) {
	shell := startWithGuests(t, harness.Options{}).Shell()
	shell.Stdin = "{ \"spaces\": \"kept\" }\n"
	expectOutput(t, shell.Run(t, "emit", "echo", "--wait"), 0, shell.Stdin, "state: succeeded")
	expectOutput(t, shell.Run(t, "emit", "fail", "--wait"), 3, "", "state: failed")
	expectOutput(t, shell.Run(t, "emit", "nobody"), 1, "", "no channel")

	delayed := []string{"emit", "echo", "--delay", "1h", "--priority", "9", "--idempotency-key", "once"}
	id := strings.TrimSpace(shell.Run(t, delayed...).Stdout)
	expectOutput(t, shell.Run(t, append(delayed, "--json")...), 0, `"id": "`+id+`"`, "")
	expectOutput(t, shell.Run(t, "status", id), 0, "", "state: queued")
	expectOutput(t, shell.Run(t, "status", id, "--json"), 0, `"notBefore"`, "")
	expectOutput(t, shell.Run(t, "status", id, "--timeout", "50ms"), 1, "", "no outcome within 50ms")
}

func TestChannelCommands(t *testing.T) {
	shell := startWithGuests(t, harness.Options{}).Shell()
	settings := writeTempFile(t, "settings.json", []byte("\ufeff{\r\n\"timeout\": \"9s\"\r\n}\r\n"))
	expectOutput(t, shell.Run(t, "channel", "set", "echo", "-f", settings, "retry.maxAttempts=3", "retry.backoff=2s"), 0, `"maxAttempts": 3`, "")
	expectOutput(t, shell.Run(t, "channel", "list"), 0, "9s", "")
	expectOutput(t, shell.Run(t, "channel", "set", "echo", "timeout=null"), 0, `"timeout": "30s"`, "")
	expectOutput(t, shell.Run(t, "channel", "show", "echo"), 0, `"backoff": "2s"`, "")
	expectOutput(t, shell.Run(t, "channel", "set", "echo", "--replace"), 0, `"backoff": "1s"`, "")
	expectOutput(t, shell.Run(t, "channel", "set", "echo", "timout=1s"), 1, "", `"timout"`)
	expectOutput(t, shell.Run(t, "channel", "set", "ecko", "timeout=1s"), 1, "", "no channel")
	expectOutput(t, shell.Run(t, "channel", "remove", "echo"), 1, "", "unknown command")

	expectOutput(t, shell.Run(t, "emit", "echo", "--delay", "1h"), 0, "", "")
	expectOutput(t, shell.Run(t, "channel", "delete", "echo"), 1, "", "force")
	expectOutput(t, shell.Run(t, "channel", "delete", "echo", "--force"), 0, "", "")
	expectOutput(t, shell.Run(t, "channel", "show", "echo"), 1, "", "no channel")
}

func TestCommandsWithoutAServer(t *testing.T) {
	var shell harness.Shell
	expectOutput(t, shell.Run(t, "version"), 0, "sluice ", "")
	expectOutput(t, shell.Run(t, "version", "--json"), 0, `"platform"`, "")
}
