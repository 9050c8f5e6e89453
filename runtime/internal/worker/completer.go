package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// maxOutOfMemoryRetries is how often a lack of memory is attributed to the node, and uses no attempt.
// After that, the message itself may need more memory than the node has.
const maxOutOfMemoryRetries = 30

var outOfMemoryBackoff = model.Retry{Backoff: model.Duration(50 * time.Millisecond), MaxBackoff: model.Duration(30 * time.Second)}

// Completer decides what follows an attempt at one of a tenant's stored messages: a retry, a deferral, or an outcome
// with its handle_results step and routes. It fills the message's batch, which the caller commits.
type Completer struct {
	Store    *storage.TenantStore
	Catalog  *catalog.Catalog
	Producer *messaging.Producer
	Outcomes *messaging.Outcomes
	Executor *executor.Executor
	Logger   *slog.Logger
}

// completeAttempt fills m.batch according to result. After an error, the caller must release m.
func (c *Completer) completeAttempt(ctx context.Context, m *claimedMessage, result executor.StepResult) error {
	progress := &m.entry.Progress
	if result.ParkGuards != nil {
		m.releaseAt(progress.GetWaitDeadline())
		m.batch.Append(result.ParkGuards)
		return nil
	}
	outcome := storage.Outcome{Edges: result.Edges, ReturnedRegisters: result.Returned, Error: result.ErrorDetail(), ModuleVersion: m.channel.Release.Hash}
	if result.IsWritten {
		outcome.HasOutput, outcome.Document.Inline, outcome.ContentType = true, result.Document.Bytes, result.ContentType
	}
	m.appendLogs(result.Logs)
	if !progress.ExternalClaimTime.IsZero() {
		m.channel.Meters.Queued.RecordRun(result.Status, c.Store.Now().Sub(progress.ExternalClaimTime))
		c.Catalog.Usage.CountRun(m.channel.Name, &m.channel.Meters.Usage, result.Status)
		outcome.LeaseToken = m.entry.LeaseToken
		progress.ExternalClaimTime = time.Time{}
	}
	m.effects, m.attemptOutcome = result.Effects, outcome
	m.resultRows, m.traceContext = result.RecordBatch.ResultRows, result.TraceContext
	isRetryable := result.Status == abi.StatusRetry || result.Status == abi.StatusTimeout
	switch {
	case result.Status == abi.StatusCancelled:
		return result.Err
	case result.RecordBatch.NextPosition != nil:
		return c.completeRecordBatch(ctx, m, result)
	case result.DeferTimeout > 0:
		m.deferUntil(c.Store.Now().Add(result.DeferTimeout))
		m.batch.ExpectNoReply(m.entry.ID)
	case errors.Is(result.Err, budget.ErrExhausted) && progress.OutOfMemoryRetryCount < maxOutOfMemoryRetries:
		progress.OutOfMemoryRetryCount++
		c.scheduleRetry(m, outOfMemoryBackoff.Pause(progress.OutOfMemoryRetryCount))
	case c.recordThrottle(m, &result):
		c.scheduleRetry(m, result.RetryAfter)
	case isRetryable && progress.Attempts+1 < m.channel.Settings.Retry.MaxAttempts:
		progress.Attempts++
		attempt := model.Attempt{Ended: c.Store.Now().UTC(), Node: c.Executor.NodeName, Error: truncate.Text(outcome.Error, storage.MaxAttemptErrorBytes)}
		progress.ExecutionHistory = progress.ExecutionHistory.Concat(storage.ExecutionHistory{Attempts: []model.Attempt{attempt}})
		c.scheduleRetry(m, cmp.Or(result.RetryAfter, m.channel.Settings.Retry.Pause(progress.Attempts)))
	default:
		return c.finishMessage(ctx, m, outcome, progress.Attempts+1)
	}
	return nil
}

// scheduleRetry releases m to be claimable after delay, and stores its progress with the attempt's error.
func (c *Completer) scheduleRetry(m *claimedMessage, delay time.Duration) {
	m.entry.Progress.LastError, m.entry.Progress.NeedsStart = m.attemptOutcome.Error, m.entry.Progress.IsResumable()
	dueTime := c.Store.Now().Add(delay)
	if m.entry.Progress.CountOperations() > 0 {
		m.entry.Progress.RetryTime = dueTime
	}
	m.releaseAt(dueTime)
	m.batch.SaveProgress(m.entry)
}

// failMessage gives m an outcome with edge and reason, without running it again.
func (c *Completer) failMessage(ctx context.Context, m *claimedMessage, edge, reason string) error {
	progress := &m.entry.Progress
	attemptCount := progress.Attempts
	// An attempt that has started but not ended counts too.
	if m.entry.Kind == storage.QueueDeferred || m.entry.Leased || len(progress.ListWaits()) > 0 || !progress.ExternalClaimTime.IsZero() {
		attemptCount++
	}
	return c.finishMessage(ctx, m, storage.Outcome{Edges: abi.Edges{edge}, Error: reason}, attemptCount)
}

// failUnreadable fails m because of cause, an error from reading its stored data.
// It runs neither handle_results nor routes, which would receive that data.
func (c *Completer) failUnreadable(ctx context.Context, m *claimedMessage, cause error) error {
	outcome := storage.NewUnreadableOutcome(cause)
	if m.acceptsReply() {
		if err := c.attachStoredReply(ctx, m.entry, outcome); storage.IsDamaged(err) {
			outcome.ReplyDigest = malformedReplyDigest
		} else if err != nil {
			return err
		}
	}
	c.Logger.Error("a stored message is damaged", "channel", m.entry.Channel, "id", m.entry.ID.String(), "error", cause)
	m.resetBatch()
	m.batch.FinishMessage(m.entry, outcome, m.entry.Progress.Attempts, c.Store.Now())
	return nil
}

// finishMessage passes outcome through handle_results and the channel's routes, and fills m.batch with it and all effects.
func (c *Completer) finishMessage(ctx context.Context, m *claimedMessage, outcome storage.Outcome, attemptCount int) error {
	if !outcome.IsSuccess() && outcome.ReplyDigest == "" && m.acceptsReply() {
		if err := c.attachStoredReply(ctx, m.entry, &outcome); err != nil {
			return err
		}
	}
	var outputWrites storage.Batch
	if err := c.mergeBatchOutputs(ctx, m, &outputWrites, &outcome); err != nil {
		return err
	}
	handlerEffects, err := c.runResultHandler(ctx, m, &outcome, attemptCount)
	if err != nil {
		return err
	}
	routeEffects, err := c.Producer.RouteOutcome(ctx, m.channel.Settings.Routes, m.entry, &outcome, m.traceContext)
	if err != nil {
		if storage.IsOutage(err) || ctx.Err() != nil {
			return err
		}
		addRoutingError(&outcome, err)
		handlerEffects = nil
	}
	m.resetBatch()
	if outcome.IsSuccess() {
		m.batch.Append(m.effects)
	}
	if err := c.finalizeRecordFiles(ctx, m, &outputWrites, &outcome); err != nil {
		return err
	}
	m.batch.Append(handlerEffects)
	m.batch.Append(routeEffects)
	m.isolation.AddGuards(&m.batch)
	m.batch.FinishMessage(m.entry, &outcome, attemptCount, c.Store.Now())
	return nil
}

// addRoutingError turns an outcome that could not be routed into a failure, so that the message is kept for a redrive.
func addRoutingError(outcome *storage.Outcome, err error) {
	if outcome.Error != "" {
		outcome.Error += "; and "
	}
	outcome.Error += err.Error()
	if outcome.IsSuccess() || outcome.Edges.Took(abi.EdgeCancelled) {
		outcome.Edges = abi.Edges{abi.EdgeFail}
	}
}
