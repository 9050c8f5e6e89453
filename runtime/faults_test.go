package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// interceptingStore calls before at the start of each Commit and Claim.
type interceptingStore struct {
	queues.Store
	before func()
}

func (s interceptingStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	s.before()
	return s.Store.Commit(ctx, tenant, commit)
}

func (s interceptingStore) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	s.before()
	return s.Store.Claim(ctx, tenant, claim)
}

// nonClosingStore ignores Close, so that several nodes can share the store.
type nonClosingStore struct{ queues.Store }

func (nonClosingStore) Close() error { return nil }

func TestNodeStalledPastLeaseCannotCommit(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		shared, next, rerun := s.openStore(), newSink(), newBlocker()
		s.Cleanup(func() { s.must(shared.Close()) })
		stalled, stall := context.WithCancel(context.Background())
		defer stall()
		resumed, resume := context.WithCancel(context.Background())
		defer resume()
		first := s.openNode(runtime.Config{
			Store: interceptingStore{nonClosingStore{shared}, func() {
				if stalled.Err() != nil {
					<-resumed.Done()
				}
			}},
			Lease: 200 * time.Millisecond,
			Functions: functions{"next": next.newFunction(), "f": newFunction(func(c *guest.Context) error {
				stall()
				return c.Emit("next", []byte("from the stalled node"))
			})},
		})
		id := first.emit("f", "")
		receive(s, stalled.Done())
		second := s.openNode(runtime.Config{Store: nonClosingStore{shared}, Lease: time.Hour, Functions: functions{
			"next": next.newFunction(),
			"f": {Process: func(ctx context.Context, c *guest.Context) error {
				return errors.Join(rerun.newFunction().Process(ctx, c), c.Emit("next", []byte("from its successor")))
			}},
		}})
		receive(s, rerun.entered)

		// Close waits for the stale commit, so that commit happens while the second node holds the lease.
		resume()
		s.must(first.rt.Close(s.Context()))
		expectEqual(s, "state", second.getStatus(id).State, runtime.Running)
		close(rerun.release)
		expectEqual(s, "state", second.await(id).State, runtime.Succeeded)
		next.expectDocuments(second, "next", "from its successor")
	})
}

func TestMalformedEntryFailsWithoutBlockingQueue(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store, seen := s.openStore(), newSink()
		n := s.openNode(runtime.Config{Store: store, Functions: functions{"f": seen.newFunction()}})
		malformed := queues.Item{ID: queues.NewID(), Queue: queues.Queue{Kind: queues.Work, Name: string(runtime.QueueWork) + "/f"}, Body: []byte("junk")}
		s.must(store.Commit(s.Context(), n.rt.TenantName(), &queues.Commit{Puts: []queues.Item{malformed}}))
		n.emit("f", "good")
		seen.expectDocuments(n, "f", "good")
		n.expectResult(n.getStatus(malformed.ID.String()).Result, "fail_operation", "cannot be read")
	})
}

// lineCounter is an io.Writer that counts log lines.
type lineCounter struct{ atomic.Int64 }

func (c *lineCounter) Write(line []byte) (int, error) {
	c.Add(1)
	return len(line), nil
}

func TestStoreOutageBoundsRetriesAndLogging(t *testing.T) {
	t.Parallel()
	s := storeFixture{T: t, redis: redistest.StartWithOptions(t, redistest.Options{Durable: true})}
	var (
		storeCallCount atomic.Int64
		lines          lineCounter
	)
	slow := newBlocker()
	n := s.openNode(runtime.Config{
		Store: interceptingStore{s.openStore(), func() { storeCallCount.Add(1) }}, Logger: slog.New(slog.NewTextHandler(&lines, nil)),
		Functions: functions{"slow": slow.newFunction(), "quick": newSink().newFunction()},
	})
	n.patchChannel("slow", `{"concurrency": 10}`)
	var ids []string
	for range 30 {
		ids = append(ids, n.emit("slow", ""))
	}
	s.waitUntil("the slots are full", func() bool { return len(slow.entered) == 10 })

	s.redis.Kill()
	storeCallCount.Store(0)
	start := time.Now()
	close(slow.release)
	n.expectError(errorOf(n.rt.Health(t.Context())), runtime.ErrUnavailable, "Redis")
	n.expectError(errorOf(n.rt.Emit(t.Context(), "quick", newMessage(""))), runtime.ErrUnavailable, "Redis")
	n.expectResult(n.call("quick", ""), "success", "")
	time.Sleep(500 * time.Millisecond) // The window over which the retry rate is measured.
	if callCount, lineCount := storeCallCount.Load(), lines.Load(); float64(callCount) > 200*time.Since(start).Seconds() || lineCount > 10 {
		t.Errorf("got %d store calls and %d log lines in %s, expected at most 200 calls a second and 10 lines", callCount, lineCount, time.Since(start))
	}

	s.redis.Start()
	s.waitUntil("the node is ready", func() bool { return errorOf(n.rt.Health(t.Context())) == nil })
	for _, id := range ids {
		expectEqual(t, "state", n.await(id).State, runtime.Succeeded)
	}
}

func TestFullRedisRejectsEmitsAndDrains(t *testing.T) {
	t.Parallel()
	seen := newSink()
	s := newRedisFixture(t)
	n := s.openNode(runtime.Config{Functions: functions{"f": seen.newFunction()}})
	n.emit("f", "accepted", runtime.EmitOptions{Delay: 100 * time.Millisecond})
	s.must(s.redis.AdminClient().ConfigSet(t.Context(), "maxmemory", "1").Err())
	n.expectError(errorOf(n.rt.Emit(t.Context(), "f", newMessage("refused"))), runtime.ErrStoreFull, "maxmemory")
	n.call("f", "called")
	seen.expectDocuments(n, "f", "accepted", "called")
	s.must(s.redis.AdminClient().ConfigSet(t.Context(), "maxmemory", "0").Err())
	n.emit("f", "later")
	seen.expectDocuments(n, "f", "later")
}

func TestFullRedisAcceptsDeploymentOfStoredVersion(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	n := s.openNode(runtime.Config{})
	deploy := func(id, output string) error {
		script := newJavaScript(fmt.Sprintf("export default () => %q", output))
		return errorOf(n.rt.Deploy(t.Context(), runtime.Channel{Name: "c", Script: &script, DeploymentID: id}))
	}
	s.must(deploy("first", "one"))
	s.must(deploy("second", "two"))
	s.must(s.redis.AdminClient().ConfigSet(t.Context(), "maxmemory", "1").Err())
	n.expectError(deploy("third", "three"), runtime.ErrStoreFull, "maxmemory")
	s.must(deploy("fourth", "one"))
	expectEqual(t, "the output", string(n.call("c", "").Document), "one")
}

func TestBusyNodeClosesWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	s, slow := newRedisFixture(t), newBlocker()
	n := s.openNode(runtime.Config{Functions: functions{"slow": slow.newFunction()}})
	n.emit("slow", "")
	receive(t, slow.entered)
	s.redis.Kill()
	grace, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	closed := make(chan error, 1)
	go func() { closed <- n.rt.Close(grace) }()
	s.must(receive(t, closed))
}

// This test is not parallel, because under the race detector its waiters use a whole core.
func TestChannelsAndWaitersShareConnectionPool(t *testing.T) {
	const channels, waiters = 200, 5000
	s := newRedisFixture(t)
	n := s.openNode(runtime.Config{Functions: functions{"f": newSink().newFunction()}})
	for i := range channels {
		s.must(errorOf(n.rt.Channels().Put(t.Context(), fmt.Sprint("c", i), runtime.Settings{Processor: "f"})))
	}
	n.putNotifyConfig(runtime.NotifyConfig{})
	var waiting sync.WaitGroup
	defer waiting.Wait()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for i := range waiters {
		waiting.Go(func() { n.waitForData(ctx, strconv.Itoa(i), 5*waitTimeout) })
	}
	s.waitUntil("all are waiting", func() bool { return len(n.listWaiters()) == waiters })

	latencies := make([]time.Duration, channels)
	for i := range latencies {
		start := time.Now()
		n.await(n.emit(fmt.Sprint("c", i), ""))
		latencies[i] = time.Since(start)
	}
	slices.Sort(latencies)
	if median := latencies[channels/2]; median > 250*time.Millisecond {
		t.Errorf("got a median latency of %s from emit to outcome, expected at most 250ms", median)
	}
	const pool, subscription, admin = 8, 1, 1
	connected, err := strconv.Atoi(s.redis.AdminClient().InfoMap(t.Context(), "clients").Item("Clients", "connected_clients"))
	if err != nil || connected > pool+subscription+admin {
		t.Errorf("Redis has %d connections (%v)", connected, err)
	}
}
