package redisqueue

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/queues"
)

const (
	// maxAttempts bounds how often a request is sent when its connection breaks.
	maxAttempts = 3
	// These give the client time to discover a new master. It reloads its slot map at most five times a second.
	maxRedirections = 12
	redirectDelay   = 25 * time.Millisecond
)

var (
	errFull      = fmt.Errorf("%w: Redis has reached its maxmemory; raise it, or remove messages", queues.ErrFull)
	errMigrating = fmt.Errorf("%w: the tenant's slot is moving between Redis masters; try again after the migration", queues.ErrUnavailable)
	errNoMaster  = errors.New("the Cluster has no master with slots")
)

// attemptFunc makes one attempt on an inspected master. isRetry is true if Redis may have received an earlier attempt.
type attemptFunc func(ctx context.Context, m *master, server *serverInfo, isRetry bool) error

// runWithRetries calls attempt on the master of key, and retries after a connection error or a change of master, within callTimeout.
func (s *Store) runWithRetries(ctx context.Context, key string, attempt attemptFunc) error {
	if s.lifetimeCtx.Err() != nil {
		return queues.ErrClosed
	}
	timeoutCtx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	for failureCount, redirectCount := 0, 0; ; {
		var server *serverInfo
		m, err := s.findMaster(timeoutCtx, key)
		if err == nil {
			server, err = s.inspect(timeoutCtx, m, false)
		}
		if err == nil {
			err = attempt(timeoutCtx, m, server, failureCount+redirectCount > 0)
		}
		if err == nil {
			return nil
		}
		_, moved := redis.IsMovedError(err)
		switch {
		case m == nil || timeoutCtx.Err() != nil:
		case moved || redis.IsReadOnlyError(err) || errors.Is(err, errReplica):
			s.invalidateMaster(m)
			redirectCount++
			if redirectCount < maxRedirections && backoff.Sleep(timeoutCtx, redirectDelay) {
				continue
			}
		case !isServerReply(err):
			s.invalidateMaster(m)
			failureCount++
			if failureCount < maxAttempts {
				continue
			}
		}
		return s.translateError(ctx, err)
	}
}

// invalidateMaster forces an inspection of m before its next use, and a reload of the Cluster's slot map.
func (s *Store) invalidateMaster(m *master) {
	m.needsInspection.Store(true)
	if s.cluster != nil && s.lifetimeCtx.Err() == nil {
		s.cluster.ReloadState(s.lifetimeCtx)
	}
}

// isServerReply reports whether err is based on a reply, as opposed to a connection error.
func isServerReply(err error) bool {
	_, isRedisError := errors.AsType[redis.Error](err)
	return isRedisError || errors.As(err, new(unsupportedServerError)) || errors.As(err, new(ackTimeoutError))
}

// translateError converts an error from go-redis to one of the errors of package queues.
func (s *Store) translateError(ctx context.Context, err error) error {
	if s.lifetimeCtx.Err() != nil {
		return queues.ErrClosed
	}
	switch _, isAsk := redis.IsAskError(err); {
	case ctx.Err() != nil:
		return ctx.Err()
	case isOutOfMemory(err):
		return errFull
	case redis.HasErrorPrefix(err, newerFormatCode):
		return fmt.Errorf("%w: %w; upgrade", queues.ErrUnavailable, queues.ErrNewerFormat)
	case isAsk || redis.IsTryAgainError(err):
		return errMigrating
	default:
		// The cause is not wrapped, so that callTimeout is not mistaken for the caller's deadline.
		return fmt.Errorf("%w: Redis: %s", queues.ErrUnavailable, describeWithRemedy(err))
	}
}
