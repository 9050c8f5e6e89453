package sources_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/sources/directory"
)

func TestDirectoryWaitsForStalledWriter(t *testing.T) {
	t.Parallel()
	in, f := newInbox(t), newFixture(t)
	file := must(os.Create(filepath.Join(in.path, "stalled.txt")))
	must(file.WriteString("head"))
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	// stalled.txt is older than later.txt, so it has passed minAge by the time later.txt is archived.
	in.writeFile("later.txt", "later")
	in.waitForFiles("done/later.*.txt", 1)
	must(file.WriteString(" and tail"))
	requireNoError(t, file.Close())
	in.assertArchived("done/stalled.*.txt", ".result", "result of head and tail")
}

func TestDirectoryMovesUnreadableFileToFailed(t *testing.T) {
	t.Parallel()
	if os.Geteuid() == 0 {
		rerunUnprivileged(t) // File modes do not restrict root.
		return
	}
	in, f := newInbox(t), newFixture(t)
	requireNoError(t, os.WriteFile(filepath.Join(in.path, "locked.txt"), nil, 0))
	f.startSource(in.newSource(directory.Config{MinAge: shortMinAge}))
	in.assertArchived("failed/locked.*.txt", ".error", "may not read")
}

// rerunUnprivileged runs the current test in a child process, as the user nobody.
func rerunUnprivileged(t *testing.T) {
	const nobodyID = 65534
	// That user cannot traverse the directory of the test binary.
	command := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.v", "-test.run=^"+t.Name()+"$")
	command.Dir, command.Env = "/", []string{}
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobodyID, Gid: nobodyID}}
	if output, err := command.CombinedOutput(); err != nil || !strings.Contains(string(output), "--- PASS: "+t.Name()) {
		t.Fatalf("got the error %v, expected a passing test:\n%s", err, output)
	}
}
