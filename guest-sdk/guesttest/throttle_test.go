package guesttest_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

func TestWrappedThrottleIsReported(t *testing.T) {
	result := guesttest.Run(func(*guest.Context) error { return fmt.Errorf("billing: %w", guest.Throttle(time.Minute)) }, guesttest.Message{}, nil)
	if !result.Throttled || !result.Retry || result.RetryAfter != time.Minute {
		t.Errorf("got %+v, expected a throttle of 1m", result)
	}
}
