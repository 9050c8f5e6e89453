package worker

import (
	"context"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// withModule is withFixture with a dispatcher and a channel named "orders", whose
// module passes the name "sink" and empty data to operation, a host function, and succeeds.
func withModule(t *testing.T, operation string, test func(t *testing.T, f *fixture, d *Dispatcher)) {
	t.Helper()
	module := guestbuild.AssembleWAT(t, `(module
		(import "sluice_v1" "`+operation+`" (func $operation (param i32 i32 i32 i32) (result i32)))
		(memory (export "memory") 1) (data (i32.const 0) "sink")
		(func (export "process") (result i32)
			(drop (call $operation (i32.const 0) (i32.const 4) (i32.const 0) (i32.const 0)))
			(i32.const 0)))`)
	withFixture(t, func(t *testing.T, f *fixture) {
		settings := model.Settings{Allow: model.Allow{State: true}}
		_, err := f.Catalog.Deploy(t.Context(), "orders", module, "", catalog.Deployment{Settings: &settings})
		requireNoError(t, err)
		// The first run prepares the module, which speculation requires.
		_, err = f.Executor.Call(t.Context(), "", nil, "orders", model.Message{}, model.CallOptions{})
		requireNoError(t, err)
		test(t, f, f.startDispatcher())
	})
}

type requestCounts struct{ claims, commits int }

// countRequest sends a synchronous request to "orders", which must succeed, and counts the claims and commits that follow from it.
func (f *fixture) countRequest(speculator messaging.Speculator, options model.EmitOptions) requestCounts {
	f.t.Helper()
	f.driver.takeRecorded()
	status, err := f.Executor.Requester.Send(f.t.Context(), messaging.Sender{Speculator: speculator}, "orders", model.Message{}, model.RequestOptions{Sync: true, EmitOptions: options})
	requireNoError(f.t, err)
	assertEqual(f.t, "state of the request", status.State, model.Succeeded)
	claims, commits := f.driver.takeRecorded()
	return requestCounts{claims: len(claims), commits: len(commits)}
}

var (
	speculativeCounts = requestCounts{claims: 0, commits: 1}
	enqueuedCounts    = requestCounts{claims: 1, commits: 2}
)

func TestSpeculativeRequestTakesOneCommit(t *testing.T) {
	withModule(t, "config_get", func(t *testing.T, f *fixture, d *Dispatcher) {
		assertEqual(t, "with speculation", f.countRequest(d, model.EmitOptions{}), speculativeCounts)
		assertEqual(t, "without speculation", f.countRequest(nil, model.EmitOptions{}), enqueuedCounts)
		assertEqual(t, "with an ordering key", f.countRequest(d, model.EmitOptions{OrderKey: "key"}), enqueuedCounts)
	})
}

func TestRequestFromCallIsSpeculative(t *testing.T) {
	withModule(t, "config_get", func(t *testing.T, f *fixture, d *Dispatcher) {
		f.addChannel("caller", model.Settings{}, func(_ context.Context, c *guest.Context) error {
			return c.Request("orders", nil, guest.RequestOptions{Sync: true}).Err()
		})
		f.driver.takeRecorded()
		result, err := f.Executor.Call(t.Context(), "", d, "caller", model.Message{}, model.CallOptions{})
		requireNoError(t, err)
		assertEqual(t, "error of the call", result.ErrorDetail, "")
		claims, commits := f.driver.takeRecorded()
		assertEqual(t, "store requests", requestCounts{len(claims), len(commits)}, speculativeCounts)
	})
}

func TestSpeculativeRunCommitsItsEmitOnce(t *testing.T) {
	withModule(t, "emit", func(t *testing.T, f *fixture, d *Dispatcher) {
		f.putChannel("sink", model.Settings{Processor: "external"})
		assertEqual(t, "commit count", f.countRequest(d, model.EmitOptions{}).commits, 1)
		counts, err := f.Outcomes.Count(t.Context(), "sink")
		requireNoError(t, err)
		assertEqual(t, "emitted messages", counts[model.QueueWork], 1)
	})
}

func TestSpeculationStopsBeforeGoFunctionAndIsThenSkipped(t *testing.T) {
	withModule(t, "call", func(t *testing.T, f *fixture, d *Dispatcher) {
		var runCount atomic.Int64
		f.addChannel("sink", model.Settings{}, func(context.Context, *guest.Context) error {
			runCount.Add(1)
			return nil
		})
		for _, expectedSkipCount := range []int{speculationSkipsAfterFailure, speculationSkipsAfterFailure - 1} {
			assertEqual(t, "store requests", f.countRequest(d, model.EmitOptions{}), enqueuedCounts)
			assertEqual(t, "runs of the Go function", runCount.Swap(0), 1)
			assertEqual(t, "speculationSkipCount", d.consumers[storage.QueueWork.Of("orders")].speculationSkipCount, expectedSkipCount)
		}
	})
}

func TestSpeculationStopsBeforeStateWrite(t *testing.T) {
	withModule(t, "state_set", func(t *testing.T, f *fixture, d *Dispatcher) {
		assertEqual(t, "store requests", f.countRequest(d, model.EmitOptions{}), enqueuedCounts)
		assertEqual(t, "speculationSkipCount", d.consumers[storage.QueueWork.Of("orders")].speculationSkipCount, speculationSkipsAfterFailure)
	})
}
