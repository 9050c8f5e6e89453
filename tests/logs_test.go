package tests

import (
	"bufio"
	"os/exec"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

const loggingScript = `export default function (c) { console.log("got", c.json().id); }`

func TestLogsFollowAndIndexWorkAcrossNodes(t *testing.T) {
	t.Parallel()
	redisURL, ctx := redistest.Start(t).URL(), harness.NewContext(t)
	manifest := "channels:\n  orders: {index: [/id], module: " + writeTempFile(t, "orders.js", []byte(loggingScript)) + "}\n"
	worker := harness.Start(t, harness.Options{Redis: redisURL, Args: []string{"--node", "worker", "--apply", writeTempFile(t, "sluice.yaml", []byte(manifest))}})
	front := harness.Start(t, harness.Options{Redis: redisURL, Args: []string{"--no-workers"}})

	follower := exec.CommandContext(ctx, harness.BuildBinary(t), "logs", "orders", "--follow", "--server", front.URL)
	follower.Env = []string{"SLUICE_TOKEN=" + harness.Token, "SLUICE_DATA=" + t.TempDir()}
	stdout, err := follower.StdoutPipe()
	harness.RequireNoError(t, err)
	harness.RequireNoError(t, follower.Start())
	t.Cleanup(func() {
		_ = follower.Process.Kill() // Its context may have ended it.
		_ = follower.Wait()
	})
	lines := bufio.NewScanner(stdout)
	for _, key := range []string{"A-1", "A-2", "A-3"} {
		id, err := front.Client.Emit(ctx, "orders", runtime.Message{Document: []byte(`{"id":"` + key + `"}`)})
		harness.RequireNoError(t, err)
		if expected := " worker orders " + id + " got " + key; !lines.Scan() || !strings.HasSuffix(lines.Text(), expected) {
			t.Fatalf("got the line %q, expected the suffix %q", lines.Text(), expected)
		}
		expectOutput(t, worker.Shell().Run(t, "message", "search", "--key", key, "--since", "1d", "--server", worker.URL), 0, id, "")
	}
}
