package tests

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

func TestMessageCommands(t *testing.T) {
	shell := startWithGuests(t, harness.Options{}).Shell()
	expectOutput(t, shell.Run(t, "channel", "set", "fail", `index=["/id"]`), 0, "", "")
	shell.Stdin = `{"id": "A-1042"}`
	id := strings.TrimSpace(shell.Run(t, "emit", "fail", "-r", "order.coupon=x").Stdout)
	expectOutput(t, shell.Run(t, "status", "--wait", id), 3, "", "state: failed")
	expectOutput(t, shell.Run(t, "message", "search", "--key", "A-1042", "--since", "1h"), 0, id, "")
	expectOutput(t, shell.Run(t, "message", "flow", id), 0, "failed", "")
	expectOutput(t, shell.Run(t, "message", "errors"), 0, `{"id": "*"}`, "")

	shell.Stdin = `{"id": "A-7"}`
	expectOutput(t, shell.Run(t, "message", "edit", id, "-", "-r", "order.currency=EUR", "--remove-register", "order.coupon"), 0, "", "")
	expectOutput(t, shell.Run(t, "status", "--wait", id), 3, "", "document, registers")
	expectOutput(t, shell.Run(t, "status", "--input", id), 0, "A-7", "order.currency=EUR")

	expectOutput(t, shell.Run(t, "message", "purge", "--channel", "fail"), 1, "", "set all")
	expectOutput(t, shell.Run(t, "message", "purge", "--all", "--key", ""), 1, "", "empty")
	expectOutput(t, shell.Run(t, "message", "redrive", "--key", "A-7", "--dry-run"), 0, "1", "")
	expectOutput(t, shell.Run(t, "message", "cancel", "--key", "A-7", "--state", "failed"), 0, "1", "")
	expectOutput(t, shell.Run(t, "message", "delete", id), 0, "", "")
	expectOutput(t, shell.Run(t, "message", "purge", "--queue", "cancelled", "--all"), 0, "0", "")
}
