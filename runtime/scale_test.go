package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// readCountingStore counts the calls that read a store, and the records that they return.
type readCountingStore struct {
	queues.Store
	readCount, recordCount atomic.Int64
}

func (s *readCountingStore) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	s.readCount.Add(1)
	s.recordCount.Add(int64(len(keys)))
	return s.Store.Get(ctx, tenant, keys...)
}

func (s *readCountingStore) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	records, err := s.Store.Scan(ctx, tenant, scan)
	s.readCount.Add(1)
	s.recordCount.Add(int64(len(records)))
	return records, err
}

func (s *readCountingStore) Find(ctx context.Context, tenant string, id queues.ID) (queues.Entry, error) {
	s.readCount.Add(1)
	return s.Store.Find(ctx, tenant, id)
}

func (s *readCountingStore) Measure(ctx context.Context, tenant string, which ...queues.Queue) (queues.Usage, error) {
	s.readCount.Add(1)
	return s.Store.Measure(ctx, tenant, which...)
}

func (s *readCountingStore) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	s.readCount.Add(1)
	return s.Store.Claim(ctx, tenant, claim)
}

func TestIdleTenantsAndLongPollsShareBoundedPollRate(t *testing.T) {
	t.Parallel()
	const tenantCount, waiterCount, maxReadsPerSecond = 300, 1000, 80
	s := newRedisFixture(t)
	store := &readCountingStore{Store: s.openStore()}
	n := s.openNode(runtime.Config{Store: store, Functions: functions{"sink": newSink().newFunction()}})
	for i := range tenantCount {
		s.must(errorOf(n.rt.Tenants().Put(t.Context(), fmt.Sprint("tenant", i), runtime.Caps{})))
	}
	s.must(errorOf(n.rt.Channels().Pause(t.Context(), "sink")))
	id := n.emit("sink", "order")
	var waiters sync.WaitGroup
	for range waiterCount {
		waiters.Go(func() {
			if status, err := n.rt.Await(t.Context(), id); err != nil || !status.Succeeded() {
				t.Errorf("got %v and %v, expected success", status.State, err)
			}
		})
	}
	// The window is longer than any fixed polling interval would be, and starts again until start-up is over.
	s.waitUntil("the read rate is low", func() bool {
		start, before := time.Now(), store.readCount.Load()
		time.Sleep(3 * time.Second)
		return float64(store.readCount.Load()-before) < maxReadsPerSecond*min(time.Since(start).Seconds(), 6)
	})
	s.must(errorOf(n.rt.Channels().Resume(t.Context(), "sink")))
	waiters.Wait()
}

func TestCatalogChangeReadsConstantNumberOfRecords(t *testing.T) {
	t.Parallel()
	const existingCount, changeCount = 300, 5
	s, ctx := newRedisFixture(t), t.Context()
	writer := s.openNode(runtime.Config{})
	create := func(name string) {
		s.must(errorOf(writer.rt.Channels().Put(ctx, name, runtime.Settings{Processor: "external"})))
		s.must(errorOf(writer.rt.Notifications().Put(ctx, name, runtime.NotifyConfig{})))
		_, _, err := writer.rt.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleSend})
		s.must(err)
	}
	for i := range existingCount {
		create(fmt.Sprint("old", i))
	}
	store := &readCountingStore{Store: s.openStore()}
	reader := s.openNode(runtime.Config{Store: store, NoWorkers: true})
	before := store.recordCount.Load()
	for i := range changeCount {
		create(fmt.Sprint("new", i))
	}
	s.must(writer.rt.Channels().Delete(ctx, "old0", false))
	channels, err := reader.rt.Channels().List(ctx)
	s.must(err)
	tokens, err := reader.rt.Tokens().List(ctx)
	s.must(err)
	expectEqual(t, "channels", len(channels), existingCount+changeCount-1)
	expectEqual(t, "tokens", len(tokens), existingCount+changeCount)
	if read := store.recordCount.Load() - before; read >= existingCount {
		t.Errorf("got %d records read, expected fewer than %d", read, existingCount)
	}
}

func TestForceDeletePurgesInBackground(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const messageCount = 5000
		ctx, n := s.Context(), s.openNode(runtime.Config{NoWorkers: true})
		ids := map[string][]string{}
		for _, name := range []string{"deleted", "recreated"} {
			s.must(errorOf(n.rt.Channels().Put(ctx, name, runtime.Settings{Processor: "external"})))
			for range messageCount / 500 {
				batch := make([]runtime.Emission, 500)
				for i := range batch {
					batch[i].Channel = name
				}
				emitted, err := n.rt.EmitAll(ctx, batch, "")
				s.must(err)
				ids[name] = append(ids[name], emitted...)
			}
			s.must(n.rt.Channels().Delete(ctx, name, true))
		}
		countStored := func(name string) (count int) {
			for i := 0; i < messageCount; i += 50 {
				if errorOf(n.rt.Status(ctx, ids[name][i])) == nil {
					count++
				}
			}
			return count
		}
		if countStored("deleted") == 0 {
			s.Fatal("got no message left when Delete returned, expected the purge to be pending")
		}
		s.must(errorOf(n.rt.Channels().Put(ctx, "recreated", runtime.Settings{Processor: "external"})))
		expectEqual(s, "messages inherited by the new channel", n.countQueue("recreated", runtime.QueueWork), 0)
		n.emit("recreated", "new")
		n.closeNow()

		n = s.openNode(runtime.Config{})
		s.waitUntil("a worker has purged the deleted channel", func() bool { return countStored("deleted") == 0 })
		expectEqual(s, "messages of the new channel", n.countQueue("recreated", runtime.QueueWork), 1)
	})
}

func TestQuotaEvictsOnlyFromLargestLog(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		echo := newFunction(func(c *guest.Context) error { c.SetDocument(c.Document()); return nil })
		n := s.openNode(runtime.Config{Functions: functions{"echo": echo}}).putAcmeTenant(runtime.Caps{StoredBytes: 4 * runtime.MiB, Functions: []string{"echo"}})
		run := func(channel string, bytes int) string {
			s.must(errorOf(n.rt.Channels().Put(s.Context(), channel, runtime.Settings{Processor: "echo"})))
			return n.await(n.emit(channel, strings.Repeat("x", bytes))).ID
		}
		var kept []string
		for i := range 30 {
			kept = append(kept, run(fmt.Sprint("small", i), 10))
		}
		kept = append(kept, run("medium", 300<<10))
		// A retention pass trims its logs one at a time, so only a second eviction proves that the first pass has ended.
		for range 2 {
			oldest := run("large", 200<<10)
			for range 8 {
				run("large", 200<<10)
			}
			s.waitUntil("the largest log is trimmed", func() bool { return errorOf(n.rt.Status(s.Context(), oldest)) != nil })
		}
		for _, id := range kept {
			n.getStatus(id)
		}
	})
}

func TestConcurrentEmitsStayWithinOneMessageOfQuota(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const quota, messageBytes = 12 * runtime.MiB, 9 * runtime.MiB
		nodes := []testNode{s.openNode(runtime.Config{}).putAcmeTenant(runtime.Caps{StoredBytes: quota})}
		if s.redis != nil {
			nodes = append(nodes, s.openNode(runtime.Config{}).putAcmeTenant(runtime.Caps{StoredBytes: quota}))
		}
		s.must(errorOf(nodes[0].rt.Channels().Put(s.Context(), "c", runtime.Settings{Processor: "external"})))
		var senders sync.WaitGroup
		var acceptedCount atomic.Int64
		document := make([]byte, messageBytes)
		for i := range 8 {
			senders.Go(func() {
				switch _, err := nodes[i%len(nodes)].rt.Emit(s.Context(), "c", runtime.Message{Document: document}); {
				case err == nil:
					acceptedCount.Add(1)
				case runtime.CodeOf(err) != runtime.ErrQueueFull:
					s.Errorf("got %v, expected %v", err, runtime.ErrQueueFull)
				}
			})
		}
		senders.Wait()
		stats, err := nodes[0].rt.Stats(s.Context())
		s.must(err)
		expectEqual(s, "accepted messages", acceptedCount.Load(), 2)
		expectEqual(s, "stored MiB", runtime.Size(stats.StoredBytes)/runtime.MiB, 2*messageBytes/runtime.MiB)
	})
}
