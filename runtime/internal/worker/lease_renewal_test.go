package worker

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

var slowChannelSettings = model.Settings{Concurrency: 8, Timeout: model.Duration(time.Hour)}

func TestSlowJobKeepsItsLease(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		handler, unblock := newBlockingHandler()
		var runCount atomic.Int64
		f.addChannel("orders", slowChannelSettings, func(ctx context.Context, c *guest.Context) error {
			runCount.Add(1)
			return handler(ctx, c)
		})
		f.startDispatcher()
		ids := f.emit("orders", "slow")
		advanceClock(3 * testLeaseDuration)
		unblock()
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Succeeded: 1})
		assertEqual(t, "run count", runCount.Load(), 1)
	})
}

func TestLostLeaseInterruptsOnlyItsJobAndDiscardsItsEffects(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		handler, unblock := newBlockingHandler()
		interrupted := make(chan string, 8)
		f.putChannel("sink", model.Settings{Processor: "external"})
		f.addChannel("orders", slowChannelSettings, func(ctx context.Context, c *guest.Context) error {
			if err := c.Emit("sink", c.Document()); err != nil {
				return err
			}
			if handler(ctx, c) != nil {
				interrupted <- string(c.Document())
			}
			return nil
		})
		f.startDispatcher()
		ids := f.emit("orders", "a", "b", "c", "d", "e")
		f.revokeLease(ids[2])
		advanceClock(testLeaseDuration / 2)
		if len(interrupted) != 1 {
			t.Fatalf("%d runs were interrupted, expected 1", len(interrupted))
		}
		assertEqual(t, "interrupted run", <-interrupted, "c")
		unblock()
		assertEqual(t, "states of the other jobs", f.countStates(ids[0], ids[1], ids[3], ids[4]), stateCounts{model.Succeeded: 4})
		assertEqual(t, "progress of the lost job", f.findEntry(ids[2]).Progress, storage.Progress{})
		counts, err := f.Outcomes.Count(t.Context(), "sink")
		requireNoError(t, err)
		assertEqual(t, "emitted messages", counts[model.QueueWork], 4)
	})
}

func TestCancelInterruptsRunWithoutWaitingForRenewal(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		handler, _ := newBlockingHandler()
		f.addChannel("orders", model.Settings{Concurrency: 1}, handler)
		f.startDispatcher()
		ids := f.emit("orders", "slow", "fast")
		requireNoError(t, f.Cancel(t.Context(), ids[0].String()))
		assertEqual(t, "states", f.countStates(ids...), stateCounts{model.Cancelled: 1, model.Succeeded: 1})
	})
}
