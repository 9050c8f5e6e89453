package runtime

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
)

type (
	// UsageOptions selects usage: Channels, Since, Until and Cursor.
	UsageOptions = model.UsageOptions
	// Usage is what was consumed in one hour: Runs, Failures, CPUSeconds and StoredBytes.
	Usage = model.Usage
	// ChannelUsage is a channel's Name and Usage.
	ChannelUsage = model.ChannelUsage
	// HourlyUsage is the Usage of one Hour, and that of its Channels.
	HourlyUsage = model.HourlyUsage
	// LogOptions selects entries of a tenant's log: Channels, Cursor, Limit and Wait.
	LogOptions = model.LogOptions
	// LogEntry is a LogLine of a tenant's log, with its Kind, Node, message ID and Dropped count.
	LogEntry = model.LogEntry
	// LogKind is the origin of a LogEntry.
	LogKind = model.LogKind
)

// The kinds of LogEntry.
const (
	LogGuest   = model.LogGuest
	LogFailure = model.LogFailure
	LogDropped = model.LogDropped
)

// Usage returns the tenant's usage on all nodes, oldest hour first. Other nodes' last ten seconds may be missing.
func (rt *Runtime) Usage(ctx context.Context, options ...UsageOptions) (Page[HourlyUsage], error) {
	return rt.runOperation(func() (Page[HourlyUsage], error) {
		recorder := rt.tenant.catalog.Usage
		_ = recorder.Flush(ctx) // A store that rejects writes can still report what it has.
		return recorder.Report(ctx, variadic.Merge(options))
	})
}

// Logs returns a page of the tenant's log from all nodes, oldest entry first. A line appears about
// a second after it is logged. To follow the log, pass each page's Next as the Cursor, with a Wait.
func (rt *Runtime) Logs(ctx context.Context, options ...LogOptions) (Page[LogEntry], error) {
	return rt.runOperation(func() (Page[LogEntry], error) {
		return rt.tenant.catalog.Log.Read(ctx, rt.tenant.outcomes.ShutdownCtx, variadic.Merge(options))
	})
}

func (t *tenant) isActivityFlushDue() bool {
	return t.catalog.Log.HasPending() || t.catalog.Usage.IsFlushDue()
}

// flushActivity writes the buffered log lines, and the usage if that is due. A failure is retried in a later round,
// and is not returned, since the delay after a maintenance error would postpone the work that frees a full store.
func (t *tenant) flushActivity(ctx context.Context) {
	if err := t.catalog.Log.Flush(ctx); err != nil {
		t.catalog.Logger.Debug("writing the log failed, and will be retried", "error", err)
	}
	if t.catalog.Usage.IsFlushDue() {
		if err := t.catalog.Usage.Flush(ctx); err != nil {
			t.catalog.Logger.Debug("writing the usage failed, and will be retried", "error", err)
		}
	}
}

// flushActivityAtShutdown writes every tenant's remaining usage and log lines, within shutdownGracePeriod.
func (n *node) flushActivityAtShutdown(ctx context.Context) {
	const concurrency = 256
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGracePeriod)
	defer cancel()
	var flushes errgroup.Group
	flushes.SetLimit(concurrency)
	for _, t := range n.tenants.listOpen() {
		if t.catalog.Store.ResetActivity() {
			t.catalog.Usage.ScheduleFlush()
		}
		flushes.Go(func() error { return t.catalog.Usage.Flush(ctx) })
		flushes.Go(func() error { return t.catalog.Log.Flush(ctx) })
	}
	if err := flushes.Wait(); err != nil {
		n.config.Logger.Warn("this node's latest usage or log lines could not be stored", "error", err)
	}
}
