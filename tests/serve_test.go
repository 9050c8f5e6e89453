package tests

import (
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// startSpinningCall calls the guest that never returns, and waits until it runs.
func startSpinningCall(t *testing.T, node *harness.Node, timeout time.Duration) <-chan runtime.Result {
	t.Helper()
	ctx, done := harness.NewContext(t), make(chan runtime.Result, 1)
	go func() {
		result, err := node.Client.Call(ctx, "spin", newMessage(""), runtime.CallOptions{Timeout: timeout})
		if err != nil {
			result.ErrorDetail = err.Error()
		}
		done <- result
	}()
	node.Log.WaitForMatch(t, "spinning")
	return done
}

func TestHealthRespondsWhileGuestUsesOnlyCore(t *testing.T) {
	node := startWithGuests(t, harness.Options{Env: []string{"GOMAXPROCS=1"}})
	done := startSpinningCall(t, node, 0)
	for _, path := range []string{"/healthz", "/readyz", "/healthz", "/readyz"} {
		if status, body := getUnauthenticated(t, node, path); status != http.StatusOK {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
	select {
	case result := <-done:
		t.Errorf("the guest ended before the checks did: %+v", result)
	default:
	}
}

func TestSIGTERMDrains(t *testing.T) {
	for name, c := range map[string]struct {
		grace   string
		timeout time.Duration
		edge    string
	}{
		"call finishes within the grace period":    {"1m", time.Second, abi.EdgeTimeout},
		"call is cancelled after the grace period": {"100ms", 0, abi.EdgeCancelled},
	} {
		t.Run(name, func(t *testing.T) {
			node := startWithGuests(t, harness.Options{Args: []string{"--grace", c.grace}})
			done := startSpinningCall(t, node, c.timeout)
			node.Signal(syscall.SIGTERM)
			if result := <-done; !result.Took(c.edge) {
				t.Errorf("got %+v, expected the edge %s", result, c.edge)
			}
			if status := node.Wait(); status != 0 {
				t.Errorf("got the exit status %d, expected 0", status)
			}
		})
	}
}

func TestRedisOutageFailsReadyzButNotCalls(t *testing.T) {
	redis := redistest.Start(t)
	node, ctx := startWithGuests(t, harness.Options{Redis: redis.URL()}), harness.NewContext(t)
	redis.Kill()
	if status, body := getUnauthenticated(t, node, "/readyz"); status != http.StatusServiceUnavailable || strings.Contains(body, redis.Addr()) {
		t.Errorf("/readyz: %d %s", status, body)
	}
	if result, err := node.Client.Call(ctx, "echo", newMessage("still")); err != nil || string(result.Document) != "still" {
		t.Errorf("call: %+v, %v", result, err)
	}
	node.Stop()
}

func TestSlowHeadersTimeOut(t *testing.T) {
	node := harness.Start(t, harness.Options{Args: []string{"--client-timeout", "100ms"}})
	conn, err := net.Dial("tcp", strings.TrimPrefix(node.URL, "http://"))
	harness.RequireNoError(t, err)
	defer conn.Close()
	harness.RequireNoError(t, conn.SetDeadline(time.Now().Add(harness.Timeout)))
	_, _ = io.WriteString(conn, "GET /healthz HTTP/1.1\r\nHost:") // the server may have closed the connection already
	if _, err := io.ReadAll(conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Error("the server kept the connection open")
	}
}

func TestCommandsDiscoverServerAndTokenFromAnyDirectory(t *testing.T) {
	home := t.TempDir()
	env := []string{"HOME=" + home, "USERPROFILE=" + home, "SLUICE_DATA=", "SLUICE_TOKEN="}
	node, shell := harness.Start(t, harness.Options{Env: env}), harness.Shell{Env: env}
	path := filepath.Join(home, ".sluice", "token")
	info, err := os.Stat(path)
	harness.RequireNoError(t, err)
	token, err := os.ReadFile(path)
	harness.RequireNoError(t, err)
	if info.Mode().Perm() != 0o600 || strings.Contains(node.Log.String(), strings.TrimSpace(string(token))) {
		t.Errorf("the token has the mode %s, or is in the log", info.Mode())
	}
	expectOutput(t, shell.Run(t, "deploy", "echo", writeTempFile(t, "echo.wasm", buildEchoModule(t))), 0, "deployed echo", "")

	// The token outlives a restart, also after Notepad has saved it.
	node.Stop()
	harness.RequireNoError(t, os.WriteFile(path, []byte("\ufeff"+strings.TrimSpace(string(token))+"\r\n"), 0o600))
	node.Start()
	shell.Env = append(shell.Env, "SLUICE_TOKEN="+string(token))
	expectOutput(t, shell.Run(t, "channel", "list"), 0, "echo", "")
}

func TestServeFlagsOverrideEnvironment(t *testing.T) {
	node := startWithGuests(t, harness.Options{
		Env:  []string{"SLUICE_MAX_DOCUMENT=1KiB", "SLUICE_MAX_REGISTERS=1B"},
		Args: []string{"--max-registers", "2KiB"},
	})
	shell := node.Shell()
	expectOutput(t, shell.Run(t, "call", "echo", "-r", "note="+strings.Repeat("x", 3000)), 1, "", "2KiB")
	shell.Stdin = strings.Repeat("x", 4<<20)
	expectOutput(t, shell.Run(t, "call", "echo"), 1, "", "document limit of 1KiB")
}

func TestServeReportsStartupErrors(t *testing.T) {
	node := harness.Start(t, harness.Options{})
	emptyToken := filepath.Dir(writeTempFile(t, "token", []byte("\n")))
	for variable, expected := range map[string]string{
		"SLUICE_MEMORY=lots":        "SLUICE_MEMORY",
		"SLUICE_LEASE=1ms":          "at least",
		"SLUICE_TOKEN=two words":    "SLUICE_TOKEN must hold",
		"SLUICE_DATA=" + emptyToken: "must hold the token",
		"SLUICE_LISTEN=" + strings.TrimPrefix(node.URL, "http://"): "--listen",
	} {
		shell := harness.Shell{Env: []string{"SLUICE_LISTEN=127.0.0.1:0", variable}}
		expectOutput(t, shell.Run(t, "serve"), 1, "", expected)
	}
}
