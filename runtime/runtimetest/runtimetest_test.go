package runtimetest_test

import (
	"context"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newRuntimeWithFunction(t *testing.T, name string, process runtime.Handler) *runtimetest.Runtime {
	return runtimetest.New(t, runtime.Config{Functions: map[string]runtime.Function{name: {Process: process}}})
}

func succeed(context.Context, *guest.Context) error { return nil }

func TestChainedWaitsAndSleepsFireAtTheirTimes(t *testing.T) {
	rt, ctx := runtimetest.New(t), t.Context()
	must(rt.Notifications().Put(ctx, "never", runtime.NotifyConfig{}))
	rt.DeployGo("waiter", "testdata/waiter")
	id := must(rt.Emit(ctx, "waiter", runtime.Message{}))
	rt.Advance(71 * time.Hour)
	if status := must(rt.Status(ctx, id)); status.State != runtime.Waiting {
		t.Fatalf("an hour early: %+v", status)
	}
	rt.Advance(time.Hour)
	if status := must(rt.Status(ctx, id)); status.State != runtime.Succeeded || string(status.Document) != "24 26 72 " {
		t.Errorf("got %s, %q, %s", status.State, status.Document, status.ErrorDetail)
	}
}

func TestAdvanceStopsSelfEmittingChainAtTargetTime(t *testing.T) {
	rt := newRuntimeWithFunction(t, "tick", func(_ context.Context, c *guest.Context) error {
		return c.Emit("tick", nil, guest.EmitOptions{Delay: time.Hour})
	})
	start := rt.Now()
	must(rt.Emit(t.Context(), "tick", runtime.Message{}))
	rt.Advance(72 * time.Hour)
	if counts := must(rt.Outcomes().Count(t.Context(), "tick")); counts[runtime.QueueSuccess] != 73 || counts[runtime.QueueWork] != 1 {
		t.Errorf("got %v", counts)
	}
	if elapsed := rt.Now().Sub(start); elapsed.Truncate(time.Hour) != 72*time.Hour {
		t.Errorf("%s passed", elapsed)
	}
}

func TestDeferralsAndNotificationsExpire(t *testing.T) {
	rt, ctx := newRuntimeWithFunction(t, "late", func(_ context.Context, c *guest.Context) error {
		_, err := c.Defer(time.Hour)
		return err
	}), t.Context()
	must(rt.Notifications().Put(ctx, "offer", runtime.NotifyConfig{TTL: runtime.Duration(time.Hour), OnExpire: "late"}))
	must(rt.Notify(ctx, "offer", "key", nil))
	rt.Advance(3 * time.Hour)
	if counts := must(rt.Outcomes().Count(ctx, "late")); counts[runtime.QueueFailure] != 1 {
		t.Errorf("got %v", counts)
	}
}

func TestUnrunnableMessagesDoNotBlockAdvance(t *testing.T) {
	rt, ctx := newRuntimeWithFunction(t, "paused", succeed), t.Context()
	must(rt.Channels().Pause(ctx, "paused"))
	must(rt.Channels().Put(ctx, "external", runtime.Settings{Processor: "external"}))
	must(rt.Channels().Put(ctx, "empty", runtime.Settings{}))
	ids := map[string]string{}
	for _, channel := range []string{"paused", "external", "empty"} {
		ids[channel] = must(rt.Emit(ctx, channel, runtime.Message{}))
	}
	rt.Advance(time.Hour)
	must(rt.Channels().Resume(ctx, "paused"))
	rt.Advance(0)
	for channel, expected := range map[string]runtime.State{"paused": runtime.Succeeded, "external": runtime.Queued, "empty": runtime.Queued} {
		if got := must(rt.Status(ctx, ids[channel])).State; got != expected {
			t.Errorf("%s: got %s, expected %s", channel, got, expected)
		}
	}
}

func TestAdvanceDoesNotExpireOutcomes(t *testing.T) {
	rt, ctx := newRuntimeWithFunction(t, "quick", succeed), t.Context()
	id := must(rt.Emit(ctx, "quick", runtime.Message{}))
	rt.Advance(30 * 24 * time.Hour)
	// The runtime looks for old outcomes once a second.
	must(rt.Await(ctx, must(rt.Emit(ctx, "quick", runtime.Message{}, runtime.EmitOptions{Delay: 1200 * time.Millisecond}))))
	if status, err := rt.Status(ctx, id); err != nil || status.State != runtime.Succeeded {
		t.Errorf("got %+v, %v", status, err)
	}
}
