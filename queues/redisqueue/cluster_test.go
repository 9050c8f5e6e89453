package redisqueue_test

import (
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
)

func putOne(store storeFixture, tenant string) error {
	return store.Commit(background, tenant, &queues.Commit{Puts: newItems(1, largeBody)})
}

// waitForWakeupDelivery waits until receiver gets a wake-up from a commit of sender, once both have found the tenant's master.
func waitForWakeupDelivery(sender, receiver storeFixture, tenant string) {
	sender.t.Helper()
	wakeups := receiver.watch()
	waitUntil(sender.t, "a wake-up", func() bool {
		_ = sender.Commit(background, tenant, &queues.Commit{WakeupTopics: []string{"probe"}}) // waitUntil retries.
		for len(wakeups) > 0 {
			if <-wakeups == (queues.Wakeup{Tenant: tenant, Topic: "probe"}) {
				return true
			}
		}
		return false
	})
}

func testTenantDistribution(t *testing.T, cluster *redistest.Cluster) {
	sender, receiver := openStore(t, cluster.URL()), openStore(t, cluster.URL())
	wakeups := receiver.watch()
	var callers sync.WaitGroup
	for i := range 300 {
		callers.Go(func() {
			if err := putOne(sender, "tenant-"+strconv.Itoa(i)); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	received := map[string]bool{}
	waitUntil(t, "every tenant's wake-up", func() bool {
		for len(wakeups) > 0 {
			if wakeup := <-wakeups; wakeup.Queue != "" {
				requireEqual(t, "duplicate wake-up", received[wakeup.Tenant], false)
				received[wakeup.Tenant] = true
			}
		}
		return len(received) == 300
	})
	for _, master := range cluster.Masters() {
		if guard := len(master.AdminClient().Keys(background, "sluice:{*}").Val()); guard < 80 || guard > 120 {
			t.Errorf("a master holds %d of 300 tenants", guard)
		}
		const stores, pool, subscription, adminClient = 2, 8, 1, 1
		if clients := getInfoNumber(t, master.AdminClient(), "Clients", "connected_clients"); clients > stores*(pool+subscription)+adminClient {
			t.Errorf("a master has %v connections", clients)
		}
	}
	requireNoError(t, errors.Join(sender.Close(), receiver.Close()))
}

func testStalledMasterIsIsolated(t *testing.T, cluster *redistest.Cluster) {
	store, receiver, stalled := openStore(t, cluster.URL()), openStore(t, cluster.URL()), cluster.FindMaster(tenant)
	other := "other"
	for cluster.FindMaster(other) == stalled {
		other += "'"
	}
	stalled.Pause()
	defer stalled.Resume()
	failed := make(chan error, 1)
	go func() { failed <- putOne(store, tenant) }()
	for range 20 {
		requireNoError(t, putOne(store, other))
		_, err := store.Health(background)
		requireNoError(t, err)
		waitForWakeupDelivery(store, receiver, other)
	}
	requireEqual(t, "stalled commits that ended before the others", len(failed), 0)
	requireErrorIs(t, <-failed, queues.ErrUnavailable)
}

// By Redis's default, the masters that are left serve no tenant either.
func testClusterDownFailsHealth(t *testing.T, cluster *redistest.Cluster) {
	store, masters := openStore(t, cluster.URL()), cluster.Masters()
	for _, master := range masters {
		requireNoError(t, master.AdminClient().ConfigSet(background, "cluster-require-full-coverage", "yes").Err())
		requireNoError(t, master.AdminClient().ConfigSet(background, "cluster-node-timeout", "200").Err())
	}
	masters[0].Kill()
	waitUntil(t, "Health to fail", func() bool {
		_, err := store.Health(background)
		return errors.Is(err, queues.ErrUnavailable)
	})
}

// Each commit adds an entry and a record of it, so a partial write or read would show as a difference.
func testSlotMigration(t *testing.T, cluster *redistest.Cluster) {
	store := openStore(t, cluster.URL())
	var accepted, rejectedCount atomic.Int64
	var moved atomic.Bool
	checkResult := func(err error) bool {
		if errors.Is(err, queues.ErrUnavailable) {
			rejectedCount.Add(1)
		} else if err != nil {
			t.Error(err)
		}
		return err == nil
	}
	var load sync.WaitGroup
	stop := func() {
		moved.Store(true)
		load.Wait()
	}
	defer stop()
	for _, size := range []int{10, 5000} {
		load.Go(func() {
			for ; !moved.Load(); time.Sleep(5 * time.Millisecond) {
				items := newItems(1, make([]byte, size))
				id := items[0].ID
				if !checkResult(store.Commit(background, tenant, &queues.Commit{Puts: items, Sets: []queues.Record{{Key: id.String()}}})) {
					continue
				}
				accepted.Add(1)
				if entry, err := store.Find(background, tenant, id); checkResult(err) && len(entry.Body) != size {
					t.Errorf("read %d of %d bytes", len(entry.Body), size)
				}
			}
		})
	}
	waitForProgress := func(counter *atomic.Int64) {
		from := counter.Load()
		waitUntil(t, "the load", func() bool { return counter.Load() > from+10 })
	}
	waitForProgress(&accepted)
	token, entries := store.claim(3, time.Minute)
	masters := cluster.Masters()
	to := masters[0]
	if to == cluster.FindMaster(tenant) {
		to = masters[1]
	}
	cluster.MigrateSlotTo(tenant, to, func() {
		_, found := store.Find(background, tenant, entries[0].ID)
		_, claimed := store.Claim(background, tenant, queues.Claim{Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: 9}}, LeaseDuration: time.Hour})
		for _, err := range []error{found, claimed, putOne(store, tenant)} {
			if !errors.Is(err, queues.ErrUnavailable) || !strings.Contains(err.Error(), "slot is moving") {
				t.Fatalf("got %v in the middle of a migration", err)
			}
		}
	})
	waitForProgress(&accepted)
	stop()

	store.commit(newFinishCommit(token, entries))
	records, err := store.Scan(background, tenant, queues.ScanRequest{Limit: 1 << 20})
	requireNoError(t, err)
	if rejectedCount.Load() == 0 {
		t.Fatal("no request was rejected during the migration, expected at least one")
	}
	requireEqual(t, "records", int64(len(records)), accepted.Load())
	requireEqual(t, "finished", int64(len(entries)+drain(store)), accepted.Load())
}

func testAddedMaster(t *testing.T, cluster *redistest.Cluster) {
	store, receiver, added := openStore(t, cluster.URL()), openStore(t, cluster.URL()), cluster.AddMaster()
	requireNoError(t, putOne(store, "mover"))
	requireNoError(t, added.AdminClient().ConfigSet(background, "maxmemory-policy", "allkeys-lru").Err())
	cluster.MigrateSlotTo("mover", added, func() {})
	waitUntil(t, "the new master to be rejected", func() bool {
		err := putOne(store, "mover")
		return errors.Is(err, queues.ErrUnavailable) && strings.Contains(err.Error(), "noeviction")
	})
	requireNoError(t, added.AdminClient().ConfigSet(background, "maxmemory-policy", "noeviction").Err())
	waitForWakeupDelivery(store, receiver, "mover")
	expectSubstrings(t, requireOpenError(t, added.URL()).Error(), "redis+cluster://")
}

// expectFailoverKeepsEntries checks that acknowledged entries survive failover, and that the stores work afterwards.
func expectFailoverKeepsEntries(t *testing.T, url string, failover func()) {
	t.Helper()
	store, receiver := openStore(t, url), openStore(t, url)
	waitForDurability(store, "on 1 of its replicas")
	waitUntil(t, "the replica", func() bool {
		return store.Commit(background, tenant, &queues.Commit{WakeupTopics: []string{"up"}}) == nil
	})
	store.put(30, largeBody)
	token, entries := store.claim(10, time.Minute)
	store.put(1, largeBody)
	failover()
	waitForWakeupDelivery(store, receiver, tenant)
	store.commit(newFinishCommit(token, entries))
	requireEqual(t, "finished", drain(store), 21)
}

func testClusterFailover(t *testing.T, cluster *redistest.Cluster) {
	expectFailoverKeepsEntries(t, cluster.URL(), func() { cluster.Failover(tenant) })

	spare := cluster.AddMaster()
	spare.Kill()
	store := openStore(t, cluster.URL())
	store.put(1, largeBody)
	waitUntil(t, "Health to ignore the failed master without slots", func() bool {
		health, err := store.Health(background)
		return err == nil && !strings.Contains(health.WriteRejection+health.Durability, spare.Addr())
	})
}

func testSentinelFailover(t *testing.T) {
	sentinel := redistest.StartSentinel(t, redistest.Options{TLS: redistest.NewCertificateAuthority(t)})
	testSentinelErrorNamesURLChange(t, sentinel.URL())
	expectFailoverKeepsEntries(t, sentinel.URL(), sentinel.Failover)
}
