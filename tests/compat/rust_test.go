package compat

import (
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
)

func TestRustThrottleUsesNoAttempt(t *testing.T) {
	t.Parallel()
	s := newSuite(t, guests["rust"](t))
	status := s.getStatus(s.emitAndRun("", "process=throttle"))
	if status.State != runtime.Queued || status.Attempts != 0 || status.Limited == nil {
		t.Fatalf("got %+v, expected a throttled message with no attempt", status)
	}
	if delay := status.Limited.Until.Sub(status.Limited.Since).Round(10 * time.Second); delay != 90*time.Second {
		t.Errorf("got a throttle of %s, expected 1m30s", delay)
	}
}
