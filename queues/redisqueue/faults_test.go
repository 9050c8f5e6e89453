package redisqueue_test

import (
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
)

const (
	dataKey        = tenantKey + ":data:w:orders"
	readyStreamKey = tenantKey + ":lane0:w:orders"
)

// drain finishes all the work, and returns the number of entries.
func drain(store storeFixture) (count int) {
	store.t.Helper()
	waitUntil(store.t, "the queue to empty", func() bool {
		token, entries := store.claim(100, time.Minute)
		store.commit(newFinishCommit(token, entries))
		count += len(entries)
		return store.measureQueue(workQueue).Entries == 0
	})
	return count
}

func getFirstStreamID(admin *redis.Client, key string) string {
	return admin.XRangeN(background, key, "-", "+", 1).Val()[0].ID
}

// Each case starts with three runs of five entries, whose markers are all pending, and an expired lease on two entries.
func TestQueueDrainsAfterKeysAreDamaged(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]struct {
		apply        func(admin *redis.Client) error
		droppedCount int
	}{
		"scripts flushed": {apply: func(admin *redis.Client) error {
			return errors.Join(admin.ScriptFlush(background).Err(), admin.FunctionFlush(background).Err())
		}},
		"group destroyed": {apply: func(admin *redis.Client) error {
			return admin.XGroupDestroy(background, readyStreamKey, "sluice").Err()
		}},
		"consumer deleted": {apply: func(admin *redis.Client) error {
			return admin.XGroupDelConsumer(background, readyStreamKey, "sluice", "claims").Err()
		}},
		"pending marker deleted": {apply: func(admin *redis.Client) error {
			return admin.XDel(background, readyStreamKey, getFirstStreamID(admin, readyStreamKey)).Err()
		}},
		"ready stream deleted": {apply: func(admin *redis.Client) error { return admin.Del(background, readyStreamKey).Err() }},
		"malformed stream elements added": {apply: func(admin *redis.Client) error {
			return errors.Join(admin.Do(background, "XADD", readyStreamKey, "*", "what", "ever").Err(),
				admin.Do(background, "XADD", dataKey, "*", "what", "ever").Err())
		}},
		"segment deleted": {droppedCount: 5, apply: func(admin *redis.Client) error {
			return admin.XDel(background, dataKey, getFirstStreamID(admin, dataKey)).Err()
		}},
		"bodies malformed": {droppedCount: 5, apply: func(admin *redis.Client) error {
			return admin.Set(background, admin.Keys(background, "*:bodies:*").Val()[0], "junk", 0).Err()
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := redistest.Start(t)
			store, admin := openStore(t, server.URL()), newAdminClient(t, server.Addr())
			for range 3 {
				store.commit(queues.Commit{Puts: newRun(5, largeBody)})
			}
			store.claim(2, time.Millisecond)
			requireNoError(t, damage.apply(admin))
			store.put(5, largeBody)
			requireEqual(t, "finished", drain(store), 20-damage.droppedCount)
			requireEqual(t, "keys of the queue", len(admin.Keys(background, "*:w:orders").Val()), 0)
		})
	}
}

// newRun returns items that are stored as one segment, even if other tests allocate ids concurrently.
func newRun(count int, body []byte) []queues.Item {
	items := newItems(count, body)
	first := items[0].ID
	first[6] ^= first[15] + 1 // A block of its own.
	for i := range items {
		first[15] = byte(i)
		items[i].ID = first
	}
	return items
}

func TestOutOfMemory(t *testing.T) {
	t.Parallel()
	for _, flushed := range []bool{false, true} {
		server := redistest.Start(t)
		store, admin := openStore(t, server.URL()), newAdminClient(t, server.Addr())
		store.put(300, largeBody)
		requireNoError(t, admin.ConfigSet(background, "maxmemory", "1").Err())
		if flushed {
			requireNoError(t, admin.FunctionFlush(background).Err())
		}
		store = openStore(t, server.URL())
		waitForWriteRejection(store, "reached its maxmemory")

		var producers sync.WaitGroup
		for _, commit := range []queues.Commit{
			{Puts: newItems(1, smallBody)}, {Puts: newItems(1, largeBody)}, {Puts: newItems(50, largeBody)},
			{Sets: []queues.Record{{Key: "key"}}},
		} {
			producers.Go(func() {
				if err := store.Commit(background, tenant, &commit); !errors.Is(err, queues.ErrFull) {
					t.Errorf("got %v, expected ErrFull", err)
				}
			})
		}
		requireEqual(t, "finished", drain(store), 300)
		producers.Wait()
		store.commit(queues.Commit{Trims: []queues.Trim{{Queue: listQueue, MaxEntries: 1}}})
		requireEqual(t, "kept", store.measureQueue(listQueue).Entries, 1)

		requireNoError(t, admin.ConfigSet(background, "maxmemory", "0").Err())
		store.put(1, largeBody)
		requireEqual(t, "finished", drain(store), 1)
	}
}

func TestFullServerKeepsAcceptedEntries(t *testing.T) {
	t.Parallel()
	store := openStore(t, redistest.Start(t, "--maxmemory", "4mb").URL())
	accepted := 0
	for ; accepted < 10_000; accepted += 50 {
		if err := store.Commit(background, tenant, &queues.Commit{Puts: newItems(50, largeBody)}); err != nil {
			requireErrorIs(t, err, queues.ErrFull)
			break
		}
	}
	if accepted == 0 || accepted >= 10_000 {
		t.Fatalf("accepted %d entries, expected from 1 to 9,999", accepted)
	}
	requireEqual(t, "finished", drain(store), accepted)
	store.put(50, largeBody)
}

// expectUnavailable makes more concurrent calls than fit in the pool or in one batch.
func expectUnavailable(store storeFixture) {
	calls := []func() error{
		func() error { return store.Commit(background, tenant, &queues.Commit{WakeupTopics: []string{"topic"}}) },
		func() error {
			return store.Commit(background, tenant, &queues.Commit{Removes: make([]queues.ID, 2000)})
		},
		func() error {
			_, err := store.Claim(background, tenant, queues.Claim{LeaseDuration: time.Minute})
			return err
		},
		func() error {
			_, err := store.Get(background, tenant, "key")
			return err
		},
		func() error {
			_, err := store.Health(background)
			return err
		},
	}
	var callers sync.WaitGroup
	started := time.Now()
	for i := range 100 {
		callers.Go(func() {
			if err := calls[i%len(calls)](); !errors.Is(err, queues.ErrUnavailable) {
				store.t.Errorf("got %v, expected ErrUnavailable", err)
			}
		})
	}
	callers.Wait()
	if elapsed := time.Since(started); elapsed > waitTimeout {
		store.t.Errorf("the callers waited %v, as if each batch had its own timeout", elapsed)
	}
}

func waitUntilHealthy(store storeFixture) {
	waitUntil(store.t, "Health to succeed", func() bool {
		_, err := store.Health(background)
		return err == nil
	})
}

func TestRestart(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	store := openStore(t, server.URL())
	wakeups := store.watch()
	store.put(30, largeBody)
	token, entries := store.claim(10, time.Minute)

	server.Kill()
	expectUnavailable(store)
	server.Start()
	waitForWakeup(t, wakeups, queues.Wakeup{})
	waitUntilHealthy(store)
	store.commit(newFinishCommit(token, entries))
	requireEqual(t, "finished", drain(store), 20)
}

func TestRestartWithoutPersistence(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := openStore(t, server.URL())
	store.put(1, smallBody)
	server.Kill()
	server.Start()
	store.put(10, largeBody)
	requireEqual(t, "finished", drain(store), 10)
}

func TestStall(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := openStore(t, server.URL())
	wakeups := store.watch()
	store.put(10, largeBody)

	server.Pause()
	expectUnavailable(store)
	server.Resume()
	waitForWakeup(t, wakeups, queues.Wakeup{})
	waitUntilHealthy(store)
	requireEqual(t, "finished", drain(store), 10)
}

func TestCloseWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	for _, stopServer := range []func(*redistest.Server){(*redistest.Server).Kill, (*redistest.Server).Pause} {
		server := redistest.Start(t)
		store := openStore(t, server.URL())
		stopServer(server)
		requireNoError(t, store.Close())
		_, err := store.Get(background, tenant, "key")
		requireErrorIs(t, err, queues.ErrClosed)
	}
}
