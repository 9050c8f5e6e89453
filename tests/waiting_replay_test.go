package tests

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// waitUntilParked returns once the message waits on the key and holds no lease.
func waitUntilParked(t *testing.T, node *harness.Node, id, key string) {
	t.Helper()
	for ctx := harness.NewContext(t); ; time.Sleep(5 * time.Millisecond) {
		status, err := node.Client.Status(ctx, id)
		harness.RequireNoError(t, err)
		if status.State.Final() {
			t.Fatalf("the message has ended: %+v", status)
		}
		if status.State == runtime.Waiting && status.WaitingFor.Key == key {
			return
		}
	}
}

func TestParkedMessageSurvivesKillsAndDeployments(t *testing.T) {
	t.Parallel()
	worker, front := startNotifyPair(t, "--no-workers")
	ctx, script := harness.NewContext(t), guestbuild.BuildGo(t, harness.ResolvePath(t, "runtime/testdata/script"))
	worker.Deploy("order", script)
	worker.Deploy("called", script)
	worker.Deploy("forwarded", buildEchoModule(t))
	// The called channel sends a notification on each run, and "forward" emits the output so far.
	id, err := front.Client.Emit(ctx, "order", newMessage(
		"random\nnow\nmap\nget sys.node\ncall called notify go ran 1;random\nforward forwarded\nwait go one 1h\nwait go two 1h"))
	harness.RequireNoError(t, err)
	forwarded, err := front.Client.Await(ctx, waitForEntry(t, front, "forwarded", runtime.QueueSuccess).ID)
	harness.RequireNoError(t, err)

	for _, step := range []struct{ key, data, entry string }{{"one", "1", "fail"}, {"two", "2", "spin"}} {
		waitUntilParked(t, front, id, step.key)
		worker.Kill()
		_, err := front.Client.Deploy(ctx, "order", buildEchoModule(t), step.entry)
		harness.RequireNoError(t, err)
		sendNotification(t, front, step.key, step.data)
		worker = harness.Start(t, worker.Options)
	}

	status, err := front.Client.Await(ctx, id)
	harness.RequireNoError(t, err)
	before := string(forwarded.Document)
	if strings.Count(before, "\n") != 4 || string(status.Document) != before+"\ngot 1\ngot 2" || status.Attempts != 1 {
		t.Errorf("before the waits: %q; the outcome: %q, %+v", before, status.Document, status)
	}
	if runs, err := front.Client.Notifications().Pending(ctx, "go"); err != nil || len(runs.Items) != 1 {
		t.Errorf("the called channel's runs: %+v, %v", runs, err)
	}
	counts, err := front.Client.Outcomes().Count(ctx, "forwarded")
	var emitted int64
	for _, count := range counts {
		emitted += count
	}
	if err != nil || emitted != 1 {
		t.Errorf("emitted: %v, %v", counts, err)
	}
}
