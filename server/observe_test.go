package server_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

// failingStore fails Measure while isDown is true.
type failingStore struct {
	queues.Store
	isDown atomic.Bool
}

func (s *failingStore) Measure(ctx context.Context, tenant string, queueNames ...queues.Queue) (queues.Usage, error) {
	if s.isDown.Load() {
		return queues.Usage{}, errors.New("the store is down")
	}
	return s.Store.Measure(ctx, tenant, queueNames...)
}

func TestMetrics(t *testing.T) {
	t.Parallel()
	store := &failingStore{Store: must(diskqueue.Open(t.TempDir()))}
	f := newFixtureWithRuntime(t, runtime.Config{Store: store, Functions: functions})
	acme := f.issueToken("acme", runtime.RoleAdmin)
	f.send("PUT /v1/channels/jobs", `{"processor":"external"}`, acme).assert(t, 200, "")
	f.emit("jobs/emit", "", acme)
	for _, channel := range []string{"echo", "echo", "fail", "unknown"} {
		must(f.client.Call(t.Context(), channel, runtime.Message{}))
	}
	const (
		runs  = `sluice_runs_total{channel="echo",mode="call",result="success",tenant="default"} 2`
		depth = `sluice_queue_messages{channel="jobs",queue="work",tenant="acme"} 1`
	)
	expectMetrics := func(got testResponse, present, absent []string) {
		t.Helper()
		for _, line := range present {
			got.assert(t, 200, line)
		}
		for _, text := range absent {
			if strings.Contains(got.body, text) {
				t.Errorf("the metrics have %s", text)
			}
		}
	}
	expectMetrics(f.send("GET /metrics", ""), []string{
		runs, depth, "go_goroutines", "sluice_memory_budget_bytes", `sluice_store_up{tenant="acme"} 1`,
		`sluice_runs_total{channel="fail",mode="call",result="failure",tenant="default"} 1`,
		`sluice_run_duration_seconds_bucket{channel="echo",mode="call",tenant="default",le="60"} 2`,
	}, []string{"unknown"})
	expectMetrics(f.send("GET /metrics", "", acme), []string{depth}, []string{"default", "go_goroutines", "sluice_memory"})
	store.isDown.Store(true)
	expectMetrics(f.send("GET /metrics", ""), []string{runs, `sluice_store_up{tenant="acme"} 0`}, []string{"sluice_queue_messages"})
}

func TestTraceContextReachesClaimedJob(t *testing.T) {
	t.Parallel()
	const traceID = "0af7651916cd43dd8448eb211c80319c"
	f := newFixture(t)
	ctx := propagation.TraceContext{}.Extract(t.Context(), propagation.MapCarrier{"traceparent": "00-" + traceID + "-b7ad6b7169203331-01", "tracestate": "vendor=1"})
	must(f.client.Channels().Put(ctx, "jobs", runtime.Settings{Processor: "external"}))
	must(f.client.Emit(ctx, "jobs", runtime.Message{}))
	if job := must(f.client.Workers().Claim(t.Context(), "jobs", 0)); !strings.Contains(job.Traceparent, traceID) || job.Tracestate != "vendor=1" {
		t.Errorf("got %+v, expected the trace id %s and the tracestate vendor=1", job, traceID)
	}
}

func TestLogsHistoryAndChildrenReachTheClient(t *testing.T) {
	t.Parallel()
	f := newFixtureWithRuntime(t, runtime.Config{Store: must(diskqueue.Open(t.TempDir())), Functions: map[string]runtime.Function{
		"inner": {Process: func(_ context.Context, c *guest.Context) error {
			c.Logf("from inner")
			return nil
		}},
		"outer": {Process: func(_ context.Context, c *guest.Context) error {
			c.Logf("from outer")
			if string(c.Document()) == "retry" && c.Register("sys.attempt") == "1" {
				return guest.RetryAfter(errors.New("not yet"), time.Millisecond)
			}
			c.Call("inner", nil)
			return c.Emit("inner", nil)
		}},
	}})
	ctx := t.Context()
	status := must(f.client.Await(ctx, f.emit("outer/emit", "retry")))
	if len(status.History) != 1 || len(status.Logs) != 3 || len(status.Children) != 1 {
		t.Errorf("got %+v", status)
	}
	if result := must(f.client.Call(ctx, "outer", runtime.Message{}, runtime.CallOptions{Logs: true})); !result.Succeeded() || len(result.Logs) != 2 {
		t.Errorf("got %+v", result)
	}
	f.send("POST /v1/channels/unknown/call?json", "").assert(t, 200, `"edges":["notfound"]`)
	restricted, contract := f.issueToken("", runtime.RoleSend, "outer"), newContract(f)
	for line, schema := range map[string]string{"GET /v1/messages/" + status.ID: "Item", "POST /v1/channels/outer/call?json": "Result"} {
		got := f.send(line, "", restricted)
		contract.validate(contractURL+"#/components/schemas/"+schema, got.body)
		got.assert(t, 200, "from outer")
		if strings.Contains(got.body, "from inner") {
			t.Errorf("%s shows another channel's log: %s", line, got.body)
		}
	}
}
