package tests

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

func TestQueueCommands(t *testing.T) {
	node := startWithGuests(t, harness.Options{})
	shell := node.Shell()
	shell.Stdin = "bad\torder"
	for range 2 {
		expectOutput(t, shell.Run(t, "request", "fail"), 3, "", "fail_operation")
	}
	expectOutput(t, shell.Run(t, "queue", "list", "fail", "failure", "--limit", "1"), 0, `bad\torder`, "next cursor: ")
	expectOutput(t, shell.Run(t, "queue", "list", "fail", "failure", "--json"), 0, `"input"`, "")
	expectOutput(t, shell.Run(t, "channel", "pause", "fail"), 0, "", "")
	expectOutput(t, shell.Run(t, "queue", "redrive", waitForEntry(t, node, "fail", runtime.QueueFailure).ID), 0, "1", "")
	expectOutput(t, shell.Run(t, "queue", "redrive", "--all", "fail"), 0, "1", "")
	expectOutput(t, shell.Run(t, "queue", "count", "fail"), 0, "work       2", "")
	expectOutput(t, shell.Run(t, "request", "fail", "--timeout", "10ms"), 1, "", "no outcome yet")
	id := strings.TrimSpace(shell.Run(t, "request", "fail", "--async").Stdout)
	expectOutput(t, shell.Run(t, "channel", "resume", "fail"), 0, "", "")
	expectOutput(t, shell.Run(t, "status", "--wait", id), 3, "", "state: failed")

	expectOutput(t, shell.Run(t, "emit", "echo,nobody"), 1, "", "fallout: ")
	expectOutput(t, shell.Run(t, "queue", "purge", "fallout"), 0, "1", "")
	expectOutput(t, shell.Run(t, "queue", "purge", "echo"), 1, "", "a channel and a queue")
	if got := shell.Run(t, "emit", "echo,fail"); len(strings.Fields(got.Stdout)) != 2 {
		t.Errorf("two channels: %+v", got)
	}
}

func TestSchemaAndRouteSettings(t *testing.T) {
	node := startWithGuests(t, harness.Options{})
	shell := node.Shell()
	first := writeTempFile(t, "first.json", []byte(`{"required":["old"]}`))
	second := writeTempFile(t, "second.json", []byte("\ufeff"+`{"properties":{"note":{"const":null}}}`))
	expectOutput(t, shell.Run(t, "channel", "set", "echo", "--schema", first, "routes.success=fail"), 0, `"fail"`, "")
	expectOutput(t, shell.Run(t, "channel", "set", "echo", "--schema", second), 0, `"const": null`, "")
	expectOutput(t, shell.Run(t, "channel", "set", "echo", "timeout=40s"), 0, `"const": null`, "")
	shell.Stdin = `{"note":1}`
	expectOutput(t, shell.Run(t, "request", "echo", "--json"), 1, `"status": "failure"`, "note")
	shell.Stdin = `{"note":null}`
	id := strings.TrimSpace(shell.Run(t, "emit", "echo").Stdout)
	if routed := waitForEntry(t, node, "fail", runtime.QueueFailure); routed.Parent != id {
		t.Errorf("routed from %s: %+v", id, routed)
	}
}

func TestQueueUpgradePrintsEachRefusalOnItsOwnLine(t *testing.T) {
	t.Parallel()
	shell := harness.Start(t, harness.Options{}).Shell()
	deploy := func(body string) {
		file := writeTempFile(t, "flow.js", []byte("export default async (c) => {"+body+"};"))
		expectOutput(t, shell.Run(t, "deploy", file), 0, "deployed flow", "")
	}
	deploy(`await c.checkpoint(); throw new Error("a bug")`)
	var ids []string
	for range 2 {
		id := strings.TrimSpace(shell.Run(t, "emit", "flow").Stdout)
		expectOutput(t, shell.Run(t, "status", "--wait", id), 3, "", "a bug")
		ids = append(ids, id)
	}
	deploy(`return "early"`)
	expectOutput(t, shell.Run(t, "queue", "upgrade", "--all", "flow"), 1, "0", "checkpoint\nrefused: the message ")
	deploy(`await c.checkpoint(); return "fixed"`)
	expectOutput(t, shell.Run(t, "queue", "upgrade", ids[0]), 0, "1", "")
	expectOutput(t, shell.Run(t, "queue", "upgrade", "--all", "flow"), 0, "1", "")
	expectOutput(t, shell.Run(t, "queue", "redrive", ids[1]), 0, "1", "")
	expectOutput(t, shell.Run(t, "status", "--wait", ids[1]), 0, "fixed", "")
}
