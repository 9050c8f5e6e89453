package runtime

import (
	"context"
	"time"

	"github.com/sluice/sluice/runtime/internal/worker"
)

// Workers serves the workers of channels whose processor is "external".
type Workers struct{ rt *Runtime }

// Workers returns the handle for external workers.
func (rt *Runtime) Workers() Workers { return Workers{rt} }

// Claim leases the channel's next message, or returns nil if none comes within
// wait. A job whose lease or timeout runs out goes to failure, and does not run again.
func (w Workers) Claim(ctx context.Context, channel string, wait time.Duration) (*Job, error) {
	return w.rt.runAdmission(func() (*Job, error) { return w.rt.tenant.externalWorkers.Claim(ctx, channel, wait) })
}

// Heartbeat renews a lease. ErrLeaseLost means that the work should stop.
func (w Workers) Heartbeat(ctx context.Context, lease string) (Lease, error) {
	return w.rt.runOperation(func() (Lease, error) { return w.rt.tenant.externalWorkers.Heartbeat(ctx, lease) })
}

// Complete ends a job with its result. It is idempotent.
func (w Workers) Complete(ctx context.Context, lease string, result Completion) error {
	return w.rt.runVoidOperation(func() error { return w.rt.tenant.externalWorkers.Complete(ctx, lease, result) })
}

// Fail ends a job that did not succeed.
func (w Workers) Fail(ctx context.Context, lease string, failure Failure) error {
	return w.rt.runVoidOperation(func() error { return w.rt.tenant.externalWorkers.Fail(ctx, lease, failure) })
}

// MessageOf returns the id of the message that lease holds.
func (Workers) MessageOf(lease string) string { return worker.GetLeaseMessageID(lease) }
