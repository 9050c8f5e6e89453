// Package tests drives the sluice binary as its users do.
package tests

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func buildEchoModule(t *testing.T) []byte {
	t.Helper()
	source, err := os.ReadFile("testdata/echo.wat")
	harness.RequireNoError(t, err)
	return guestbuild.AssembleWAT(t, string(source))
}

// startWithGuests starts a node with the channels echo, fail and spin.
func startWithGuests(t *testing.T, options harness.Options) *harness.Node {
	t.Helper()
	node, module := harness.Start(t, options), buildEchoModule(t)
	for name, entry := range map[string]string{"echo": "", "fail": "fail", "spin": "spin"} {
		_, err := node.Client.Deploy(harness.NewContext(t), name, module, entry)
		harness.RequireNoError(t, err)
	}
	return node
}

func newMessage(document string) runtime.Message { return runtime.Message{Document: []byte(document)} }

func writeTempFile(t *testing.T, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	harness.RequireNoError(t, os.WriteFile(path, content, 0o600))
	return path
}

// getUnauthenticated sends a GET to path without a token.
func getUnauthenticated(t *testing.T, node *harness.Node, path string) (status int, body string) {
	t.Helper()
	request, err := http.NewRequestWithContext(harness.NewContext(t), http.MethodGet, node.URL+path, nil)
	harness.RequireNoError(t, err)
	response, err := http.DefaultClient.Do(request)
	harness.RequireNoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	harness.RequireNoError(t, err)
	return response.StatusCode, string(data)
}

// expectOutput checks a command's exit status, and that its output contains stdout and stderr.
func expectOutput(t *testing.T, got harness.Output, status int, stdout, stderr string) {
	t.Helper()
	if got.ExitCode != status || !strings.Contains(got.Stdout, stdout) || !strings.Contains(got.Stderr, stderr) {
		t.Errorf("got %+v\nexpected status %d, %q on stdout and %q on stderr", got, status, stdout, stderr)
	}
}

// listQueue returns the items of every page of queue.
func listQueue(t *testing.T, node *harness.Node, channel string, queue runtime.Queue) (items []runtime.Item) {
	t.Helper()
	for options := (runtime.PageOptions{Limit: 1000}); ; {
		page, err := node.Client.Outcomes().List(harness.NewContext(t), channel, queue, options)
		harness.RequireNoError(t, err)
		items = append(items, page.Items...)
		options.Cursor = page.Next
		if page.Next == "" {
			return items
		}
	}
}
