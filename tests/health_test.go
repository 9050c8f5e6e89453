package tests

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/testprograms"
	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

func TestServeRejectsRedisWithoutPersistence(t *testing.T) {
	shell := harness.Shell{Env: []string{"SLUICE_DATA=" + t.TempDir(), "SLUICE_REDIS=redis://" + redistest.Start(t).Addr()}}
	expectOutput(t, shell.Run(t, "serve", "--listen", "127.0.0.1:0"), 1, "", "set appendonly yes and appendfsync always")
}

func waitForMetric(t *testing.T, node *harness.Node, line string) {
	t.Helper()
	for deadline := time.Now().Add(harness.Timeout); ; time.Sleep(50 * time.Millisecond) {
		metrics, err := node.Client.Metrics(harness.NewContext(t))
		harness.RequireNoError(t, err)
		if strings.Contains(string(metrics), "\n"+line+"\n") {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("expected the metric %q, got:\n%s", line, metrics)
		}
	}
}

func TestHealthAndMetricsReportRejectedWrites(t *testing.T) {
	redis := redistest.StartWithOptions(t, redistest.Options{Durable: true})
	node := harness.Start(t, harness.Options{Redis: redis.URL()})
	for _, c := range []struct{ setting, faulty, normal, reason string }{
		{"maxmemory", "1", "0", "maxmemory"},
		{"min-replicas-to-write", "1", "0", "NOREPLICAS"},
		{"appendfsync", "no", "always", "appendfsync is no"},
	} {
		harness.RequireNoError(t, redis.AdminClient().ConfigSet(t.Context(), c.setting, c.faulty).Err())
		waitForMetric(t, node, "sluice_store_writable 0")
		expectOutput(t, node.Shell().Run(t, "health"), 1, "degraded: ", c.reason)
		node.Log.WaitForMatch(t, c.reason)
		if _, err := node.Client.Health(harness.NewContext(t)); runtime.CodeOf(err) != runtime.ErrUnavailable {
			t.Errorf("Client.Health: got %v, expected ErrUnavailable", err)
		}
		status, body := getUnauthenticated(t, node, "/readyz")
		if status != http.StatusOK || !strings.Contains(body, `"degraded"`) || !strings.Contains(body, `"writeRefusal":"ask with the first token`) {
			t.Errorf("/readyz without a token: got %d %s, expected 200, degraded, and no cause", status, body)
		}
		harness.RequireNoError(t, redis.AdminClient().ConfigSet(t.Context(), c.setting, c.normal).Err())
		waitForMetric(t, node, "sluice_store_writable 1")
		expectOutput(t, node.Shell().Run(t, "health"), 0, "ready: ", "")
	}
}

func TestDataLossWhileNodeIsStoppedIsReported(t *testing.T) {
	redis := redistest.Start(t)
	node, ctx := harness.Start(t, harness.Options{Redis: redis.URL()}), harness.NewContext(t)
	_, err := node.Client.Channels().Put(ctx, "jobs", runtime.Settings{Processor: "external"})
	harness.RequireNoError(t, err)
	harness.RequireNoError(t, redis.AdminClient().Save(ctx).Err())
	_, err = node.Client.Emit(ctx, "jobs", newMessage("lost"))
	harness.RequireNoError(t, err)
	waitForMetric(t, node, "sluice_store_data_lost 0")
	node.Stop()
	redis.Restart()
	node.Start()
	waitForMetric(t, node, "sluice_store_data_lost 1")
	node.Log.WaitForMatch(t, "lost acknowledged commits")
	expectOutput(t, node.Shell().Run(t, "health"), 0, "lost acknowledged commits", "")
}

func TestHealthzRespondsWhileTheManifestIsApplied(t *testing.T) {
	t.Parallel()
	testprograms.Require(t, "mkfifo")
	// Reading the module from a named pipe blocks the apply until the test writes to it.
	modulePath := filepath.Join(t.TempDir(), "orders.wasm")
	harness.RequireNoError(t, exec.CommandContext(t.Context(), "mkfifo", modulePath).Run())
	manifestPath := writeTempFile(t, "sluice.yaml", []byte("channels:\n  orders: {module: "+modulePath+"}\n"))
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.RequireNoError(t, err)
	address := listener.Addr().String()
	harness.RequireNoError(t, listener.Close())
	process := harness.Shell{}.Start(t, "serve", "--listen", address, "--data", t.TempDir(), "--apply", manifestPath)

	httpClient := &http.Client{Timeout: harness.Timeout}
	getStatusCode := func(path string) int {
		response, err := httpClient.Get("http://" + address + path)
		if err != nil {
			return 0
		}
		defer response.Body.Close()
		return response.StatusCode
	}
	testwait.Until(t, "/healthz responds with 200", func() bool { return getStatusCode("/healthz") == http.StatusOK })
	if got := getStatusCode("/readyz"); got != http.StatusServiceUnavailable {
		t.Fatalf("/readyz during the apply: got %d, expected 503", got)
	}
	harness.RequireNoError(t, os.WriteFile(modulePath, guestbuild.AssembleWAT(t, `(module (import "sluice_v1" "document_write" (func (param i32 i32)))
		(memory (export "memory") 1) (func (export "process") (result i32) i32.const 0))`), 0o600))
	process.Log.WaitForMatch(t, "msg=listening")
	if got := getStatusCode("/readyz"); got != http.StatusOK {
		t.Fatalf("/readyz after the apply: got %d, expected 200", got)
	}
}
