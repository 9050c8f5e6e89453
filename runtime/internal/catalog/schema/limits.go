package schema

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/model"
)

// chargeStepBytes is how much a check allocates between charges to the budget.
const chargeStepBytes = 64 << 10

// checkLimits bounds the time and memory of one check.
type checkLimits struct {
	ctx      context.Context
	timeout  model.Duration
	deadline time.Time

	memory                       *budget.Budget
	allocatedBytes, chargedBytes int64
}

func newCheckLimits(ctx context.Context, memory *budget.Budget, timeout model.Duration) *checkLimits {
	return &checkLimits{ctx: ctx, timeout: timeout, deadline: time.Now().Add(time.Duration(timeout)), memory: memory}
}

// checkDeadline returns an error once the timeout has passed or the context has ended.
func (l *checkLimits) checkDeadline() error {
	if time.Until(l.deadline) <= 0 {
		return l.newTimeoutError()
	}
	return l.ctx.Err()
}

func (l *checkLimits) newTimeoutError() error {
	return fmt.Errorf("the check did not finish within the timeout of %s: simplify the schema's patterns and alternatives, or send a smaller document", l.timeout)
}

// allocate charges bytes until releaseMemory. A nil receiver has no limit.
func (l *checkLimits) allocate(bytes int) error {
	if l == nil {
		return nil
	}
	l.allocatedBytes += int64(bytes)
	uncharged := l.allocatedBytes - l.chargedBytes
	if uncharged < chargeStepBytes {
		return nil
	}
	if limit := l.memory.Limit(); l.allocatedBytes > limit {
		return fmt.Errorf("the check needs more than the memory limit of %s: send a smaller document, or raise the limit", model.Size(limit))
	}
	if err := l.memory.TryAcquire(uncharged); err != nil {
		return err
	}
	l.chargedBytes = l.allocatedBytes
	return nil
}

// free lets later allocations reuse bytes that have been charged.
func (l *checkLimits) free(bytes int) { l.allocatedBytes -= int64(bytes) }

func (l *checkLimits) releaseMemory() { l.memory.Release(l.chargedBytes) }
