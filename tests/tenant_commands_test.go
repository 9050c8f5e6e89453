package tests

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

func TestLogsUsageBackupAndTenantCommands(t *testing.T) {
	t.Parallel()
	node := harness.Start(t, harness.Options{})
	run := func(args ...string) harness.Output { return node.Shell().Run(t, append(args, "--server", node.URL)...) }
	expectOutput(t, run("tenant", "set", "acme"), 0, "acme", "")
	acme, ctx := node.Client.Tenant("acme"), harness.NewContext(t)
	_, err := acme.Deploy(ctx, "broken", guestbuild.AssembleWAT(t, `(module (import "sluice_v1" "document_write" (func (param i32 i32)))
		(memory (export "memory") 1) (func (export "process") (result i32) unreachable))`), "")
	harness.RequireNoError(t, err)
	id, err := acme.Emit(ctx, "broken", newMessage("order"))
	harness.RequireNoError(t, err)
	_, err = acme.Logs(ctx, runtime.LogOptions{Wait: time.Minute})
	harness.RequireNoError(t, err)
	expectOutput(t, run("logs", "broken", "--tenant", "acme"), 0, " broken "+id+" ", "")
	expectOutput(t, run("usage", "--tenant", "acme", "--since", "2020-01-01", "--json"), 0, `"broken"`, "")
	expectOutput(t, run("usage", "--tenant", "acme"), 0, "broken   1     1", "")
	node.Log.WaitForMatch(t, `msg="a message failed" tenant=acme channel=broken id=`+id)

	file, restored := filepath.Join(t.TempDir(), "sluice.backup"), harness.New(t, harness.Options{})
	expectOutput(t, run("backup", file), 0, "1 entries", "")
	expectOutput(t, harness.Shell{}.Run(t, "restore", file, "--data", restored.DataDirectory), 0, "1 entries", "")

	expectOutput(t, run("tenant", "suspend", "acme"), 0, "suspended", "")
	expectOutput(t, run("emit", "broken", "--tenant", "acme"), 1, "", "is suspended")
	expectOutput(t, run("tenant", "resume", "acme"), 0, "acme", "")
	expectOutput(t, run("tenant", "delete", "acme"), 1, "", "with force")
	expectOutput(t, run("tenant", "delete", "acme", "--force"), 0, "", "")
	expectOutput(t, run("tenant", "show", "acme"), 1, "", "no tenant")
}
