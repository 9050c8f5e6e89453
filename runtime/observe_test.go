package runtime_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

func TestTracePropagatesThroughCallsQueuesAndWaits(t *testing.T) {
	t.Parallel()
	spans, parents := tracetest.NewSpanRecorder(), make(chan string, 1)
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	host := startHTTPServer(t, func(_ http.ResponseWriter, r *http.Request) { parents <- r.Header.Get("Traceparent") })
	last := newSink()
	n := newDiskFixture(t).openNode(runtime.Config{Tracing: provider, Functions: functions{"last": last.newFunction()}})
	n.deployScript(runtime.Settings{Allow: runtime.Allow{Hosts: []string{host}}}, "first", "called", "second")
	n.patchChannel("second", `{"routes":{"success":["last"]}}`)
	n.must(errorOf(n.rt.Notifications().Put(t.Context(), "go", runtime.NotifyConfig{})))
	ctx, root := provider.Tracer("test").Start(t.Context(), "sender")
	id, err := n.rt.Emit(ctx, "first", newMessage("must called fetch http://"+host+"\nwait go k 1h\nemit second print hi"))
	n.must(err)
	n.waitUntil("the message is waiting", func() bool { return n.getStatus(id).State == runtime.Waiting })
	n.must(errorOf(n.rt.Notify(t.Context(), "go", "k", nil)))
	last.expectDocuments(n, "last", "hi")

	names, trace := map[string]string{root.SpanContext().SpanID().String(): "sender"}, root.SpanContext().TraceID()
	var links []string
	for _, span := range spans.Started() {
		names[span.SpanContext().SpanID().String()] = span.Name()
		if span.SpanContext().TraceID() == trace && span.Parent().IsValid() {
			links = append(links, names[span.Parent().SpanID().String()]+" > "+span.Name())
		}
	}
	expected := []string{
		"sender > emit first", "emit first > process first", "process first > process called",
		"emit first > process first", "process first > process second", "process second > process last",
	}
	if !slices.Equal(links, expected) {
		t.Errorf("got the span links %q, expected %q", links, expected)
	}
	expectEqual(t, "the request's parent", names[strings.Split(<-parents, "-")[2]], "process called")
}

func TestStatusHasHistoryAndStatsCountRuns(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"child": newSink().newFunction(), "parent": newFunction(func(c *guest.Context) error {
			for range len(c.Document()) + 1 {
				c.Logf("attempt %s", c.Register("sys.attempt"))
			}
			if c.Register("sys.attempt") == "1" {
				return guest.RetryAfter(errors.New("not yet"), time.Millisecond)
			}
			return c.Emit("child", nil)
		})}})
		status := n.await(n.emit("parent", ""))
		if len(status.History) != 1 || status.History[0].Error != "not yet" || len(status.Logs) != 2 || status.Logs[1].Text != "attempt 2" || len(status.Children) != 1 {
			s.Fatalf("got %+v", status)
		}
		expectEqual(s, "the child's parent", n.await(status.Children[0]).Parent, status.ID)
		expectEqual(s, "log lines without CallOptions.Logs", len(n.call("parent", "").Logs), 0)
		expectEqual(s, "lines of a long log", len(n.call("parent", strings.Repeat("x", 500), runtime.CallOptions{Logs: true}).Logs), 100)

		n.emit("parent", "", runtime.EmitOptions{Delay: time.Hour})
		stats, err := n.rt.Stats(s.Context())
		s.must(err)
		parent := stats.Channels[1]
		expectEqual(s, "stats", fmt.Sprint(parent.Queues, parent.Delayed, parent.Calls.ByResult, parent.Queued.ByResult), "map[success:1 work:1] 1 map[retry:2] map[retry:1 success:1]")
	})
}

func TestRollback(t *testing.T) {
	t.Parallel()
	n, ctx := newDiskFixture(t).openNode(runtime.Config{}), t.Context()
	var versions []string
	for i := range 3 {
		versions = append(versions, n.deploy("v", guestbuild.AssembleWAT(t, fmt.Sprintf(`(module
			(import "sluice_v1" "document_write" (func $write (param i32 i32))) (memory (export "memory") 1) (data (i32.const 0) "%d")
			(func (export "process") (result i32) (call $write (i32.const 0) (i32.const 1)) (i32.const 0)))`, i)), runtime.Settings{}).Version)
		if i == 0 {
			n.expectError(errorOf(n.rt.Channels().Rollback(ctx, "v", "")), runtime.ErrConflict, "no earlier version")
		}
	}
	n.must(errorOf(n.rt.Channels().Rollback(ctx, "v", "")))
	n.expectResult(n.call("v", ""), "success", "1")
	n.must(errorOf(n.rt.Channels().Rollback(ctx, "v", versions[0][:12])))
	n.expectResult(n.call("v", ""), "success", "0")
	n.expectError(errorOf(n.rt.Channels().Rollback(ctx, "v", "xyz")), runtime.ErrNotFound, "list its versions")
	list, err := n.rt.Channels().Versions(ctx, "v")
	if err != nil || len(list) != 3 || !list[0].Current || list[1].Current || list[0].Version != versions[0] || list[2].Version != versions[2] {
		t.Errorf("got %+v, %v", list, err)
	}
}
