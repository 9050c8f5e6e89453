// Package backoff provides the delays of retry loops and periodic tasks.
package backoff

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	exponential "github.com/cenkalti/backoff/v7"
)

const (
	defaultInitialDelay = 10 * time.Millisecond
	defaultMaxDelay     = time.Second
)

// Retrier tracks the consecutive failures of one loop, and doubles the delay after each.
// The zero value is ready to use. It is not safe for concurrent use.
type Retrier struct {
	// InitialDelay defaults to 10 ms, and MaxDelay to 1 s.
	InitialDelay, MaxDelay time.Duration
	// Logger, unless nil, receives the first failure of a series and the recovery from it.
	Logger *slog.Logger
	// Operation names the loop in those log records, such as "claiming messages".
	Operation string

	isFailing bool
	schedule  exponential.ExponentialBackOff
}

// NextDelay records a failure, and returns the delay before the next attempt.
func (r *Retrier) NextDelay() time.Duration {
	if !r.isFailing {
		r.isFailing = true
		r.schedule = exponential.ExponentialBackOff{
			InitialInterval: cmp.Or(r.InitialDelay, defaultInitialDelay),
			MaxInterval:     cmp.Or(r.MaxDelay, defaultMaxDelay),
			Multiplier:      2,
		}
	}
	return r.schedule.NextBackOff()
}

// WaitAfterFailure records the failure err and sleeps for NextDelay. It returns false if ctx ends first.
func (r *Retrier) WaitAfterFailure(ctx context.Context, err error) bool {
	if !r.isFailing && r.Logger != nil && ctx.Err() == nil {
		r.Logger.Warn(r.Operation+" failed, and will be retried", "error", err)
	}
	return Sleep(ctx, r.NextDelay())
}

// Reset records a success, so that the next failure waits for InitialDelay.
func (r *Retrier) Reset() {
	if r.isFailing && r.Logger != nil {
		r.Logger.Info(r.Operation + " works again")
	}
	r.isFailing = false
}

// HandleResult calls Reset if err is nil, and WaitAfterFailure otherwise.
func (r *Retrier) HandleResult(ctx context.Context, err error) {
	if err == nil {
		r.Reset()
		return
	}
	r.WaitAfterFailure(ctx, err)
}

// Sleep waits for duration. It returns false if ctx ends first.
func Sleep(ctx context.Context, duration time.Duration) bool {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// RunPeriodically calls task at each interval and on each receive from wakeups, which
// may be nil, until ctx ends. After an error from task it first waits for retrier's delay.
func RunPeriodically[T any](ctx context.Context, interval time.Duration, wakeups <-chan T, retrier Retrier, task func(context.Context) error) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-wakeups:
		}
		retrier.HandleResult(ctx, task(ctx))
	}
}
