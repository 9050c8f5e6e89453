package backoff

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

const ms = time.Millisecond

var errInjected = errors.New("injected failure")

func TestNextDelayDoublesUpToMaxDelay(t *testing.T) {
	for _, test := range []struct {
		retrier  Retrier
		expected []time.Duration
	}{
		{Retrier{}, []time.Duration{10 * ms, 20 * ms, 40 * ms, 80 * ms, 160 * ms, 320 * ms, 640 * ms, time.Second, time.Second}},
		{Retrier{InitialDelay: 25 * ms, MaxDelay: 60 * ms}, []time.Duration{25 * ms, 50 * ms, 60 * ms, 60 * ms}},
		{Retrier{InitialDelay: 25 * ms, MaxDelay: 25 * ms}, []time.Duration{25 * ms, 25 * ms}},
	} {
		// The second series checks Reset.
		for series := range 2 {
			var delays []time.Duration
			for range test.expected {
				delays = append(delays, test.retrier.NextDelay())
			}
			if !slices.Equal(delays, test.expected) {
				t.Errorf("series %d: got delays %v, expected %v", series, delays, test.expected)
			}
			test.retrier.Reset()
		}
	}
}

func TestWaitAfterFailureReturnsWhenContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 35*ms)
		defer cancel()
		var retrier Retrier
		start, retryCount := time.Now(), 0
		for retrier.WaitAfterFailure(ctx, errInjected) {
			retryCount++
		}
		if elapsed := time.Since(start); retryCount != 2 || elapsed != 35*ms {
			t.Errorf("got %d retries in %s, expected 2 in 35ms", retryCount, elapsed)
		}
	})
}

func TestRunPeriodicallyLogsFirstFailureAndRecovery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log strings.Builder
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		results := []error{nil, errInjected, errInjected, errInjected, nil, nil}
		retrier := Retrier{Logger: slog.New(slog.NewTextHandler(&log, nil)), Operation: "polling"}
		RunPeriodically[struct{}](ctx, time.Second, nil, retrier, func(context.Context) error {
			err := results[0]
			results = results[1:]
			if len(results) == 0 {
				cancel()
			}
			return err
		})
		lines := strings.Split(strings.TrimSpace(log.String()), "\n")
		if len(lines) != 2 || !strings.Contains(lines[0], "polling failed") || !strings.Contains(lines[1], "polling works again") {
			t.Errorf("got log lines %q, expected one failure and one recovery", lines)
		}
	})
}
