package redisqueue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// waitTimeout exceeds the sync interval of appendfsync everysec, and is below attemptTimeout.
const waitTimeout = 1500 * time.Millisecond

// ackPolicy is the confirmations that a commit needs before it is acknowledged.
type ackPolicy struct {
	replicaCount int
	waitsForSync bool
}

// ackTimeoutError means that a commit was not confirmed within waitTimeout. It is not retried.
type ackTimeoutError struct{ error }

func (a *ackPolicy) requiresWait() bool { return a.replicaCount > 0 || a.waitsForSync }

// queueWaits adds WAITAOF and WAIT to pipe; they cover only the earlier writes of the same connection. Call check
// after pipe has run.
func (a *ackPolicy) queueWaits(ctx context.Context, pipe redis.Pipeliner) (check func() error) {
	var synced, replicated *redis.Cmd
	if a.waitsForSync {
		synced = pipe.Do(ctx, "waitaof", 1, 0, waitTimeout.Milliseconds())
	}
	if a.replicaCount > 0 {
		replicated = pipe.Do(ctx, "wait", a.replicaCount, waitTimeout.Milliseconds())
	}
	return func() error {
		if synced != nil {
			if counts, err := synced.Int64Slice(); err != nil {
				return err
			} else if counts[0] < 1 {
				return ackTimeoutError{errors.New("the commit was not synced to the append-only file in time")}
			}
		}
		if replicated != nil {
			if count, err := replicated.Int(); err != nil {
				return err
			} else if count < a.replicaCount {
				return ackTimeoutError{fmt.Errorf("the commit reached %d of %d replicas in time", count, a.replicaCount)}
			}
		}
		return nil
	}
}
