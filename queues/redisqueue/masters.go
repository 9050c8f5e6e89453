package redisqueue

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/internal/groupcommit"
	"github.com/sluice/sluice/queues"
)

// inspectInterval bounds the time to detect a server change that breaks no connection.
const inspectInterval = time.Second

// master is one server that accepts writes. Under Sentinel it is the current master.
// Each has its own batches, subscription and loops, so that a stalled master does not block the others.
type master struct {
	client  *redis.Client
	commits *groupcommit.Group[submission, error]
	// stallCount counts the batches that have not been acknowledged in time.
	stallCount atomic.Int64
	// busyTenant is a tenant that had groupcommit.MinBusyCount commits in the last flush, or nil.
	busyTenant atomic.Pointer[string]

	// inspectLock is held while info is refreshed.
	inspectLock chan struct{}
	info        atomic.Pointer[serverInfo]
	// needsInspection is set while info may be outdated, because the server may be down or replaced.
	needsInspection atomic.Bool
	// subscribed receives the result of the first attempt to subscribe.
	subscribed chan error

	lifetimeCtx context.Context
	cancel      context.CancelFunc
}

// sentinelAddress is the Addr of a go-redis client that gets the master from sentinels.
const sentinelAddress = "FailoverClient"

// describeAddress returns the master's address for an error or a log line.
func (m *master) describeAddress() string {
	if address := m.client.Options().Addr; address != sentinelAddress {
		return address
	}
	return "the sentinels' current master"
}

// masterSet holds the masters that a Store has used and that the Cluster still lists.
type masterSet struct {
	mu       sync.RWMutex
	byClient map[*redis.Client]*master
	closed   bool
}

func (set *masterSet) list() []*master {
	set.mu.RLock()
	defer set.mu.RUnlock()
	return slices.Collect(maps.Values(set.byClient))
}

// close flushes the pending commits.
func (set *masterSet) close() {
	set.mu.Lock()
	set.closed = true
	set.mu.Unlock()
	var closing sync.WaitGroup
	for _, m := range set.list() {
		closing.Go(m.commits.Close)
	}
	closing.Wait()
}

// findMaster returns the master of key. Requests go directly to it, since a
// ClusterClient would follow ASK to a partly migrated tenant, and send WAIT to any shard.
func (s *Store) findMaster(ctx context.Context, key string) (*master, error) {
	if s.cluster == nil {
		return s.singleMaster, nil
	}
	client, err := s.cluster.MasterForKey(ctx, key)
	if err != nil {
		s.cluster.ReloadState(ctx)
		return nil, err
	}
	return s.registerMaster(client)
}

func (s *Store) registerMaster(client *redis.Client) (*master, error) {
	set := &s.masters
	set.mu.RLock()
	m := set.byClient[client]
	set.mu.RUnlock()
	if m != nil {
		return m, nil
	}
	set.mu.Lock()
	defer set.mu.Unlock()
	m = set.byClient[client]
	if m != nil {
		return m, nil
	} else if set.closed {
		return nil, queues.ErrClosed
	}
	m = &master{client: client, inspectLock: make(chan struct{}, 1), subscribed: make(chan error, 1)}
	m.needsInspection.Store(true)
	m.lifetimeCtx, m.cancel = context.WithCancel(s.lifetimeCtx)
	config := groupcommit.Config{Limits: batchLimits, ClosedError: queues.ErrClosed}
	m.commits = groupcommit.NewGroup(config, func(submissions []submission, results []error) { s.flushCommits(m, submissions, results) })
	set.byClient[client] = m
	s.background.Go(func() { s.runSubscriber(m) })
	s.background.Go(func() {
		// m.info and m.needsInspection record a failure.
		runPeriodically(m.lifetimeCtx, func(ctx context.Context) { _, _ = s.inspect(ctx, m, true) })
		m.commits.Close()
	})
	return m, nil
}

// runPeriodically calls work every inspectInterval, with callTimeout, until lifetimeCtx ends.
func runPeriodically(lifetimeCtx context.Context, work func(context.Context)) {
	for backoff.Sleep(lifetimeCtx, inspectInterval) {
		ctx, cancel := context.WithTimeout(lifetimeCtx, callTimeout)
		work(ctx)
		cancel()
	}
}
