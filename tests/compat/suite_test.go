// Package compat runs the same cases, through a real runtime, against a guest in each language.
package compat

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

// guests return a channel that has only its module or its script.
var guests = map[string]func(*testing.T) runtime.Channel{
	"go": func(t *testing.T) runtime.Channel {
		return runtime.Channel{Module: guestbuild.BuildGo(t, "testdata/go-guest")}
	},
	"rust": func(t *testing.T) runtime.Channel {
		return runtime.Channel{Module: guestbuild.BuildRust(t, "testdata/rust-guest")}
	},
	"wat": func(t *testing.T) runtime.Channel {
		return runtime.Channel{Module: guestbuild.AssembleWAT(t, string(must(os.ReadFile("testdata/guest.wat"))))}
	},
	"javascript": func(t *testing.T) runtime.Channel { return bundleScript(t, "testdata/js-guest", "guest.ts") },
}

// cases each leave the runtime idle, and share no key or queue, so any may run alone.
var cases = map[string]func(suite){
	"imports": testImports, "document": testDocument, "registers": testRegisters, "edges": testEdges, "failure": testFailure,
	"retry": testRetry, "panic": testPanic, "log": testLog, "wasi": testWASI, "validate": testValidate,
	"call": testCall, "emit": testEmit, "request": testRequest, "reply": testDeferAndReply, "notify": testNotifyAndWait,
	"race": testRace, "checkpoint": testCheckpoint,
	"results": testHandleResults, "records": testRecordErrors,
	"settings": testConfigAndSecrets, "state": testState, "http": testOutboundHTTP, "function": testHostFunction,
}

func TestGuests(t *testing.T) {
	for language, build := range guests {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			s := newSuite(t, build(t))
			for name, run := range cases {
				t.Run(name, func(t *testing.T) {
					s.T = t
					run(s)
				})
			}
		})
	}
}

// suite is a runtime whose channel "guest" is the module under test.
type suite struct {
	*testing.T
	rt     *runtimetest.Runtime
	module []byte
	log    guestLog
}

const secret = "s3cr3t-value"

func newSuite(t *testing.T, channel runtime.Channel) suite {
	s := suite{T: t, module: channel.Module, log: make(guestLog, 64)}
	s.rt = runtimetest.New(t, runtime.Config{
		Logger:    slog.New(slog.NewTextHandler(s.log, nil)),
		Functions: map[string]runtime.Function{"peer": {Process: processAsPeer}},
		HostFunctions: map[string]runtime.HostFunction{"upper": func(_ context.Context, _ runtime.Caller, input []byte) ([]byte, error) {
			return bytes.ToUpper(input), nil
		}},
	})
	channel.Name, channel.Settings = "guest", &runtime.Settings{
		Retry:   runtime.Retry{MaxAttempts: 2, Backoff: runtime.Duration(time.Hour), MaxBackoff: runtime.Duration(time.Hour)},
		Config:  map[string]string{"region": "eu"},
		Secrets: map[string]string{"token": secret},
		Allow:   runtime.Allow{Hosts: []string{"127.0.0.1"}, Functions: []string{"upper"}, State: true},
	}
	must(s.rt.Deploy(t.Context(), channel))
	must(s.rt.Notifications().Put(t.Context(), "signals", runtime.NotifyConfig{Schema: []byte("{}")}))
	return s
}

// processAsPeer returns a description of its input, unless the document is "fail" or "hang".
func processAsPeer(ctx context.Context, c *guest.Context) error {
	switch string(c.Document()) {
	case "fail":
		return errors.New("the peer failed")
	case "hang":
		<-ctx.Done()
		return ctx.Err()
	}
	c.SetDocument(fmt.Appendf(nil, "%s|%s|%s|%s", c.Document(), c.ContentType(), c.Register("order.id"), c.Register("private.id")))
	c.SetContentType("text/peer")
	c.SetEdge("seen")
	c.Return("count", "7")
	return nil
}

// guestLog keeps the lines that hold logMark.
type guestLog chan string

const logMark = "marked line"

func (l guestLog) Write(line []byte) (int, error) {
	if bytes.Contains(line, []byte(logMark)) {
		l <- string(line)
	}
	return len(line), nil
}

// newMessage returns a message with registers from "name=value" pairs.
func newMessage(document string, pairs ...string) runtime.Message {
	registers := abi.Registers{}
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		registers[name] = value
	}
	return runtime.Message{Document: []byte(document), Registers: registers}
}

func (s suite) call(document string, pairs ...string) runtime.Result {
	return must(s.rt.Call(s.Context(), "guest", newMessage(document, pairs...)))
}

// emitAndRun emits to the guest, and runs the message until it finishes or waits.
func (s suite) emitAndRun(document string, pairs ...string) (id string) {
	id = must(s.rt.Emit(s.Context(), "guest", newMessage(document, pairs...)))
	s.rt.Advance(0)
	return id
}

func (s suite) getStatus(id string) runtime.Status { return must(s.rt.Status(s.Context(), id)) }

// expectResult checks each expectation: "name=value" for equality, "name~value" for a substring. A name is
// edges, document, contentType, detail, or that of a returned register.
func (s suite) expectResult(result runtime.Result, expectations ...string) {
	s.Helper()
	got := map[string]string{
		"edges": strings.Join(result.Edges, ","), "document": string(result.Document),
		"contentType": result.ContentType, "detail": result.ErrorDetail,
	}
	maps.Copy(got, result.Registers)
	for _, expectation := range expectations {
		separatorIndex := strings.IndexAny(expectation, "=~")
		name, value := expectation[:separatorIndex], expectation[separatorIndex+1:]
		actual := got[name] + got["called."+name]
		if actual != value && (expectation[separatorIndex] == '=' || !strings.Contains(actual, value)) {
			s.Errorf("got %.200q, expected %.200q", got, expectation)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// testImports fails when the specification gains an import that a guest lacks.
// A script has no imports, so the SDK's source must name each operation instead.
func testImports(s suite) {
	if s.module == nil {
		expectScriptOperations(s)
		return
	}
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)\\(").FindAllSubmatch(must(os.ReadFile("../../abi/SPEC.md")), -1)
	if len(rows) < len(abi.Ops) {
		s.Fatalf("found only %d imports in the specification", len(rows))
	}
	for _, row := range rows {
		if !bytes.Contains(s.module, fmt.Appendf(nil, "%s%c%s", abi.Module, len(row[1]), row[1])) {
			s.Errorf("the guest does not import %s", row[1])
		}
	}
}
