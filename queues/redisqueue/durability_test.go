package redisqueue_test

import (
	"errors"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/faultproxy"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/redisqueue"
)

func expectSubstrings(t testing.TB, text string, substrings ...string) {
	t.Helper()
	for _, substring := range substrings {
		if !strings.Contains(text, substring) {
			t.Errorf("got %q, expected it to contain %q", text, substring)
		}
	}
}

func getHealth(store storeFixture) queues.Health {
	store.t.Helper()
	var health queues.Health
	waitUntil(store.t, "Health to succeed", func() bool {
		var err error
		health, err = store.Health(background)
		return err == nil
	})
	return health
}

func waitForWriteRejection(store storeFixture, text string) {
	store.t.Helper()
	waitUntil(store.t, "a WriteRejection with "+text, func() bool { return strings.Contains(getHealth(store).WriteRejection, text) })
}

func waitUntilWritable(store storeFixture) {
	store.t.Helper()
	waitUntil(store.t, "an empty WriteRejection", func() bool { return getHealth(store).WriteRejection == "" })
}

func TestOpenRejectsServerBelowDurabilityLevel(t *testing.T) {
	t.Parallel()
	const always = "--appendonly yes --appendfsync always"
	for _, c := range []struct{ args, query, expected string }{
		{"", "", "set appendonly yes and appendfsync always"},
		{"", "replicas=0", "set appendonly yes"},
		{"", "fsync=false", "set appendonly yes"},
		{"--appendonly yes", "durability=synced", "appendfsync is everysec"},
		{"--appendonly yes", "fsync=true", "from Redis 7.2"},
		{"--appendonly yes --appendfsync no", "", "appendfsync is no"},
		{always + " --no-appendfsync-on-rewrite yes", "", "set no-appendfsync-on-rewrite no"},
		{always + " --rename-command CONFIG hidden", "", "allow CONFIG GET"},
		{always, "durability=replicated", "0 are online"},
		{always, "replicas=2", "wait for 2 of"},
	} {
		server := redistest.Start(t, strings.Fields(c.args)...)
		err := requireOpenError(t, "redis://"+server.Addr()+"?"+c.query)
		expectSubstrings(t, err.Error(), c.expected, "durability=synced", "durability=replicated", "durability=relaxed")
		requireEqual(t, "keys written by a store that did not open", server.AdminClient().DBSize(background).Val(), 0)
		openStore(t, server.URL()).put(1, largeBody)
	}
}

func TestOptionsSetDurabilityAndURLOverridesIt(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	for query, isAccepted := range map[string]bool{"": true, "?durability=synced": false} {
		store, err := redisqueue.OpenWith(background, "redis://"+server.Addr()+query, redisqueue.Options{Durability: redisqueue.Relaxed})
		requireEqual(t, "accepted with "+query, err == nil, isAccepted)
		if isAccepted {
			requireNoError(t, store.Close())
		}
	}
	if _, err := redisqueue.New(background, server.AdminClient(), redisqueue.Options{}); err == nil {
		t.Fatal("New accepted a server without persistence, expected an error")
	}
}

// expectOnlyDraining checks that store rejects an entry with reason, and finishes the acceptedCount that it holds.
func expectOnlyDraining(t *testing.T, store storeFixture, reason string, acceptedCount int) {
	t.Helper()
	waitForWriteRejection(store, reason)
	requireUnavailable(t, putOne(store, tenant), reason)
	requireUnavailable(t, store.Commit(background, tenant, &queues.Commit{Puts: newItems(50, largeBody)}), reason)
	requireEqual(t, "finished", drain(store), acceptedCount)
}

// openWhenClusterIsSettled retries while a node still lists another with its previous role.
func openWhenClusterIsSettled(t *testing.T, cluster *redistest.Cluster) storeFixture {
	t.Helper()
	var store *redisqueue.Store
	waitUntil(t, "every node to learn the current roles", func() bool {
		var err error
		store, err = redisqueue.Open(background, cluster.URL())
		return err == nil
	})
	t.Cleanup(func() { requireNoError(t, store.Close()) })
	return storeFixture{store, t}
}

func TestLostDurabilityRejectsNewEntriesAndFinishesAccepted(t *testing.T) {
	t.Parallel()
	durable := redistest.Options{Durable: true}
	runConcurrently(t, map[string]func(*testing.T){
		"appendfsync changed": func(t *testing.T) {
			server := redistest.StartWithOptions(t, durable)
			store := openStore(t, server.URL())
			store.put(30, largeBody)
			requireNoError(t, server.AdminClient().ConfigSet(background, "appendfsync", "everysec").Err())
			expectOnlyDraining(t, store, "appendfsync is everysec", 30)
			requireNoError(t, server.AdminClient().ConfigSet(background, "appendfsync", "always").Err())
			waitUntilWritable(store)
			store.put(1, largeBody)
		},
		"first rewrite pending": func(t *testing.T) {
			server := redistest.Start(t, "--appendfsync", "always", "--rdb-key-save-delay", "60000000")
			requireNoError(t, server.AdminClient().Set(background, "key", 1, 0).Err())
			requireNoError(t, server.AdminClient().ConfigSet(background, "appendonly", "yes").Err())
			defer server.AdminClient().ConfigSet(background, "appendonly", "no") // It ends the child process.
			expectOnlyDraining(t, openStore(t, "redis://"+server.Addr()), "not complete yet", 0)
		},
		"only replica killed": func(t *testing.T) {
			master, replica := startMasterAndReplica(t, durable)
			synced, explicit, alone := openStore(t, master.URL()), openStore(t, master.URL()+"?replicas=1"), openStore(t, master.URL()+"?replicas=0")
			waitForDurability(synced, "on 1 of its replicas")
			waitForDurability(alone, "no replica is waited for")
			alone.put(30, largeBody)
			replica.Kill()
			expectOnlyDraining(t, synced, "no replica is online", 30)
			alone.put(20, largeBody)
			expectOnlyDraining(t, explicit, "0 are online", 20)
			expectOnlyDraining(t, openStore(t, master.URL()), "sluice:replicated", 0)

			requireNoError(t, master.AdminClient().Del(background, "sluice:replicated").Err())
			waitUntilWritable(synced)
			replica.Start()
			waitUntil(t, "commits to resume", func() bool { return putOne(explicit, tenant) == nil })
		},
		"one of two replicas killed": func(t *testing.T) {
			master, replica := startMasterAndReplica(t, durable)
			host, port, err := net.SplitHostPort(master.Addr())
			requireNoError(t, err)
			redistest.StartWithOptions(t, redistest.Options{Durable: true, Args: []string{"--replicaof", host, port}})
			store := openStore(t, master.URL())
			waitForDurability(store, "on 2 of its replicas")
			replica.Kill()
			expectOnlyDraining(t, store, "1 of 2 replicas are online", 0)
			expectOnlyDraining(t, openStore(t, master.URL()), "durability=synced&replicas=1", 0)
			openStore(t, master.URL()+"?durability=synced&replicas=1").put(1, largeBody)
			replica.Start()
			waitUntilWritable(store)
		},
		"Sentinel replica killed before start": func(t *testing.T) {
			sentinel := redistest.StartSentinel(t, durable)
			sentinel.Replica().Kill()
			expectOnlyDraining(t, openStore(t, sentinel.URL()), "no replica is online", 0)
		},
		"one of two Cluster replicas killed": func(t *testing.T) {
			cluster := redistest.StartCluster(t, durable)
			masterID := cluster.FindMaster(tenant).AdminClient().ClusterMyID(background).Val()
			replicas := []*redistest.Server{cluster.AddMaster(), cluster.AddMaster()}
			for _, replica := range replicas {
				waitUntil(t, "CLUSTER REPLICATE", func() bool { return replica.AdminClient().ClusterReplicate(background, masterID).Err() == nil })
			}
			waitUntil(t, "the master to list both replicas", func() bool {
				replicas, _ := cluster.FindMaster(tenant).AdminClient().Do(background, "CLUSTER", "REPLICAS", masterID).Slice()
				return len(replicas) == 2
			})
			store := openWhenClusterIsSettled(t, cluster)
			waitUntil(t, "two replicas", func() bool { return strings.Contains(getHealth(store).Durability, "on 2 of its replicas") })
			replicas[0].Kill()
			waitForWriteRejection(store, "1 of 2 replicas are online")
			requireUnavailable(t, putOne(store, tenant), "1 of 2 replicas are online")
		},
		"Cluster master promoted": func(t *testing.T) {
			cluster := redistest.StartCluster(t, redistest.Options{Durable: true, Replicas: true})
			cluster.FindMaster(tenant).Kill()
			cluster.FindMaster(tenant)
			expectOnlyDraining(t, openWhenClusterIsSettled(t, cluster), "no replica is online", 0)
		},
	})
}

func TestRetriedCommitIsNotAcknowledgedAfterDurabilityLoss(t *testing.T) {
	t.Parallel()
	server := redistest.StartWithOptions(t, redistest.Options{Durable: true})
	proxy := faultproxy.Start(t, server.Addr())
	store := openStore(t, server.ProxyURL(proxy.Addr()))
	lost := proxy.DropReply("_commit")
	requireNoError(t, server.AdminClient().ConfigSet(background, "appendfsync", "no").Err())
	requireUnavailable(t, putOne(store, tenant), "appendfsync is no")
	requireEqual(t, "replies lost", len(lost), 1)
}

func TestHealthReportsWritesThatRedisRejects(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--save", "3600", "1000000")
	store, admin := openStore(t, server.URL()), server.AdminClient()
	requireEqual(t, "WriteRejection", getHealth(store).WriteRejection, "")
	requireNoError(t, admin.ConfigSet(background, "min-replicas-to-write", "1").Err())
	waitForWriteRejection(store, "min-replicas-to-write")
	requireUnavailable(t, putOne(store, tenant), "NOREPLICAS")
	requireNoError(t, admin.ConfigSet(background, "min-replicas-to-write", "0").Err())

	requireNoError(t, os.RemoveAll(admin.ConfigGet(background, "dir").Val()["dir"]))
	requireNoError(t, admin.BgSave(background).Err())
	waitForWriteRejection(store, "MISCONF")
	requireUnavailable(t, putOne(store, tenant), "MISCONF")
	requireNoError(t, admin.ConfigSet(background, "stop-writes-on-bgsave-error", "no").Err())
	waitUntilWritable(store)
	store.put(1, largeBody)
}

func TestSyncedCommitIsOneCommand(t *testing.T) {
	t.Parallel()
	server := redistest.StartWithOptions(t, redistest.Options{Durable: true, Program: redistest.FindProgram(t, "valkey-server")})
	store := openStore(t, server.URL())
	store.put(1, smallBody)
	requireEqual(t, "WAIT and WAITAOF calls", getWaitStats(server), "")
	runRequest(store)
	drain(store)

	fileSize := getInfoNumber(t, server.AdminClient(), "Persistence", "aof_current_size")
	store.claim(1, time.Minute)
	getHealth(openStore(t, server.URL()))
	requireEqual(t, "append-only file size after an idle claim and an inspection", getInfoNumber(t, server.AdminClient(), "Persistence", "aof_current_size"), fileSize)
}

// expectNoLoss calls kill while producers commit, and then finds every entry that was acknowledged.
func expectNoLoss(t *testing.T, url string, kill func()) {
	t.Helper()
	const producerCount = 16
	store := openStore(t, url)
	var (
		acknowledged      [producerCount][]queues.ID
		acknowledgedCount atomic.Int64
		isStopped         atomic.Bool
		producers         sync.WaitGroup
	)
	stopProducers := func() {
		isStopped.Store(true)
		producers.Wait()
	}
	defer stopProducers()
	for i := range producerCount {
		producers.Go(func() {
			for !isStopped.Load() {
				items := newItems(1, largeBody)
				if err := store.Commit(background, tenant, &queues.Commit{Puts: items}); err == nil {
					acknowledged[i] = append(acknowledged[i], items[0].ID)
					acknowledgedCount.Add(1)
				} else if errors.Is(err, queues.ErrUnavailable) {
					time.Sleep(20 * time.Millisecond)
				} else {
					t.Error(err)
				}
			}
		})
	}
	waitForProgress := func() {
		expectedCount := acknowledgedCount.Load() + 2*producerCount
		waitUntil(t, "acknowledged commits", func() bool { return acknowledgedCount.Load() >= expectedCount })
	}
	waitForProgress()
	kill()
	waitForProgress()
	stopProducers()

	stored := map[queues.ID]bool{}
	for browse := (queues.BrowseRequest{Queue: workQueue, Limit: 4096}); ; {
		page, err := store.Browse(background, tenant, browse)
		requireNoError(t, err)
		for _, entry := range page.Entries {
			stored[entry.ID] = true
		}
		browse.Cursor = page.Next
		if page.Next == "" {
			break
		}
	}
	lostCount := 0
	for _, ids := range acknowledged {
		for _, id := range ids {
			if !stored[id] {
				lostCount++
			}
		}
	}
	requireEqual(t, "acknowledged entries lost", lostCount, 0)
	requireEqual(t, "DataLoss", getHealth(store).DataLoss, "")
}

func TestKillUnderLoadLosesNoAcknowledgedEntry(t *testing.T) {
	t.Parallel()
	testServer := func(program, query string, args ...string) func(*testing.T) {
		return func(t *testing.T) {
			t.Helper()
			options := redistest.Options{Durable: true, Args: args}
			if program != "" {
				options.Program = redistest.FindProgram(t, program)
			}
			server := redistest.StartWithOptions(t, options)
			expectNoLoss(t, server.URL()+query, server.Restart)
		}
	}
	runConcurrently(t, map[string]func(*testing.T){
		"Redis 7.0":  testServer("", ""),
		"Redis 8":    testServer("redis-server", ""),
		"Valkey":     testServer("valkey-server", ""),
		"fsync=true": testServer("valkey-server", "?fsync=true", "--appendfsync", "everysec", "--rename-command", "CONFIG", "hidden"),
		"Sentinel": func(t *testing.T) {
			sentinel := redistest.StartSentinel(t, redistest.Options{Durable: true})
			expectNoLoss(t, sentinel.URL(), sentinel.Failover)
		},
		"Sentinel, replicated": func(t *testing.T) {
			sentinel := redistest.StartSentinel(t, redistest.Options{})
			expectNoLoss(t, strings.Replace(sentinel.URL(), "relaxed", "replicated", 1), sentinel.Failover)
		},
		"Cluster": func(t *testing.T) {
			cluster := redistest.StartCluster(t, redistest.Options{Durable: true, Program: redistest.FindProgram(t, "valkey-server")})
			expectNoLoss(t, cluster.URL(), func() { cluster.Restart(tenant) })
		},
		"Cluster with replicas": func(t *testing.T) {
			cluster := redistest.StartCluster(t, redistest.Options{Durable: true, Replicas: true})
			expectNoLoss(t, cluster.URL(), func() { cluster.Failover(tenant) })
		},
	})
}
