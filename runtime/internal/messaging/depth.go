package messaging

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// depthTTL is how long a measured depth is cached.
	depthTTL = 250 * time.Millisecond
	// fullDepthTTL replaces depthTTL for a channel that appears full, since it may have drained.
	fullDepthTTL = 10 * time.Millisecond
	// depthEvictionThreshold is the number of cached depths above which expired ones are evicted.
	depthEvictionThreshold = 4096
)

// depthCache estimates the depth of channels, so that a processor's emit rarely reads the store.
type depthCache struct {
	mu        sync.Mutex
	byChannel map[string]depthEstimate
}

type depthEstimate struct {
	// messageCount is the measured depth plus this node's reservations since measuredAt.
	messageCount int64
	measuredAt   time.Time
}

// reserveCapacity counts one more message in channel, or returns ErrQueueFull if its estimated depth has reached maxDepth.
func (p *Producer) reserveCapacity(ctx context.Context, channel string, maxDepth int64) error {
	isReserved, isCached := p.depths.tryReserve(channel, maxDepth, nil)
	if !isCached {
		messageCount, err := p.Store.MeasureDepth(ctx, channel)
		if err != nil {
			return err
		}
		isReserved, _ = p.depths.tryReserve(channel, maxDepth, &depthEstimate{messageCount, time.Now()})
	}
	if !isReserved {
		return newQueueFullError(channel)
	}
	return nil
}

// tryReserve increments the estimate for channel if it is below maxDepth.
// It replaces an expired estimate with measurement, or returns false twice if that is nil.
func (c *depthCache) tryReserve(channel string, maxDepth int64, measurement *depthEstimate) (isReserved, isCached bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	estimate := c.byChannel[channel]
	if age := time.Since(estimate.measuredAt); age > depthTTL || (estimate.messageCount >= maxDepth && age > fullDepthTTL) {
		if measurement == nil {
			return false, false
		}
		estimate = *measurement
		if c.byChannel == nil {
			c.byChannel = map[string]depthEstimate{}
		}
		if len(c.byChannel) > depthEvictionThreshold {
			maps.DeleteFunc(c.byChannel, func(_ string, cached depthEstimate) bool { return time.Since(cached.measuredAt) > depthTTL })
		}
	}
	isReserved = estimate.messageCount < maxDepth
	if isReserved {
		estimate.messageCount++
	}
	c.byChannel[channel] = estimate
	return isReserved, true
}

func (c *depthCache) invalidate(channel string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byChannel, channel)
}

func newQueueFullError(channel string) error {
	return model.ErrQueueFull.Errorf("the channel %q holds its maxDepth of unfinished and failed messages: retry later, redrive or purge its failures, or raise maxDepth", channel)
}

// addDepthGuards makes batch fail if submissions would take a channel above its maxDepth. It returns their longest WaitForRoom.
func addDepthGuards(batch *storage.Batch, submissions []Submission) (waitTimeout time.Duration, err error) {
	unguardedCounts := make(map[string]int64, 1)
	for i := range submissions {
		unguardedCounts[submissions[i].Channel]++
		waitTimeout = max(waitTimeout, submissions[i].Options.WaitForRoom)
	}
	for i := range submissions {
		channel := submissions[i].target
		count := unguardedCounts[channel.Name]
		if count == 0 {
			continue
		}
		if count > channel.Settings.MaxDepth {
			return 0, model.ErrTooLarge.Errorf("there are more messages for %q than its maxDepth of %d: send a smaller batch", channel.Name, channel.Settings.MaxDepth)
		}
		batch.ExpectMaxDepth(channel.DepthQueues, channel.Settings.MaxDepth-count)
		unguardedCounts[channel.Name] = 0
	}
	return waitTimeout, nil
}

// retryWhileFull calls operation, and retries it for up to timeout while it returns ErrQueueFull.
func (p *Producer) retryWhileFull(ctx context.Context, timeout time.Duration, operation func() error) error {
	err := operation()
	if timeout <= 0 || !errors.Is(err, model.ErrQueueFull) {
		return err
	}
	waitCtx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer context.AfterFunc(p.ShutdownCtx, cancel)()
	retrier := backoff.Retrier{InitialDelay: fullDepthTTL, MaxDelay: depthTTL}
	for errors.Is(err, model.ErrQueueFull) && retrier.WaitAfterFailure(waitCtx, err) {
		err = operation()
	}
	return err
}
