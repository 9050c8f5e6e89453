package runtime_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

func TestEmitStoresOutcome(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.deployScript(runtime.Settings{}, "a")
		status := n.await(n.emit("a", "set return.total 5\nset return.edgename review\nget sys.id"))
		n.expectResult(status.Result, "success,review", "sys.id="+status.ID)
		expectEqual(s, "total", status.Registers["called.total"], "5")
		expectEqual(s, "attempts", status.Attempts, 1)
		expectEqual(s, "state", n.getStatus(status.ID).State, runtime.Succeeded)

		status = n.await(n.emit("a", "fail no stock"))
		n.expectResult(status.Result, "fail_operation", "no stock")
		expectEqual(s, "state", status.State, runtime.Failed)

		n.expectError(errorOf(n.rt.Emit(s.Context(), "absent", newMessage(""))), runtime.ErrChannelNotFound, "absent")
		for _, id := range []string{"nonsense", queues.NewID().String()} {
			n.expectError(errorOf(n.rt.Await(s.Context(), id)), runtime.ErrNotFound, id)
		}
	})
}

func TestDocumentsRoundTripAtChunkBoundaries(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"reverse": newFunction(func(c *guest.Context) error {
			reversed := slices.Clone(c.Document())
			slices.Reverse(reversed)
			c.SetDocument(reversed)
			return nil
		})}})
		for _, size := range []int{0, 1, 256 << 10, 256<<10 + 1, 512 << 10, 4<<20 + 1} {
			document := make([]byte, size)
			_, _ = rand.NewChaCha8([32]byte{1}).Read(document)
			got := n.await(n.emit("reverse", string(document))).Document
			slices.Reverse(document)
			expectBytes(s, "the reversed document", got, document)
		}
	})
}

func TestEveryMessageRunsOnceUnderLoad(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const producers, messagesPerProducer = 32, 100
		seen := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"sink": seen.newFunction()}})
		expected := make([]string, producers*messagesPerProducer)
		var load sync.WaitGroup
		for p := range producers {
			load.Go(func() {
				for i := p * messagesPerProducer; i < (p+1)*messagesPerProducer; i++ {
					expected[i] = strconv.Itoa(i)
					if _, err := n.rt.Emit(s.Context(), "sink", newMessage(expected[i])); err != nil {
						s.Error(err)
					}
				}
			})
		}
		load.Wait()
		seen.expectDocuments(n, "sink", expected...)
	})
}

// blocker provides a function that sends its message id to entered, and blocks until release is closed or its context ends.
type blocker struct {
	entered chan string
	release chan struct{}
}

func newBlocker() blocker { return blocker{make(chan string, 1000), make(chan struct{})} }

func (b blocker) newFunction() runtime.Function {
	return runtime.Function{Process: func(ctx context.Context, c *guest.Context) error {
		b.entered <- c.Register("sys.id")
		select {
		case <-b.release:
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}}
}

func TestLeaseIsRenewedDuringLongRun(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const lease = 2 * time.Second
		slow := newBlocker()
		n := s.openNode(runtime.Config{Lease: lease, Functions: functions{"slow": slow.newFunction()}})
		id := n.emit("slow", "")
		receive(s, slow.entered)
		time.Sleep(3 * lease / 2) // The run must outlast its first lease.
		expectEqual(s, "state", n.getStatus(id).State, runtime.Running)
		close(slow.release)
		expectEqual(s, "state", n.await(id).State, runtime.Succeeded)
		expectEqual(s, "further runs", len(slow.entered), 0)
	})
}

func TestCloseDrainsOrReleasesRunningMessages(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		slow := newBlocker()
		config := runtime.Config{Lease: time.Hour, Functions: functions{"slow": slow.newFunction()}}
		first := s.openNode(config)
		id := first.emit("slow", "")
		receive(s, slow.entered)
		first.closeNow()

		second := s.openNode(config)
		expectEqual(s, "the released message", receive(s, slow.entered), id)
		closed := make(chan error)
		go func() { closed <- second.rt.Close(context.Background()) }()
		close(slow.release)
		s.must(receive(s, closed))

		status := s.openNode(config).getStatus(id)
		expectEqual(s, "state", status.State, runtime.Succeeded)
		expectEqual(s, "attempts", status.Attempts, 1)
	})
}

// disconnectableStore fails commits and claims once isDisconnected is set, to simulate a node crash.
type disconnectableStore struct {
	queues.Store
	isDisconnected *atomic.Bool
}

func (s disconnectableStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	if s.isDisconnected.Load() {
		return queues.ErrClosed
	}
	return s.Store.Commit(ctx, tenant, commit)
}

func (s disconnectableStore) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	if s.isDisconnected.Load() {
		return queues.ClaimResponse{}, queues.ErrClosed
	}
	return s.Store.Claim(ctx, tenant, claim)
}

func TestPoisonMessageFailsAndOthersSucceed(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		shared := s.openStore()
		s.Cleanup(func() { s.must(shared.Close()) })
		crashed := make(chan struct{}, 1)
		start := func(noWorkers bool) testNode {
			store := disconnectableStore{nonClosingStore{shared}, new(atomic.Bool)}
			return s.openNode(runtime.Config{Store: store, NoWorkers: noWorkers, Lease: 400 * time.Millisecond, Functions: functions{"f": newFunction(func(c *guest.Context) error {
				if string(c.Document()) == "poison" && !store.isDisconnected.Swap(true) {
					crashed <- struct{}{}
				}
				return nil
			})}})
		}
		observer := start(true)
		poison := observer.emit("f", "poison")
		var others []string
		for range 20 {
			others = append(others, observer.emit("f", ""))
		}
		for range 4 {
			crashing := start(false)
			receive(s, crashed)
			crashing.closeNow()
		}
		start(false)
		observer.expectResult(observer.await(poison).Result, "fail_operation", "died or stalled 3 times")
		for _, id := range others {
			expectEqual(s, "state of another message", observer.await(id).State, runtime.Succeeded)
		}
	})
}

func TestBufferIsReusableAfterCancelledEmit(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var overwrittenByteCount atomic.Int64
		n := s.openNode(runtime.Config{Functions: functions{"f": newFunction(func(c *guest.Context) error {
			overwrittenByteCount.Add(int64(bytes.Count(c.Document(), []byte("B"))))
			return nil
		})}})
		buffer := make([]byte, 1<<20)
		for attempt := range 20 {
			copy(buffer, bytes.Repeat([]byte("A"), len(buffer)))
			ctx, cancel := context.WithTimeout(s.Context(), time.Duration(attempt)*100*time.Microsecond)
			_, _ = n.rt.Emit(ctx, "f", runtime.Message{Document: buffer})
			cancel()
			copy(buffer, bytes.Repeat([]byte("B"), len(buffer)))
		}
		n.await(n.emit("f", ""))
		n.waitUntilDrained("f")
		expectEqual(s, "bytes from after the emit", overwrittenByteCount.Load(), 0)
	})
}

func TestModuleLoadDoesNotCountTowardsTimeout(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	first := s.openNode(runtime.Config{NoWorkers: true})
	first.deployScript(runtime.Settings{Timeout: runtime.Duration(time.Second), Retry: runtime.Retry{MaxAttempts: 1}}, "a")
	id := first.emit("a", "print ran")
	first.closeNow()
	s.expectResult(s.openNode(runtime.Config{Store: slowModuleStore{s.openStore()}}).await(id).Result, "success", "ran")
}

// slowModuleStore makes loading a module take longer than a second.
type slowModuleStore struct{ queues.Store }

func (s slowModuleStore) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	if strings.HasPrefix(keys[0], "module/") {
		time.Sleep(1100 * time.Millisecond) // Injected latency, above the channel's timeout.
	}
	return s.Store.Get(ctx, tenant, keys...)
}

func TestMemoryExhaustionConsumesNoAttempt(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{Memory: 96 * runtime.MiB})
	n.deployScript(runtime.Settings{Concurrency: 16, Retry: runtime.Retry{MaxAttempts: 1}}, "a", "b")
	var ids []string
	for range 16 {
		ids = append(ids, n.emit("a", "must b sleep 20ms"))
	}
	for _, id := range ids {
		n.expectResult(n.await(id).Result, "success", "")
	}
}

func TestEmitWithKeyAloneIgnoresContentAndReturnsFirstID(t *testing.T) {
	t.Parallel()
	seen := newSink()
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"sink": seen.newFunction()}})
	options := runtime.EmitOptions{IdempotencyKey: "delivery", KeyAlone: true}
	expectEqual(t, "the id", n.emit("sink", "first", options), n.emit("sink", "second", options))
	seen.expectDocuments(n, "sink", "first")
}
