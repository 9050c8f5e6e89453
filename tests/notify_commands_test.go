package tests

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

func TestNotificationCommands(t *testing.T) {
	shell := startWithGuests(t, harness.Options{}).Shell()
	expectOutput(t, shell.Run(t, "notify", "signoff", "17"), 1, "", "signoff")
	shell.Stdin = `{"required": ["by"]}`
	expectOutput(t, shell.Run(t, "notification", "put", "signoff", "--schema", "-", "--ttl", "1h"), 0, `"required"`, "")
	expectOutput(t, shell.Run(t, "notification", "list"), 0, "signoff  true", "")
	expectOutput(t, shell.Run(t, "notify", "signoff", "17"), 1, "", "by")

	shell.Stdin = `{"by":"finance"}`
	first := strings.TrimSpace(shell.Run(t, "notify", "signoff", "17").Stdout)
	second := strings.TrimSpace(shell.Run(t, "notify", "signoff", "17").Stdout)
	expectOutput(t, shell.Run(t, "notification", "pending", "signoff", "17"), 0, second, "")
	expectOutput(t, shell.Run(t, "notification", "delete", "signoff"), 1, "", "force")
	expectOutput(t, shell.Run(t, "notification", "discard", "signoff", first), 0, "", "")
	expectOutput(t, shell.Run(t, "wait", "signoff", "17"), 0, shell.Stdin, "id: "+second)
	expectOutput(t, shell.Run(t, "notification", "taken", "signoff"), 0, second, "")
	expectOutput(t, shell.Run(t, "wait", "signoff", "17", "--timeout", "0s"), 3, "", "edges: timeout")

	expectOutput(t, shell.Run(t, "channel", "set", "echo", "receive.config=signoff", "receive.key=17"), 0, `"key": "17"`, "")
}
