package compat

import (
	"bytes"
	"compress/gzip"
	"encoding/json/v2"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/js"
	"github.com/sluice/sluice/internal/scriptbundle"
	"github.com/sluice/sluice/internal/testprograms"
	"github.com/sluice/sluice/runtime"
)

func bundleScript(t *testing.T, directory, entry string) runtime.Channel {
	t.Helper()
	bundle, err := scriptbundle.Build(directory, entry)
	if err != nil {
		t.Fatal(err)
	}
	return runtime.Channel{Script: &runtime.Script{Language: runtime.KindJavaScript, Source: bundle.Code}}
}

func expectScriptOperations(s suite) {
	var source []byte
	for _, name := range must(fs.Glob(js.Source, "src/*.ts")) {
		source = append(source, must(js.Source.ReadFile(name))...)
	}
	for _, op := range abi.Ops {
		if !bytes.Contains(source, fmt.Appendf(nil, "%q", op)) {
			s.Errorf("the JavaScript SDK does not use the operation %s", op)
		}
	}
}

func runProgram(t *testing.T, directory, program string, args ...string) (stdout []byte) {
	t.Helper()
	testprograms.Require(t, "node")
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Stderr = directory, &stderr
	stdout, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, &stderr)
	}
	return stdout
}

// describeRequest responds with a compressed description of the request.
func describeRequest(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/hang":
		<-r.Context().Done()
		return
	case "/close":
		panic(http.ErrAbortHandler)
	}
	w.Header()["Set-Cookie"] = []string{"a=1", "b=2"}
	w.Header().Set("Content-Encoding", "gzip")
	w.WriteHeader(http.StatusConflict)
	body := gzip.NewWriter(w)
	defer body.Close()
	fmt.Fprintf(body, "%v %v %v %v %v %v\n", r.Method, r.RequestURI, r.Header["X-Part"], r.Header["Content-Type"], r.Header["Accept"], must(io.ReadAll(r.Body)))
}

func TestWebAPIsMatchNode(t *testing.T) {
	t.Parallel()
	server := httptest.NewServer(http.HandlerFunc(describeRequest))
	defer server.Close()
	nodeOutput := runProgram(t, "testdata/js-guest", "node", "--input-type=module", "--no-warnings", "--eval",
		`import { runCases } from "./web-apis.js"; console.log(JSON.stringify(await runCases(process.argv[1])));`, server.URL)
	result := newSuite(t, bundleScript(t, "testdata/js-guest", "web-apis.js")).call(server.URL)

	var got, expected map[string]string
	if err := json.Unmarshal(nodeOutput, &expected); err != nil || len(expected) == 0 {
		t.Fatalf("Node.js printed %s: %v", nodeOutput, err)
	}
	if err := json.Unmarshal(result.Document, &got); err != nil {
		t.Fatalf("the script gave %+v: %v", result, err)
	}
	for name := range expected {
		if got[name] != expected[name] {
			t.Errorf("%s:\n     got %s\nexpected %s", name, got[name], expected[name])
		}
	}
}

func TestNPMPackagesWorkUnmodified(t *testing.T) {
	t.Parallel()
	directory := t.TempDir()
	if err := os.CopyFS(directory, os.DirFS("testdata/npm-project")); err != nil {
		t.Fatal(err)
	}
	runProgram(t, directory, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund")
	s := newSuite(t, bundleScript(t, directory, "handler.ts"))
	// lodash and jsonata store a timestamp at the top level.
	if warnings := must(s.rt.Channels().Get(t.Context(), "guest")).Warnings; len(warnings) > 0 {
		t.Errorf("warnings = %q, expected the script to keep its snapshot", warnings)
	}

	const items = `{"items":[{"sku":"a","price":2.5,"count":2},{"sku":"b","price":1,"count":1},{"sku":"a","price":3,"count":4}]}`
	for _, c := range []struct{ name, input, expected string }{
		{"zod", `{"email":"a@example.com","site":"https://example.com","quantity":"3"}`, `{"email":"a@example.com","site":"https://example.com","quantity":3}`},
		{"zod", `{"email":"a","site":"b","quantity":1}`, `["email","site"]`},
		{"fast-xml-parser", `<order id="7"><item>é &amp; b</item><item>2</item></order>`, `[{"order":{"item":["é & b",2],"@_id":"7"}},true]`},
		{"date-fns", "2027-02-26T10:30:00+01:00", `["Mittwoch, 3. März 2027 09:30",5]`},
		{"lodash", items, `[{"a":6,"b":1},"dueDate!",2]`},
		{"uuid", "www.example.com", `[4,7,true,"2ed6657d-e927-568b-95e1-2665a8aea6a2"]`},
		{"jsonata", items, `{"total":18,"skus":"A+B+A","encoded":"aGk="}`},
	} {
		s.expectResult(s.call(c.input, "package="+c.name), "edges=success", "document="+c.expected)
	}
	s.expectResult(s.call("{}", "package=error"), "edges=fail_operation", "detail~ZodError", "detail~handler.ts:")

	var first, second []any
	for _, values := range []*[]any{&first, &second} {
		if result := s.call("", "package=random"); json.Unmarshal(result.Document, values) != nil || len(*values) == 0 {
			t.Fatalf("got %+v, expected random values", result)
		}
	}
	for index := range first {
		if first[index] == second[index] {
			t.Errorf("two messages got the same random value: %v and %v", first, second)
		}
	}
}

func newScriptSuite(t *testing.T, source string) suite {
	return newSuite(t, runtime.Channel{Script: &runtime.Script{Language: runtime.KindJavaScript, Source: source}})
}

// evalSource is a handler that evaluates its document, on line 2.
const evalSource = "export default (c) =>\n  eval(c.text());"

func TestScriptFailuresNameTheCause(t *testing.T) {
	t.Parallel()
	s := newScriptSuite(t, evalSource)
	for expression, expected := range map[string]string{
		`Buffer.from("a")`:                           "a Sluice script has no Buffer; use Uint8Array",
		`process.env.KEY`:                            "a Sluice script has no process",
		`require("fs")`:                              "a Sluice script has no require",
		`new Intl.NumberFormat()`:                    "a Sluice script has no Intl",
		`(1234.5).toLocaleString("de")`:              "a Sluice script has no Intl",
		`new Response("a").body`:                     "a Sluice script has no ReadableStream",
		`crypto.subtle.encrypt()`:                    "crypto.subtle.encrypt",
		`import("node:fs")`:                          "node:fs",
		`fetch("http://127.0.0.1", {redirect: "x"})`: `redirect: "x" is not supported`,
		`new URL("http://" + "a".repeat(9000))`:      "the URL has 9007 bytes",
		`new Promise(() => {})`:                      "never settles",
		`void Promise.reject(new Error("lost"))`:     "unhandled promise rejection: lost",
		`c.call("peer", "fail")`:                     "handler.js:2:",
		`setTimeout(() => absent), c.sleep(50)`:      "absent is not defined",
		`queueMicrotask(() => absent), c.sleep(50)`:  "absent is not defined",
		`throw new Proxy({}, {getPrototypeOf: 1})`:   "whose properties cannot be read",
	} {
		s.expectResult(s.call(expression), "edges=fail_operation", "detail~"+expected)
	}
	s.expectResult(s.call(`c.call("peer", "a").then((result) => new Response(result).text())`), "document=a|||")
	s.expectResult(s.call(`[typeof Buffer, typeof process, typeof require, typeof Intl].join()`), "document="+strings.Repeat(",undefined", 4)[1:])

	for source, expected := range map[string]string{
		`export function handler() {}`:                         "the script has no default export",
		`export default () => {}; export const validate = 1`:   `the export "validate" must be a function`,
		`setInterval(() => {}, 1000); export default () => {}`: "a timer cannot be set at the top level",
	} {
		_, err := s.rt.Deploy(t.Context(), runtime.Channel{Name: "invalid", Script: &runtime.Script{Language: runtime.KindJavaScript, Source: source}})
		if err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: got %v, expected %q", source, err, expected)
		}
	}
}

func TestScriptConsoleFormatsValues(t *testing.T) {
	t.Parallel()
	s := newScriptSuite(t, evalSource)
	s.call(`const a = {n: [1n, , "x"], m: new Map([[1, {}]]), "b c": new Uint8Array(1)}; a.a = a; console.log("%s %d%%", "` + logMark + `", "7", a)`)
	expected := logMark + ` 7% { n: [ 1n, undefined, \"x\" ], m: Map { 1 => {} }, \"b c\": Uint8Array [ 0 ], a: [Circular] }`
	if len(s.log) != 1 {
		t.Fatalf("%d lines were logged, expected 1", len(s.log))
	}
	if line := <-s.log; !strings.Contains(line, expected) {
		t.Errorf("logged %s, expected %s", line, expected)
	}
}

func TestScriptThrottleUsesNoAttempt(t *testing.T) {
	t.Parallel()
	s := newScriptSuite(t, evalSource)
	status := s.getStatus(s.emitAndRun(`throw c.throttle("1m")`))
	if status.State != runtime.Queued || status.Attempts != 0 {
		t.Errorf("got %+v, expected a throttled message to be queued with no attempt", status)
	}
}

// TestScriptReplaysTimersAndResultsInOrder records how timers and calls interleave, which depends on the machine's speed.
func TestScriptReplaysTimersAndResultsInOrder(t *testing.T) {
	t.Parallel()
	const source = `export default async function (c) {
		const events = [];
		const interval = setInterval(() => events.push("tick " + Date.now()), 1);
		await Promise.all([3, 0, 2, 1].map(async (delay) => {
			await c.sleep(delay);
			events.push((await c.call("peer", crypto.randomUUID())).text());
		}));
		clearInterval(interval);
		c.setState("events", events);
		await c.checkpoint();
		if (Date.now() < Date.parse(c.register("sys.created")) + 30 * 60_000) throw c.retry("replay");
		return [events.length >= 4, c.state("events").text() === JSON.stringify(events)];
	}`
	s := newScriptSuite(t, source)
	id := s.emitAndRun("")
	s.rt.Advance(2 * time.Hour)
	status := s.getStatus(id)
	s.expectResult(status.Result, "edges=success", "document=[true,true]")
	if status.Attempts != 2 {
		t.Errorf("%d attempts, expected 2", status.Attempts)
	}
}
