package server_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/internal/openapi"
)

// buildRequest creates the resources that testCase needs, and returns its request line and body.
func (f *populatedFixture) buildRequest(testCase routeCase) (line, body string) {
	method, path, _ := strings.Cut(testCase.route, " ")
	return method + " " + os.Expand(cmp.Or(testCase.target, path), f.createResource), os.Expand(testCase.body, f.createResource)
}

func addQuery(line, parameter string) string {
	if strings.Contains(line, "?") {
		return line + "&" + parameter
	}
	return line + "?" + parameter
}

func takesJSON(operation openapi.Operation) bool {
	return operation.RequestBody != nil && operation.RequestBody.Content[api.TypeJSON].Schema != nil
}

// routeCases covers every route, which TestEveryRouteIsTestedAndDocumented checks.
func TestNoRouteIgnoresInput(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	contract := newContract(f.fixture)
	for _, testCase := range routeCases {
		if testCase.route == "POST /hooks/{secret}" {
			continue // TestWebhookKeepsQueryAndUnquotesKey
		}
		operation, _ := contract.findOperation(testCase.route)
		line, body := f.buildRequest(testCase)
		expectRejection := func(input string, got testResponse, detail string) {
			t.Helper()
			if got.status != http.StatusBadRequest || !strings.Contains(got.body, detail) {
				t.Errorf("%s with %s: got %d %.200s, expected 400 with %q", testCase.route, input, got.status, got.body, detail)
			}
		}
		expectRejection("an unknown query parameter", f.send(addQuery(line, "bogus=1"), body), "bogus")
		switch {
		case operation.RequestBody == nil:
			expectRejection("a body", f.send(line, `{"error": "timeout"}`), "takes no body")
			expectRejection("a chunked body", f.sendStream(line, io.MultiReader(strings.NewReader("force=true"))), "takes no body")
			expectRejection("a large body", f.send(line, strings.Repeat(" ", 2000)+"x"), "takes no body")
			body = "{}"
		case takesJSON(operation):
			expectRejection("an unknown field", f.send(line, `{"bogus": 1}`), "bogus")
			var fields map[string]json.RawMessage
			requireNoError(t, json.Unmarshal([]byte(body), &fields))
			for name, value := range fields {
				expectRejection("a repeated field", f.send(line, `{"`+name+`":`+string(value)+","+body[1:]), "twice")
			}
			body = "\ufeff" + body
		}
		for _, header := range []string{api.HeaderRegister, api.HeaderIfMatch, api.HeaderIfNoneMatch} {
			isDeclared := slices.ContainsFunc(operation.Parameters, func(p openapi.Parameter) bool { return p.Name == header })
			if !isDeclared && !strings.HasPrefix(line, "GET") {
				expectRejection(header, f.send(line, body, header+": *"), header)
			}
		}
		// The rejected requests had no effect, so this one still finds its resources.
		if got := f.send(line, body); got.status != testCase.status {
			t.Errorf("%s with the body %.80q: got %d %.200s, expected %d", testCase.route, body, got.status, got.body, testCase.status)
		}
	}
	f.send("POST "+channelPath+"/call?base64", "").assertProblem(t, 400, runtime.ErrInvalid, "json")
}

func TestEveryGetRouteSupportsHead(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	for _, testCase := range routeCases {
		if !strings.HasPrefix(testCase.route, "GET ") {
			continue
		}
		line, _ := f.buildRequest(testCase)
		get, head := f.send(line, ""), f.send(strings.Replace(line, "GET", "HEAD", 1), "")
		for _, name := range []string{"Content-Type", "Content-Disposition", api.HeaderETag} {
			if head.status != testCase.status || head.header.Get(name) != get.header.Get(name) {
				t.Errorf("HEAD for %s: got %d and %s %q, expected %d and %q", testCase.route, head.status, name, head.header.Get(name), testCase.status, get.header.Get(name))
			}
		}
	}
	f.send("HEAD /v1/channels", "", "Authorization: ").assert(t, 401, "")
}

func TestOnlyDeliveredOutcomeIsMarkedReceived(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t), t.Context()
	unread := "/v1/messages/" + must(f.rt.Request(ctx, "echo", runtime.Message{})).ID
	received := "/v1/messages/" + must(f.rt.Request(ctx, "echo", runtime.Message{})).ID
	testwait.Until(t, "both have succeeded", func() bool { return must(f.rt.Outcomes().Count(ctx, "echo"))[runtime.QueueSuccess] == 2 })
	f.send("HEAD "+unread, "").assert(t, 200, "")
	f.send("GET "+unread, "", f.issueToken("", runtime.RoleRead, "elsewhere")).assert(t, 404, "")
	f.send("GET "+received, "").assert(t, 200, "succeeded")
	must(f.rt.Outcomes().Purge(ctx, "echo", runtime.QueueSuccess))
	testwait.Until(t, "the received outcome is deleted", func() bool { return f.send("GET "+received, "").status == 404 })
	f.send("GET "+unread, "").assert(t, 200, "succeeded")
}

// Each error must name the range that the runtime enforces.
func TestExplicitZeroIsRejectedWithItsRange(t *testing.T) {
	t.Parallel()
	f := newPopulatedFixture(t)
	for _, test := range []struct{ line, template, zero, outOfRange, detail string }{
		{"PUT " + channelPath, `{"timeout": %}`, `"0s"`, `"1ns"`, "timeout is"},
		{"PUT " + channelPath, `{"memory": %}`, `"0"`, `"1B"`, "memory is"},
		{"PUT " + channelPath, `{"concurrency": %}`, "0", "-1", "concurrency is"},
		{"PUT " + channelPath, `{"maxDepth": %}`, "0", "-1", "maxDepth is"},
		{"PUT " + channelPath, `{"lease": %}`, `"0s"`, `"1ns"`, "lease is"},
		{"PATCH " + channelPath, `{"retry": {"maxAttempts": %}}`, "0", "-1", "retry.maxAttempts is"},
		{"PATCH " + channelPath, `{"retry": {"backoff": %}}`, `"0s"`, `"1ns"`, "retry.backoff is"},
		{"PATCH " + channelPath, `{"retry": {"maxBackoff": %}}`, `"0s"`, `"1ns"`, "retry.maxBackoff is"},
		{"PUT /v1/tenants/other", `{"concurrency": %}`, "0", "-1", "concurrency is"},
		{"PUT /v1/tenants/other", `{"memory": %}`, `"0B"`, `"1B"`, "memory is"},
		{"PUT /v1/tenants/other", `{"storedBytes": %}`, `"0B"`, `"2PiB"`, "storedBytes is"},
		{"PUT " + notifyConfigPath, `{"ttl": %}`, `"0s"`, "", "ttl is"},
		{"POST /v1/requests", `{"channel": "mine", "timeout": %}`, `"0s"`, "", "timeout is"},
		{"POST /v1/requests", `{"channel": "mine", "ttl": %}`, `"0s"`, "", "ttl is"},
		{"POST /v1/replies/mine/id", `{"attempts": %}`, "0", "", "attempts is"},
		{"POST /v1/replies/mine/id", `{"sleepBetweenAttempts": %}`, `"0s"`, "", "sleepBetweenAttempts is"},
		{"POST /v1/replies/mine/id", `{"confirmationTimeout": %}`, `"0s"`, "", "confirmationTimeout is"},
		{"POST /v1/leases/lease/fail", `{"retryAfter": %}`, `"0s"`, "", "retryAfter is"},
		{"POST " + channelPath + "/call?timeout=0s", "", "", "", "timeout is"},
	} {
		send := func(value string) testResponse {
			return f.send(test.line, strings.Replace(test.template, "%", value, 1))
		}
		got := send(test.zero)
		got.assertProblem(t, 400, runtime.ErrInvalid, test.detail+" 0")
		got.assert(t, 400, "use a value from ")
		if test.outOfRange != "" {
			var problem api.Problem
			requireNoError(t, json.Unmarshal([]byte(send(test.outOfRange).body), &problem))
			_, enforcedRange, _ := strings.Cut(problem.Detail, ": ")
			got.assert(t, 400, ": "+enforcedRange+",")
		}
	}
	f.send("PATCH "+channelPath, `{"timeout": null, "retry": {"maxAttempts": null}}`).assert(t, 200, `"maxAttempts":15`)
	f.send("POST /v1/requests", `{"channel": "mine", "delay": "0s", "priority": 0}`).assert(t, 202, "")
	info, err := f.client.Channels().Put(t.Context(), "zero", runtime.Settings{Schema: []byte("\ufeff{}")})
	if err != nil || info.Retry.MaxAttempts != 15 {
		t.Errorf("zero Settings through the client: got maxAttempts %d and the error %v, expected 15", info.Retry.MaxAttempts, err)
	}
}

func TestQuotedIdempotencyKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	first := f.emit("echo/emit", "x", `Idempotency-Key: "a\"b"`)
	if second := f.emit("echo/emit", "x", `Idempotency-Key: a"b`); second != first {
		t.Errorf("the unquoted key: got the id %s, expected %s", second, first)
	}
	// Through the client, quotes are part of the key, as they are in Go.
	message, options := runtime.Message{Document: []byte("x")}, runtime.EmitOptions{IdempotencyKey: `"literal"`}
	if remote, local := must(f.client.Emit(t.Context(), "echo", message, options)), must(f.rt.As("admin").Emit(t.Context(), "echo", message, options)); remote != local {
		t.Errorf("a key with quotes: got the id %s through the client, expected %s", remote, local)
	}
	for _, malformed := range []string{`""`, `"open`, `"a"b"`, `"a\n"`} {
		f.send("POST /v1/channels/echo/emit", "x", "Idempotency-Key: "+malformed).assertProblem(t, 400, runtime.ErrInvalid, "quoted key")
	}
	f.send("POST /v1/channels/echo/emit", "x", "Idempotency-Key: a", "Idempotency-Key: b").assertProblem(t, 400, runtime.ErrInvalid, "2 times")
}

func TestWebhookKeepsQueryAndUnquotesKey(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	_, secret, err := f.rt.Hooks().Create(t.Context(), runtime.HookSettings{Channel: "fail", IdempotencyHeader: "idempotency-key"})
	requireNoError(t, err)
	first := f.send("POST /hooks/"+secret+"?event=push&n=%201", "x", `Idempotency-Key: "k"`)
	f.send("POST /hooks/"+secret, "x", "Idempotency-Key: k").assert(t, 202, first.body)
	var accepted api.Accepted
	requireNoError(t, json.Unmarshal([]byte(first.body), &accepted))
	if got := must(f.rt.Outcomes().Get(t.Context(), accepted.ID)).Input.Registers["hook.query"]; got != "event=push&n=%201" {
		t.Errorf("hook.query: got %q, expected %q", got, "event=push&n=%201")
	}
}
