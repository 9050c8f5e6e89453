package redisqueue_test

import (
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
)

var largeBody = make([]byte, 1024)

// getRedisCPU returns the server's CPU time in microseconds, which other processes do not affect.
func getRedisCPU(b *testing.B, admin *redis.Client) float64 {
	return 1e6 * (getInfoNumber(b, admin, "CPU", "used_cpu_sys") + getInfoNumber(b, admin, "CPU", "used_cpu_user"))
}

func runMeasured(b *testing.B, admin *redis.Client, run func()) {
	b.ReportAllocs()
	before := getRedisCPU(b, admin)
	b.ResetTimer()
	run()
	b.StopTimer()
	b.ReportMetric((getRedisCPU(b, admin)-before)/float64(b.N), "redis-µs/op")
}

// BenchmarkCycle puts, claims and finishes each message, with 64 producers.
func BenchmarkCycle(b *testing.B) {
	server := redistest.Start(b)
	store := openStore(b, server.URL())
	wakeups := store.watch()
	runMeasured(b, newAdminClient(b, server.Addr()), func() {
		var producers sync.WaitGroup
		var sent atomic.Int64
		depthGuards := []queues.DepthGuard{{Queues: []queues.Queue{workQueue}, MaxEntries: 1 << 40}}
		for range 64 {
			producers.Go(func() {
				for sent.Add(1) <= int64(b.N) {
					if err := store.Commit(background, tenant, &queues.Commit{DepthGuards: depthGuards, Puts: newItems(1, largeBody)}); err != nil {
						b.Error(err)
					}
				}
			})
		}
		for done := 0; done < b.N && !b.Failed(); {
			token, entries := store.claim(512, time.Minute)
			if len(entries) == 0 {
				<-wakeups
				continue
			}
			store.commit(newFinishCommit(token, entries))
			done += len(entries)
		}
		producers.Wait()
	})
}

func runRequest(store storeFixture) {
	id := store.put(1, largeBody)[0].ID
	store.commit(newFinishCommit(store.claim(1, time.Minute)))
	_, err := store.Find(background, tenant, id)
	requireNoError(store.t, err)
}

// BenchmarkRequest is one put, claim, finish and read at a time. Compare it with BenchmarkRoundTrip.
func BenchmarkRequest(b *testing.B) {
	server := redistest.Start(b)
	store := openStore(b, server.URL())
	runMeasured(b, newAdminClient(b, server.Addr()), func() {
		for range b.N {
			runRequest(store)
		}
	})
}

func BenchmarkRoundTrip(b *testing.B) {
	admin := newAdminClient(b, redistest.Start(b).Addr())
	runMeasured(b, admin, func() {
		for range b.N {
			requireNoError(b, admin.Ping(background).Err())
		}
	})
}

// BenchmarkDepth compares Redis's time for a request on a queue that holds a million
// other entries with that on one that holds a thousand. They alternate, so that noise affects both.
func BenchmarkDepth(b *testing.B) {
	later := time.Now().Add(time.Hour)
	for name, customize := range map[string]func(item *queues.Item, i int){
		"backlogged": func(*queues.Item, int) {},
		"delayed":    func(item *queues.Item, _ int) { item.NotBefore = later },
		"blocked": func(item *queues.Item, i int) {
			item.Key = strconv.Itoa(i % 100)
			if i < 100 {
				item.NotBefore = later
			}
		},
	} {
		b.Run(name, func(b *testing.B) {
			shallow, shallowCPU := openFilledStore(b, 1000, customize)
			deep, deepCPU := openFilledStore(b, 1_000_000, customize)
			for b.Loop() {
				runRequest(shallow)
				runRequest(deep)
			}
			b.ReportMetric(deepCPU()/shallowCPU(), "deep/shallow")
		})
	}
}

// openFilledStore returns a store with count entries, and a function that returns the server's CPU time since then.
func openFilledStore(b *testing.B, count int, customize func(*queues.Item, int)) (store storeFixture, getCPUTime func() float64) {
	server := redistest.Start(b)
	store = openStore(b, server.URL())
	for done := 0; done < count; done += 1000 {
		items := newItems(1000, smallBody)
		for i := range items {
			customize(&items[i], done+i)
		}
		store.commit(queues.Commit{Puts: items})
	}
	admin := newAdminClient(b, server.Addr())
	before := getRedisCPU(b, admin)
	return store, func() float64 { return getRedisCPU(b, admin) - before }
}
