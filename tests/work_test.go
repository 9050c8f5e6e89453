package tests

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// workerProcess is a sluice work process for the channel "robot". $DIR names its script's own directory.
type workerProcess struct {
	*harness.Process
	dir string
}

// blockUntilReleasedScript appends a line to $DIR/runs, and blocks until $DIR/release exists or the worker has exited.
const blockUntilReleasedScript = `echo run >> "$DIR/runs"; until [ -e "$DIR/release" ]; do kill -0 $PPID || exit; sleep 0.02; done; echo done`

func startWorker(t *testing.T, node *harness.Node, lease, script string, flags ...string) workerProcess {
	t.Helper()
	shell, dir := node.Shell(), t.TempDir()
	expectOutput(t, shell.Run(t, "channel", "set", "robot", "--replace", "processor=external", "retry.backoff=1ms", "lease="+lease), 0, "", "")
	shell.Env = append(shell.Env, "DIR="+dir, "TMPDIR="+dir)
	return workerProcess{shell.Start(t, append(append([]string{"work", "robot"}, flags...), "--", "sh", "-c", script)...), dir}
}

func (r workerProcess) waitForRunCount(t *testing.T, count int) {
	t.Helper()
	for ctx := harness.NewContext(t); ; time.Sleep(5 * time.Millisecond) {
		harness.RequireNoError(t, ctx.Err())
		if runs, _ := os.ReadFile(filepath.Join(r.dir, "runs")); strings.Count(string(runs), "\n") == count {
			return
		}
	}
}

func (r workerProcess) release(t *testing.T) {
	t.Helper()
	harness.RequireNoError(t, os.WriteFile(filepath.Join(r.dir, "release"), nil, 0o600))
}

func emitJob(t *testing.T, node *harness.Node) string {
	t.Helper()
	id, err := node.Client.Emit(harness.NewContext(t), "robot", newMessage("job"))
	harness.RequireNoError(t, err)
	return id
}

func TestWorkRunsACommand(t *testing.T) {
	node := harness.Start(t, harness.Options{})
	startWorker(t, node, "1m", `read -r job; case $job in
		retry) [ "$SLUICE_REGISTER_SYS_ATTEMPT" = 2 ] || exit 75; echo second;;
		fail) seq 9999 >&2; echo jammed >&2; exit 2;;
		flood) yes;;
		silent) ;;
		registers) cat "$SLUICE_REGISTERS";;
		forge) echo edgename=timeout > "$SLUICE_RETURN";;
		*) printf '%s token=%s.' "$SLUICE_REGISTER_ARM_SIDE" "$SLUICE_TOKEN"; printf 'edgename=moved\r\nreturn.x=a=b\n' > "$SLUICE_RETURN";;
		esac`, "--max-output", "1KiB")
	shell := node.Shell()
	request := func(job string) harness.Output {
		shell.Stdin = job + "\n"
		return shell.Run(t, "request", "robot", "-r", "arm.side=$(left)")
	}
	expectOutput(t, request("move"), 0, "$(left) token=.", "edges: success, moved\nregister: called.edgename=moved\nregister: called.x=a=b\n")
	expectOutput(t, request("registers"), 0, `{"arm.side":"$(left)","sys.attempt":"1",`, "")
	expectOutput(t, request("retry"), 0, "second", "")
	expectOutput(t, request("fail"), 3, "", `9999\njammed`)
	expectOutput(t, request("flood"), 3, "", "--max-output")
	expectOutput(t, request("forge"), 3, "", "only the host")
	if got := request("silent"); got.ExitCode != 0 || got.Stdout != "" {
		t.Errorf("no output: %+v", got)
	}
	expectOutput(t, shell.Run(t, "work", "robot", "--", "no-such-command"), 1, "", "no-such-command")
	expectOutput(t, shell.Run(t, "work", "robot", "cat"), 1, "", "then --")
	expectOutput(t, shell.Run(t, "work", "nobody", "--", "cat"), 1, "", "no channel")
}

func TestCrashedWorkerJobFailsWithoutRedelivery(t *testing.T) {
	front, back := startPair(t, redistest.Start(t))
	worker := startWorker(t, front, "1s", blockUntilReleasedScript)
	id := emitJob(t, front)
	worker.waitForRunCount(t, 1)
	worker.Kill()
	secondWorker := startWorker(t, back, "1s", "cat")
	expectOutput(t, back.Shell().Run(t, "status", "--wait", id), 3, "", "lease")
	if item := waitForEntry(t, back, "robot", runtime.QueueFailure); item.ID != id || string(item.Input.Document) != "job" {
		t.Errorf("in failure: %+v", item)
	}
	expectOutput(t, back.Shell().Run(t, "request", "robot"), 0, "", "")
	if strings.Contains(secondWorker.Log.String(), id) {
		t.Error("the job ran again")
	}
}

func TestWorkKillsTheCommandWhenTheLeaseIsLost(t *testing.T) {
	node := harness.Start(t, harness.Options{})
	worker := startWorker(t, node, "2s", blockUntilReleasedScript)
	id := emitJob(t, node)
	worker.waitForRunCount(t, 1)
	expectOutput(t, node.Shell().Run(t, "cancel", id), 0, "", "")
	worker.Log.WaitForMatch(t, "lease lost") // logged once the command has ended
}

func TestWorkFinishesItsJobsOnSIGTERM(t *testing.T) {
	node := harness.Start(t, harness.Options{})
	worker := startWorker(t, node, "2s", blockUntilReleasedScript, "--concurrency", "2")
	ids := []string{emitJob(t, node), emitJob(t, node)}
	worker.waitForRunCount(t, 2)
	unclaimedID := emitJob(t, node)
	worker.Signal(syscall.SIGTERM)
	worker.Log.WaitForMatch(t, "draining")
	// The jobs outlast their first lease only if heartbeats continue during the drain.
	expectOutput(t, node.Shell().Run(t, "status", ids[0], "--timeout", "2200ms"), 1, "", "no outcome")
	worker.release(t)
	if status := worker.Wait(); status != 0 {
		t.Errorf("got the exit status %d, expected 0", status)
	}
	for _, id := range ids {
		expectOutput(t, node.Shell().Run(t, "status", id), 0, "done", "state: succeeded")
	}
	expectOutput(t, node.Shell().Run(t, "status", unclaimedID), 0, "", "state: queued")
}

func TestWorkDeliversResultAfterServerRestart(t *testing.T) {
	node := harness.Start(t, harness.Options{})
	worker := startWorker(t, node, "1m", blockUntilReleasedScript, "--concurrency", "2")
	id := emitJob(t, node)
	worker.waitForRunCount(t, 1)
	node.Kill()
	worker.release(t)
	worker.Log.WaitForMatch(t, "waiting for the server")
	node.Args = []string{"--listen", strings.TrimPrefix(node.URL, "http://")}
	node.Start()
	expectOutput(t, node.Shell().Run(t, "status", "--wait", id), 0, "done", "attempts: 1")
}
