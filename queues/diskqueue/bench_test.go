package diskqueue

import (
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
)

// BenchmarkCycle puts, claims, moves and trims each message, with 64 producers.
func BenchmarkCycle(b *testing.B) {
	s := openStore(b, b.TempDir())
	b.ReportAllocs()
	b.ResetTimer()
	first := s.writeCount
	runCycle(b, s, b.N, leaveUnchanged)
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "msg/s")
	b.ReportMetric(float64(b.N)/float64(s.writeCount-first), "msg/tx")
}

// BenchmarkDepth reports how much longer the cycle takes beside a million other
// entries in its queue. The two stores alternate, so that noise affects both.
func BenchmarkDepth(b *testing.B) {
	const depth, chunk, messagesPerRound = 1_000_000, 5000, 5000
	var serial atomic.Int64
	rising := func(item *queues.Item) { item.Key = "order-" + strconv.FormatInt(serial.Add(1), 10) }
	random := func(item *queues.Item) { item.Key = strconv.FormatUint(rand.Uint64(), 16) }
	delayed := func(item *queues.Item) { item.NotBefore = time.Now().Add(time.Hour) }
	blocked := func(item *queues.Item) { item.Key = strconv.FormatInt(serial.Add(1)%100, 10) }
	for name, customize := range map[string]struct{ customizeBacklog, customizeMessage func(*queues.Item) }{
		"delayed": {delayed, leaveUnchanged}, "blocked": {blocked, leaveUnchanged}, "backlogged": {leaveUnchanged, leaveUnchanged},
		"rising keys": {rising, rising}, "random keys": {random, random},
	} {
		b.Run(name, func(b *testing.B) {
			stores := [2]*Store{openStore(b, b.TempDir()), openStore(b, b.TempDir())}
			for range depth / chunk {
				puts := newItems(chunk)
				for i := range puts {
					puts[i].Body = body[:200]
					customize.customizeBacklog(&puts[i])
				}
				requireNoError(b, stores[1].Commit(b.Context(), tenant, &queues.Commit{Puts: puts}))
			}
			must(stores[1].Claim(b.Context(), tenant, newClaim(100))) // the first of each key
			var elapsed [2]time.Duration
			for b.Loop() {
				for i, s := range stores {
					started := time.Now()
					runCycle(b, s, messagesPerRound, customize.customizeMessage)
					elapsed[i] += time.Since(started)
				}
			}
			b.ReportMetric(elapsed[1].Seconds()/elapsed[0].Seconds(), "deep/empty")
		})
	}
}

func leaveUnchanged(*queues.Item) {}

func runCycle(b *testing.B, s *Store, messages int, customize func(*queues.Item)) {
	ctx, woken := b.Context(), make(chan struct{}, 1)
	defer s.Watch(func(queues.Wakeup) {
		select {
		case woken <- struct{}{}:
		default:
		}
	})()
	var workers sync.WaitGroup
	var started atomic.Int64
	depthGuards := []queues.DepthGuard{{Queues: []queues.Queue{workQueue, {Kind: queues.List, Name: "orders/failure"}}, MaxEntries: 1 << 30}}
	for range 64 {
		workers.Go(func() {
			for started.Add(1) <= int64(messages) {
				puts := newItems(1)
				customize(&puts[0])
				must(0, s.Commit(ctx, tenant, &queues.Commit{DepthGuards: depthGuards, Puts: puts}))
			}
		})
	}
	finishes := make(chan *queues.Commit, 2)
	workers.Go(func() {
		for finish := range finishes {
			finish.Trims = []queues.Trim{{Queue: listQueue, MaxEntries: 100_000, MaxBytes: 256 << 20}}
			must(0, s.Commit(ctx, tenant, finish))
		}
	})
	for claimedCount := 0; claimedCount < messages; {
		claimed := must(s.Claim(ctx, tenant, newClaim(min(256, messages-claimedCount))))
		if claimed.Token == "" {
			<-woken
			continue
		}
		entries := claimed.Results[0].Entries
		finish := &queues.Commit{Draining: true, LeaseGuards: make([]queues.LeaseGuard, len(entries)), Moves: make([]queues.Item, len(entries))}
		for i, e := range entries {
			finish.LeaseGuards[i] = queues.LeaseGuard{ID: e.ID, Token: claimed.Token}
			finish.Moves[i] = queues.Item{ID: e.ID, Queue: listQueue, Body: e.Body[:30]}
		}
		claimedCount += len(entries)
		finishes <- finish
	}
	close(finishes)
	workers.Wait()
}

// BenchmarkOpen measures the verification of a store of 100,000 entries that is in the page cache.
func BenchmarkOpen(b *testing.B) {
	dir := b.TempDir()
	s := openStore(b, dir)
	for range 20 {
		requireNoError(b, s.Commit(b.Context(), tenant, &queues.Commit{Puts: newItems(5000)}))
	}
	requireNoError(b, s.Close())
	for b.Loop() {
		requireNoError(b, must(Open(dir)).Close())
	}
}
