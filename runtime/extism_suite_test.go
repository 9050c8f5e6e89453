//go:build extismsuite

package runtime_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
)

// suiteCase is a call from the tests of extism/go-sdk. expected is the exact output; with the prefix "!" it is a
// substring of the error, and with "~" a substring of the output.
type suiteCase struct {
	entry, input string
	config       map[string]string
	expected     string
}

// suiteRejections import more than Extism's environment, host functions of blocks, and WASI.
var suiteRejections = map[string]string{
	"host": "extism:host/user.mult", "host_memory": "host.to_upper", "main": "lib.capitalize", "nested.c.instr": "too costly to compile",
}

// suiteExceptions are deployed with these entries, but not run.
var suiteExceptions = map[string]struct{ entry, reason string }{
	"fs": {"run_test", "needs files"}, "fs_std": {"run_test", "needs files"}, "read_write": {"try_read", "needs files"},
	"var": {"run_test", "needs a var from before the call"}, "http": {"run_test", "has a public URL built in"},
	"lib": {"", "is a library for main.wasm"},
}

func suiteCases(url string) map[string][]suiteCase {
	set := func(name, value string) map[string]string { return map[string]string{name: value} }
	return map[string][]suiteCase{
		"alloc":  {{}},
		"config": {{config: set("thing", "hello"), expected: `{"config": "hello"}`}, {expected: `{"config": "<unset by host>"}`}},
		"count_vowels": {
			{input: "aaa", expected: `{"count":3,"total":3,"vowels":"aeiouAEIOU"}`}, {input: "hello world", expected: `~"count":3,`}, {expected: `~"count":0,`},
		},
		"count_vowels_std": {{input: "hello world", expected: `~"count": 3,`}},
		"exit": {
			{config: set("code", "-1"), expected: "!status 4294967295"}, {config: set("code", "500"), expected: "!status 500"},
			{config: set("code", "abc"), expected: "!status 1"}, {expected: "!status 2"},
		},
		"fail":          {{expected: "!Some error message"}},
		"hello":         {{expected: "Hello, world!"}},
		"hello_haskell": {{input: "John", config: set("greeting", "Howdy"), expected: "Howdy, John"}},
		"host_multiple": {
			{entry: "say_green", input: "John Doe", expected: "🟢:🫱 Hey from say_green John Doe"},
			{entry: "say_purple", input: "Jane Doe", expected: "🟣:👋 Hello from say_purple Jane Doe"},
		},
		"http_headers": {{input: fmt.Sprintf(`{"url": %q}`, url), expected: `~"content-type":"text/html; charset=utf-8"`}},
		"input_offset": {{input: "hello world", expected: "~\x0b"}},
		"log":          {{}},
		"noop":         {{entry: "run_test"}},
		"println":      {{}},
		"replace":      {{input: "plain", expected: "plain"}},
		"sleep":        {{config: set("duration", "0"), expected: "slept for 0 seconds"}, {config: set("duration", "30"), expected: "!timeout"}},
		"std_command":  {{input: "ben", expected: "hello ben"}},
	}
}

func TestExtismSuite(t *testing.T) {
	paths, _ := filepath.Glob(filepath.Join(os.Getenv("EXTISM_PLUGINS"), "*.wasm"))
	if len(paths) == 0 {
		t.Fatal("set EXTISM_PLUGINS to the wasm directory of github.com/extism/go-sdk v1.7.1")
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html></html>") }))
	defer server.Close()
	prefix := func(text string) runtime.HostFunction {
		return func(_ context.Context, _ runtime.Caller, input []byte) ([]byte, error) {
			return append([]byte(text), input...), nil
		}
	}
	var logs strings.Builder
	n := newDiskFixture(t).openNode(runtime.Config{
		Logger:        slog.New(slog.NewTextHandler(&logs, nil)),
		HostFunctions: map[string]runtime.HostFunction{"hostGreenMessage": prefix("🟢:"), "hostPurpleMessage": prefix("🟣:")},
	})
	settings := runtime.Settings{Timeout: runtime.Duration(2 * time.Second)}
	settings.Allow.Hosts, settings.Allow.Functions = []string{server.Listener.Addr().String()}, []string{"hostGreenMessage", "hostPurpleMessage"}

	cases, calls := suiteCases(server.URL), 0
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".wasm")
		module, err := os.ReadFile(path)
		n.must(err)
		deploy := func(entry string, config map[string]string) error {
			settings.Config = config
			info, err := n.rt.Deploy(t.Context(), runtime.Channel{Name: "plugin", Module: module, Entry: entry, Settings: &settings})
			if len(info.Warnings) > 0 {
				t.Logf("%s: %s", name, info.Warnings)
			}
			return err
		}
		if expected, isRejected := suiteRejections[name]; isRejected {
			if err := deploy("", nil); err == nil || !strings.Contains(err.Error(), expected) {
				t.Errorf("%s: got %v, expected an error that names %s", name, err, expected)
			}
		} else if exception, ok := suiteExceptions[name]; ok {
			n.must(deploy(exception.entry, nil))
			t.Logf("%s is not run: it %s", name, exception.reason)
		} else if cases[name] == nil {
			t.Errorf("%s has no cases", name)
		}
		for _, c := range cases[name] {
			n.must(deploy(c.entry, c.config))
			calls++
			if result := n.call("plugin", c.input); !c.matches(result) {
				t.Errorf("%s: got %q (%s), expected %q", name, result.Document, result.ErrorDetail, c.expected)
			}
		}
	}
	n.closeNow()
	for _, expected := range []string{"this is a warning log", "this is an error log"} {
		if !strings.Contains(logs.String(), expected) {
			t.Errorf("the log lacks %q", expected)
		}
	}
	t.Logf("%d plug-ins: %d run in %d calls, %d rejected, %d not run", len(paths), len(cases), calls, len(suiteRejections), len(suiteExceptions))
}

func (c suiteCase) matches(result runtime.Result) bool {
	if part, ok := strings.CutPrefix(c.expected, "!"); ok {
		return !result.Succeeded() && strings.Contains(result.ErrorDetail, part)
	}
	if part, ok := strings.CutPrefix(c.expected, "~"); ok {
		return result.Succeeded() && strings.Contains(string(result.Document), part)
	}
	return result.Succeeded() && string(result.Document) == c.expected
}
