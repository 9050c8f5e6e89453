package tests

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

const scriptPage = "<p id=output>no script ran</p><script>output.textContent = JSON.stringify({...sessionStorage})</script>"

// buildPageModule returns a guest that responds with scriptPage, and tries to replace the Content-Security-Policy.
func buildPageModule(t *testing.T) []byte {
	texts := []string{"return.header.Content-Type", "text/html", "return.header.Content-Security-Policy", "script-src 'unsafe-inline'", scriptPage}
	arguments, offset := make([]any, len(texts)), 0
	for i, text := range texts {
		arguments[i] = fmt.Sprintf("(i32.const %d) (i32.const %d)", offset, len(text))
		offset += len(text)
	}
	return guestbuild.AssembleWAT(t, fmt.Sprintf(`(module
		(import "sluice_v1" "document_write" (func $write (param i32 i32)))
		(import "sluice_v1" "register_set" (func $set (param i32 i32 i32 i32)))
		(memory (export "memory") 1)
		(func (export "process") (result i32) (call $set %s %s) (call $set %s %s) (call $write %s) (i32.const 0))
		(data (i32.const 0) %q))`, append(arguments, strings.Join(texts, ""))...))
}

func TestEndpointPageCannotReadConsoleToken(t *testing.T) {
	node := harness.Start(t, harness.Options{})
	node.Deploy("page", buildPageModule(t))
	_, err := node.Client.Endpoints().Put(t.Context(), "page", runtime.Endpoint{Channel: "page", Auth: runtime.AuthNone})
	harness.RequireNoError(t, err)
	runBrowserScript(t, node, "browser/endpoint.cjs")
}

func TestPublicAddressServesOnlyEndpointsAndWebhooks(t *testing.T) {
	manifest := writeTempFile(t, "sluice.yaml", fmt.Appendf(nil,
		"channels: {page: {module: %q}}\nendpoints: {page: {channel: page, auth: none}}", writeTempFile(t, "page.wasm", buildPageModule(t))))
	node := harness.Start(t, harness.Options{Args: []string{"--public-listen", "127.0.0.1:0", "--apply", manifest}})
	publicURL, shell := "http://"+node.Log.WaitForMatch(t, `publicAddress=(\S+)`)[1], node.Shell()
	hookURL := strings.TrimSpace(shell.Run(t, "hook", "create", "page", "--idempotency-pointer", "/id", "--idempotency-ttl", "72h").Stdout)
	expectOutput(t, shell.Run(t, "endpoint", "put", "private", "page", "--header", "X-A", "--cors", "*"), 0, node.URL+"/endpoints/default/private", "")
	for line, expected := range map[string]int{
		"GET /endpoints/default/page/a": 200, "GET /endpoints/default/private": 200, "POST " + strings.TrimPrefix(hookURL, node.URL): 202,
		"GET /v1/channels": 404, "GET /": 404, "GET /console/api.js": 404, "GET /metrics": 404, "GET /openapi.json": 404,
	} {
		method, path, _ := strings.Cut(line, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, publicURL+path, nil)
		harness.RequireNoError(t, err)
		request.Header.Set("Authorization", "Bearer "+harness.Token)
		request.Close = true
		response, err := http.DefaultClient.Do(request)
		harness.RequireNoError(t, err)
		body, err := io.ReadAll(response.Body)
		harness.RequireNoError(t, errors.Join(err, response.Body.Close()))
		if response.StatusCode != expected {
			t.Errorf("%s: got %d %s, expected %d", line, response.StatusCode, body, expected)
		}
	}
	expectOutput(t, shell.Run(t, "apply", "-f", manifest), 0, "endpoint/page unchanged", "")
	expectOutput(t, shell.Run(t, "endpoint", "show", "private"), 0, `"X-A"`, "")
	expectOutput(t, shell.Run(t, "endpoint", "delete", "private"), 0, "", "")
	if list := shell.Run(t, "endpoint", "list").Stdout; !strings.Contains(list, "/endpoints/default/page") || strings.Contains(list, "private") {
		t.Errorf("got the list %s, expected only the endpoint page", list)
	}
	node.Stop()
}
