package tests

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

func parseCreatedID(t *testing.T, created harness.Output) string {
	t.Helper()
	id, found := strings.CutPrefix(strings.TrimSpace(created.Stderr), "id: ")
	if !found {
		t.Fatalf("got %+v, expected an id on stderr", created)
	}
	return id
}

func TestOperatingCommands(t *testing.T) {
	t.Parallel()
	node := startWithGuests(t, harness.Options{})
	sh := node.Shell()
	t.Run("versions", func(t *testing.T) {
		const customSection = "\x00\x02\x01x"
		first, err := node.Client.Channels().Get(harness.NewContext(t), "echo")
		harness.RequireNoError(t, err)
		second := node.Deploy("echo", append(buildEchoModule(t), customSection...))
		expectOutput(t, sh.Run(t, "channel", "versions", "echo"), 0, "CURRENT\n"+second.Version[:12], "")
		expectOutput(t, sh.Run(t, "channel", "rollback", "echo"), 0, first.Version[:12], "")
		expectOutput(t, sh.Run(t, "channel", "rollback", "echo", second.Version[:6]), 0, second.Version[:12], "")
	})
	t.Run("schedules", func(t *testing.T) {
		expectOutput(t, sh.Run(t, "schedule", "put", "new-year", "@yearly", "echo", "--time-zone", "Asia/Tokyo", "-r", "run.kind=x"), 0, "-12-31T15:00:00Z", "")
		expectOutput(t, sh.Run(t, "schedule", "show", "new-year"), 0, `"run.kind": "x"`, "")
		expectOutput(t, sh.Run(t, "schedule", "delete", "new-year"), 0, "", "")
		expectOutput(t, sh.Run(t, "schedule", "list", "--json"), 0, `"items": []`, "")
	})
	t.Run("hooks", func(t *testing.T) {
		expectOutput(t, sh.Run(t, "channel", "pause", "spin"), 0, "", "")
		created := sh.Run(t, "hook", "create", "spin", "--header", "X-Signature")
		request, err := http.NewRequestWithContext(harness.NewContext(t), http.MethodPost, strings.TrimSpace(created.Stdout), strings.NewReader("pushed"))
		harness.RequireNoError(t, err)
		request.Header.Set("X-Signature", "abc")
		response, err := http.DefaultClient.Do(request)
		harness.RequireNoError(t, err)
		defer response.Body.Close()
		var accepted struct{ ID string }
		harness.RequireNoError(t, json.NewDecoder(response.Body).Decode(&accepted))
		expectOutput(t, sh.Run(t, "status", accepted.ID, "--input"), 0, "pushed", "http.x-signature=abc")
		expectOutput(t, sh.Run(t, "hook", "list"), 0, parseCreatedID(t, created), "")
		expectOutput(t, sh.Run(t, "hook", "revoke", parseCreatedID(t, created)), 0, "", "")
		expectOutput(t, sh.Run(t, "hook", "list", "--json"), 0, `"items": []`, "")
	})
	t.Run("tenants", func(t *testing.T) {
		created := sh.Run(t, "token", "create", "read", "--tenant", "acme")
		reader := harness.Shell{Env: append(node.Shell().Env, "SLUICE_TOKEN="+strings.TrimSpace(created.Stdout))}
		expectOutput(t, reader.Run(t, "whoami"), 0, "acme    read", "")
		expectOutput(t, sh.Run(t, "tenant", "set", "acme", "--hosts", "api.example.com"), 0, "api.example.com", "")
		expectOutput(t, sh.Run(t, "tenant", "set", "acme", "--memory", "2GiB"), 0, "api.example.com", "")
		expectOutput(t, sh.Run(t, "tenant", "set", "acme", "--hosts="), 0, "2GiB", "")
		expectOutput(t, sh.Run(t, "tenant", "list"), 0, "1GiB          -", "")
		expectOutput(t, sh.Run(t, "token", "list", "--tenant", "acme"), 0, parseCreatedID(t, created), "")
		expectOutput(t, sh.Run(t, "token", "revoke", parseCreatedID(t, created), "--tenant", "acme"), 0, "", "")
		expectOutput(t, reader.Run(t, "whoami"), 1, "", "token")
	})
	t.Run("observing", func(t *testing.T) {
		expectOutput(t, sh.Run(t, "call", "fail", "--logs"), 3, "", "fail_operation")
		if got := sh.Run(t, "stats"); !strings.Contains(strings.Join(strings.Fields(got.Stdout), " "), "fail 0 0 0 0 0 - 1 1 ") {
			t.Errorf("got %+v", got)
		}
		expectOutput(t, sh.Run(t, "health"), 0, "ready: ", "")
		expectOutput(t, sh.Run(t, "metrics"), 0, `channel="fail"`, "")
		expectOutput(t, sh.Run(t, "openapi"), 0, "/v1/whoami", "")
	})
	t.Run("completion", func(t *testing.T) {
		expectOutput(t, sh.Run(t, "__complete", "call", ""), 0, "echo\nfail\nspin\n:4", "")
		expectOutput(t, sh.Run(t, "__complete", "emit", "echo,s"), 0, "echo,spin\n:4", "")
		expectOutput(t, sh.Run(t, "__complete", "queue", "list", "echo", "su"), 0, "success\n:4", "")
		expectOutput(t, sh.Run(t, "completion", "bash"), 0, "__start_sluice", "")
	})
}
