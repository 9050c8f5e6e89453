package runtimetest_test

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

func TestAdvancePassesThrottle(t *testing.T) {
	var runCount atomic.Int64
	rt := runtimetest.New(t, runtime.Config{Functions: map[string]runtime.Function{"api": {Process: func(context.Context, *guest.Context) error {
		if runCount.Add(1) == 1 {
			return guest.Throttle(time.Hour)
		}
		return nil
	}}}})
	for range 2 {
		if _, err := rt.Emit(t.Context(), "api", runtime.Message{}); err != nil {
			t.Fatal(err)
		}
		rt.Advance(time.Minute)
	}
	if got := runCount.Load(); got != 1 {
		t.Errorf("got %d runs during the throttle, expected 1", got)
	}
	rt.Advance(58 * time.Minute)
	if got := runCount.Load(); got != 3 {
		t.Errorf("got %d runs after the throttle, expected 3", got)
	}
}
