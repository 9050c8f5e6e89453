package tests

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

func TestStoreCheckSalvagesDamagedFile(t *testing.T) {
	t.Parallel()
	node := startWithGuests(t, harness.Options{Args: []string{"--no-workers"}})
	id, err := node.Client.Emit(harness.NewContext(t), "echo", newMessage("kept"))
	harness.RequireNoError(t, err)
	shell := harness.Shell{Env: []string{"SLUICE_DATA=" + node.DataDirectory}}
	expectOutput(t, shell.Run(t, "store", "check"), 1, "", "already in use")
	node.Stop()
	expectOutput(t, shell.Run(t, "store", "check"), 0, "1 entries", "")

	path := filepath.Join(node.DataDirectory, "store", "sluice.db")
	data, err := os.ReadFile(path)
	harness.RequireNoError(t, err)
	harness.RequireNoError(t, os.WriteFile(path, bytes.ReplaceAll(data, []byte("channel/spin"), []byte("channel/spun")), 0o600))
	expectOutput(t, shell.Run(t, "serve", "--listen", "127.0.0.1:0"), 1, "", "sluice store check")
	backup := filepath.Join(t.TempDir(), "salvaged.backup")
	expectOutput(t, shell.Run(t, "backup", backup), 1, "", "sluice store check")
	expectOutput(t, shell.Run(t, "store", "check", "--salvage", backup), 1, `damaged: bucket "records"`, "sluice restore")

	restored := harness.New(t, harness.Options{})
	expectOutput(t, shell.Run(t, "restore", backup, "--data", restored.DataDirectory), 0, "1 entries", "")
	restored.Start()
	expectOutput(t, restored.Shell().Run(t, "status", id, "--wait"), 0, "kept", "")
}
