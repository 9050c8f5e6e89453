package tests

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

func TestFirstTokenIsReplacedOnHangup(t *testing.T) {
	t.Parallel()
	node := harness.New(t, harness.Options{Env: []string{"SLUICE_TOKEN="}})
	writeTokens := func(text string) {
		harness.RequireNoError(t, os.WriteFile(filepath.Join(node.DataDirectory, "token"), []byte(text), 0o600))
	}
	writeTokens("old\n")
	node.Start()
	for index, step := range []struct {
		file, logPattern             string
		oldExitStatus, newExitStatus int
	}{
		{"new\nold\n", "reloaded the first token", 0, 0},
		{"Bearer new\n", "the first token is unchanged", 0, 0},
		{"new\n", "(?s)unchanged.*reloaded the first token", 1, 0},
	} {
		t.Log("step", index)
		writeTokens(step.file)
		node.Signal(syscall.SIGHUP)
		node.Log.WaitForMatch(t, step.logPattern)
		for token, status := range map[string]int{"old": step.oldExitStatus, "new": step.newExitStatus} {
			expectOutput(t, harness.Shell{Env: []string{"SLUICE_TOKEN=" + token}}.Run(t, "whoami", "--server", node.URL), status, "", "")
		}
	}
	node.Stop()
}
