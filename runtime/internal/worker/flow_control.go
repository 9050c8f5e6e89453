package worker

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/executor"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// A message's throttles cost attempts once they exceed both of these, so that it cannot repeat for ever.
const (
	maxFreeThrottleCount    = 100
	maxFreeThrottleDuration = 24 * time.Hour
)

// flowRequest is the request for a message's next run, with the wait for a limit that it ends, if there is one.
type flowRequest struct {
	flow.Request
	endedWait *storage.LimitWait
}

// takeFlowRequest returns the request for m's next run, and updates m's progress as if it were granted.
func (m *claimedMessage) takeFlowRequest() flowRequest {
	progress := &m.entry.Progress
	request := flowRequest{
		Registers: m.entry.Envelope.Registers, Precedence: flow.Arrived,
		IsContinuation: progress.IsResumable() && !progress.NeedsStart, endedWait: progress.Limit,
	}
	if progress.Limit != nil {
		request.Precedence = flow.Released
	}
	progress.Limit, progress.NeedsStart = nil, false
	return request
}

// delayLimited makes m.batch leave m, whose request has been denied, in the store until it can start. After an error, the caller must release m.
func (c *Completer) delayLimited(ctx context.Context, m *claimedMessage, request flowRequest, denial *flow.LimitError) error {
	progress := &m.entry.Progress
	progress.NeedsStart = progress.IsResumable() && !request.IsContinuation
	m.resetBatch()
	wait, err := c.Executor.Limiter.AddWaiter(ctx, &m.batch, m.entry, denial)
	if wait == nil {
		return err
	}
	if request.endedWait != nil {
		wait.Since = request.endedWait.Since
		m.batch.DeleteRecord(request.endedWait.WaiterKey)
	}
	progress.Limit = wait
	m.batch.SaveProgress(m.entry)
	return nil
}

// recordThrottle reports whether result is a throttle that costs m no attempt. If so, it adds it to m's progress.
func (c *Completer) recordThrottle(m *claimedMessage, result *executor.StepResult) bool {
	if result.Err == nil {
		return false
	}
	throttled, ok := errors.AsType[*executor.ThrottledError](result.Err)
	if !ok {
		return false
	}
	now := c.Store.Now().UTC()
	history := storage.ThrottleHistory{Since: now}
	if previous := m.entry.Progress.Throttle; previous != nil {
		history = *previous
	}
	if history.Count >= maxFreeThrottleCount && now.Sub(history.Since) > maxFreeThrottleDuration {
		return false
	}
	history.Count++
	history.Until, result.RetryAfter = now.Add(throttled.Delay), throttled.Delay
	m.entry.Progress.Throttle = &history
	return true
}

func (d *Dispatcher) runLimitTask(j *job) {
	j.resetBatch()
	if err := d.Executor.Limiter.RunLimitTask(d.ClaimCtx, j.entry, &j.batch); err != nil {
		d.releaseAfterError(j, errorRetryDelay)
	}
}

// postponeIfThrottledLocked reports whether consumer's channel is throttled. If so, it schedules the next claim for the end of the throttle.
func (d *Dispatcher) postponeIfThrottledLocked(consumer *queueConsumer) bool {
	if consumer.queue.Kind != storage.QueueWork || consumer.claimsExpiredOnly {
		return false
	}
	end := d.Executor.Limiter.GetThrottleEnd(consumer.queue.Channel)
	if end.IsZero() {
		return false
	}
	delete(d.dueConsumers, consumer)
	consumer.pollTimer.Reset(end.Sub(d.Store.Now()))
	return true
}

// wakeLimitTasksLocked makes the messages that wait for a limit of the channel name follow a change to it. channel is nil if it was deleted.
func (d *Dispatcher) wakeLimitTasksLocked(name string, channel *catalog.Channel) {
	// The consumer of the deferred queue exists even while the channel is paused.
	consumer := d.consumers[storage.QueueDeferred.Of(name)]
	if consumer == nil || !consumer.channel.Settings.HasFlowLimit() {
		return
	}
	previous := consumer.channel
	if channel == nil || channel.Paused != previous.Paused ||
		channel.Settings.RateLimit != previous.Settings.RateLimit || channel.Settings.ConcurrencyLimit != previous.Settings.ConcurrencyLimit {
		// After an error, each task applies the change when its own delay ends.
		go func() { _ = d.Executor.Limiter.WakeTasks(d.ClaimCtx, name) }()
	}
}

// admitJob applies flow control to m, which is about to be handed to an external worker. If it returns false and no error, it has filled m.batch.
func (s *ExternalService) admitJob(ctx context.Context, m *claimedMessage) (isAdmitted bool, err error) {
	request := m.takeFlowRequest()
	if !m.channel.Settings.HasFlowLimit() {
		return true, nil
	}
	permit, err := s.Executor.Limiter.Acquire(ctx, m.channel, request.Request)
	if denial, ok := errors.AsType[*flow.LimitError](err); ok {
		return false, s.delayLimited(ctx, m, request, denial)
	} else if err != nil {
		return false, err
	}
	// The job's own share replaces this node's, since the worker may report to another node.
	defer permit.Release()
	err = s.setJobShare(m, time.Duration(min(m.channel.Settings.Lease, m.channel.Settings.Timeout)))
	return err == nil, err
}

// setJobShare makes m's external job hold its share of the concurrency limit for leaseDuration.
func (s *ExternalService) setJobShare(m *claimedMessage, leaseDuration time.Duration) error {
	// The margin covers the commit of the job's lease, which starts later than the share.
	const margin = time.Second
	return s.Executor.Limiter.SetJobShare(m.channel, m.entry, s.Store.Now().UTC().Add(leaseDuration+margin))
}

// releaseJobShare ends the share of m's external job. After an error of the store, it expires instead.
func (s *ExternalService) releaseJobShare(m *claimedMessage) {
	_ = s.Executor.Limiter.SetJobShare(m.channel, m.entry, time.Time{})
}

// endJobFlow applies to flow control the result of m's external job, which has been committed.
func (s *ExternalService) endJobFlow(ctx context.Context, m *claimedMessage, result *executor.StepResult) error {
	defer s.releaseJobShare(m)
	if throttled, ok := errors.AsType[*executor.ThrottledError](result.Err); ok {
		return s.Executor.Limiter.Throttle(ctx, m.channel.Name, throttled.Delay)
	}
	return nil
}
