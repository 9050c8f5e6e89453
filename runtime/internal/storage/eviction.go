package storage

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/queues"
)

const (
	// evictionBytes is the number of bytes that one eviction removes from a log.
	evictionBytes = 2 << 20
	// fullStoreLogInterval is the minimum interval between two identical log messages about a full store.
	fullStoreLogInterval = 10 * time.Second
)

// evictingStore lets accepted messages finish in a full store, even if their results are larger than their inputs.
// It frees space by removing the oldest outcomes of the largest log (see LogQueueKinds) before their retention ends.
type evictingStore struct {
	queues.Store
	client *Client

	mu sync.Mutex
	// evictionCount lets the commits that failed together share one eviction.
	evictionCount                     atomic.Int64
	evictionLoggedAt, failureLoggedAt time.Time
}

func (s *evictingStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	for {
		evictionCount := s.evictionCount.Load()
		err := s.Store.Commit(ctx, tenant, commit)
		if !commit.Draining || !errors.Is(err, queues.ErrFull) || !s.evictOutcomes(ctx, evictionCount, err) {
			return err
		}
	}
}

// evictOutcomes trims the largest log, unless another eviction has run since the caller read evictionCount.
// It reports whether space has been freed.
func (s *evictingStore) evictOutcomes(ctx context.Context, evictionCount int64, cause error) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.evictionCount.Load() != evictionCount {
		return true
	}
	tenant, log := s.findLargestLog(ctx)
	trim := queues.Trim{Queue: log.Queue, MaxBytes: max(log.Bytes-evictionBytes, 1)}
	if log.Bytes <= 1 || commitTrim(ctx, s.Store, tenant, trim) != nil {
		if shouldLog(&s.failureLoggedAt) {
			s.client.Logger.Error("accepted messages cannot finish until space is freed; they are kept, and will be retried", "error", cause)
		}
		return false
	}
	s.evictionCount.Add(1)
	if shouldLog(&s.evictionLoggedAt) {
		s.client.Logger.Warn("removing the oldest outcomes early, so that accepted messages can finish", "tenant", tenant, "queue", log.Queue.Name, "error", cause)
	}
	return true
}

// shouldLog reports whether fullStoreLogInterval has passed since *loggedAt, and if so sets it to now.
func shouldLog(loggedAt *time.Time) bool {
	if time.Since(*loggedAt) < fullStoreLogInterval {
		return false
	}
	*loggedAt = time.Now()
	return true
}

// findLargestLog returns the largest evictable queue of the tenants that this node has opened.
func (s *evictingStore) findLargestLog(ctx context.Context) (owner string, largest queues.QueueUsage) {
	router := s.client.wakeups
	router.mu.RLock()
	tenants := slices.Collect(maps.Keys(router.activityFlags))
	router.mu.RUnlock()
	for _, tenant := range tenants {
		usage, _ := s.Measure(ctx, tenant) // After an error, usage is empty and the tenant is skipped.
		for _, queue := range usage.Queues {
			if queue.Bytes > largest.Bytes && slices.Contains(evictableQueueKinds, parseQueueName(queue.Queue.Name).Kind) {
				owner, largest = tenant, queue
			}
		}
	}
	return owner, largest
}
