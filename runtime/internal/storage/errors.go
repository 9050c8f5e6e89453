package storage

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// ConflictError is the failure of a commit whose guard found a record or an entry modified since it was read.
type ConflictError struct {
	// Key is set if ExpectVersion failed for that record.
	Key string
	// Queue is set if ExpectNoEntryWithKey failed for that queue.
	Queue QueueRef
}

func (e *ConflictError) Error() string {
	switch {
	case e.Key != "":
		return fmt.Sprintf("commit conflict: record %.200q was modified", e.Key)
	case e.Queue != QueueRef{}:
		return fmt.Sprintf("commit conflict: queue %q has an entry with the key", e.Queue.toQueue().Name)
	default:
		return "commit conflict: an entry was added, moved or removed concurrently"
	}
}

// QueueFullError is the failure of ExpectMaxDepth or ExpectEmpty.
type QueueFullError struct{ Channel string }

func (e *QueueFullError) Error() string { return fmt.Sprintf("the channel %q is full", e.Channel) }

// LeaseLostError is the failure of ExpectOwnership for a message that another node has claimed, or that was cancelled.
type LeaseLostError struct{ ID ID }

func (e *LeaseLostError) Error() string { return fmt.Sprintf("the lease on message %s was lost", e.ID) }

// IsConflict reports whether err is a *ConflictError.
func IsConflict(err error) bool {
	_, ok := errors.AsType[*ConflictError](err)
	return ok
}

// IsLeaseLost reports whether err is a *LeaseLostError.
func IsLeaseLost(err error) bool {
	_, ok := errors.AsType[*LeaseLostError](err)
	return ok
}

// IsOutage reports whether the store is unavailable or full, so that a retry may succeed.
func IsOutage(err error) bool {
	return errors.Is(err, model.ErrUnavailable) || errors.Is(err, model.ErrStoreFull)
}

// translateError wraps a driver's error in the matching public error code.
func translateError(err error) error {
	switch {
	case err == nil, errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded), IsDamaged(err):
		return err
	case errors.Is(err, queues.ErrFull):
		return model.ErrStoreFull.Errorf("%w; free some space, or purge outcome queues", err)
	case errors.Is(err, queues.ErrBadCursor):
		return model.ErrInvalid.Errorf("%w", err)
	case errors.Is(err, queues.ErrClosed):
		return model.ErrClosed.Errorf("%w", err)
	default:
		return model.ErrUnavailable.Errorf("%w", err)
	}
}

// translateConflict returns the error for the guard of commit that failed.
func (s *TenantStore) translateConflict(commit *queues.Commit, conflict *queues.ConflictError) error {
	switch conflict.Guard {
	case queues.GuardBytes:
		return s.newQuotaError()
	case queues.GuardLease:
		return &LeaseLostError{commit.LeaseGuards[conflict.Index].ID}
	case queues.GuardDepth:
		return &QueueFullError{parseQueueName(commit.DepthGuards[conflict.Index].Queues[0].Name).Channel}
	case queues.GuardVersion:
		key := commit.VersionGuards[conflict.Index].Key
		if isStateGuard(key) {
			return newStateConflictError(key)
		}
		return &ConflictError{Key: key}
	case queues.GuardEmpty:
		return &ConflictError{Queue: parseQueueName(commit.EmptyGuards[conflict.Index].Queue.Name)}
	default:
		return &ConflictError{}
	}
}
