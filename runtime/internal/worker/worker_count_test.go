package worker

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/model"
)

func TestOnlyShortJobsDelayWorkers(t *testing.T) {
	concurrency := cpuCount + 2
	for name, test := range map[string]struct {
		earlierRunTime       time.Duration
		expectedInitialCount int
	}{
		"short jobs": {maxShortRunTime / 2, max(cpuCount-1, 1)},
		"long jobs":  {2 * maxShortRunTime, concurrency},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				var startedCount atomic.Int64
				block, unblock := newBlockingHandler()
				f.addChannel("orders", model.Settings{Concurrency: concurrency}, func(ctx context.Context, c *guest.Context) error {
					if string(c.Document()) == "earlier" {
						time.Sleep(test.earlierRunTime)
						return nil
					}
					startedCount.Add(1)
					return block(ctx, c)
				})
				f.startDispatcher()
				f.emit("orders", repeatDocument("earlier", 200)...)
				advanceClock(time.Second)

				ids := f.emit("orders", repeatDocument("slow", 2*concurrency)...)
				assertEqual(t, "jobs started immediately", int(startedCount.Load()), test.expectedInitialCount)
				advanceClock(maxWorkerDelay)
				assertEqual(t, "jobs started after maxWorkerDelay", int(startedCount.Load()), concurrency)
				unblock()
				assertEqual(t, "final states", f.countStates(ids...), stateCounts{model.Succeeded: len(ids)})
			})
		})
	}
}

func TestOnePreemptedJobLeavesJobsShort(t *testing.T) {
	consumer := queueConsumer{typicalRunTime: maxShortRunTime / 2, readyJobs: []*job{{claimTime: time.Now().Add(time.Hour)}}}
	consumer.recordRunTime(time.Second)
	assertEqual(t, "delays workers after one long job", consumer.getWorkerDelay() > 0, true)
	for range 3 {
		consumer.recordRunTime(time.Second)
	}
	assertEqual(t, "delays workers after four long jobs", consumer.getWorkerDelay() > 0, false)
}
