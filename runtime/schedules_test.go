package runtime_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
)

func TestScheduleReportsRejectedTick(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		rt, ctx := s.openNode(runtime.Config{}).rt, s.Context()
		s.must(errorOf(rt.Channels().Put(ctx, "orders", runtime.Settings{Processor: "external", Schema: []byte(`{"required": ["id"]}`)})))
		s.must(errorOf(rt.Schedules().Put(ctx, "each", runtime.Schedule{Cron: "* * * * * *", Channel: "orders", Document: "{}"})))
		var info runtime.ScheduleInfo
		s.waitUntil("the schedule has ticked", func() bool {
			list, err := rt.Schedules().List(ctx)
			s.must(err)
			info = list[0]
			return !info.Last.IsZero()
		})
		if got := info.LastOutcome; got.State != runtime.Failed || got.Queue != runtime.QueueFallout || !strings.Contains(got.Error, "missing property 'id'") {
			s.Errorf("got the outcome %+v, expected a failure in fallout that names the property", got)
		}
		item, err := rt.Outcomes().Get(ctx, info.LastMessage)
		if err != nil || item.Queue != runtime.QueueFallout {
			s.Errorf("got the queue %q and the error %v for the last message, expected fallout", item.Queue, err)
		}
	})
}

func TestScheduleOverlap(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		// No worker claims the messages of these channels, so they stay unfinished.
		n, overlaps := s.openNode(runtime.Config{}), []runtime.Overlap{runtime.OverlapSkip, runtime.OverlapAllow, runtime.OverlapQueue}
		for _, overlap := range overlaps {
			name := string(overlap)
			s.must(errorOf(n.rt.Channels().Put(s.Context(), name, runtime.Settings{Processor: "external"})))
			s.must(errorOf(n.rt.Schedules().Put(s.Context(), name, runtime.Schedule{Cron: "@every 1s", Channel: name, Overlap: overlap})))
		}
		n.waitUntil("three ticks have passed", func() bool {
			return n.countQueue("allow", runtime.QueueWork) >= 3 && n.countQueue("queue", runtime.QueueWork) >= 3
		})
		for name, isBlocked := range map[string]bool{"allow": false, "queue": true} {
			items, blockedCount := n.listQueue(name, runtime.QueueWork), 0
			for _, item := range items {
				if n.getStatus(item.ID).BlockedBy != "" {
					blockedCount++
				}
			}
			expectEqual(s, name+": blocked messages", blockedCount, map[bool]int{true: len(items) - 1}[isBlocked])
		}
		unfinished := n.listQueue("skip", runtime.QueueWork)
		expectEqual(s, "messages with skip", len(unfinished), 1)
		s.must(n.rt.Cancel(s.Context(), unfinished[0].ID))
		n.waitUntil("the schedule emits again", func() bool { return n.countQueue("skip", runtime.QueueWork) == 1 })
		s.expectError(errorOf(n.rt.Schedules().Put(s.Context(), "bad", runtime.Schedule{Cron: "@daily", Channel: "skip", Overlap: "never"})), runtime.ErrInvalid, "overlap")
	})
}
