package redisqueue_test

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/queuetest"
	"github.com/sluice/sluice/queues/redisqueue"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	queuetest.Run(t, func(t *testing.T) queues.Store {
		t.Helper()
		return openStore(t, redistest.Start(t).URL()).Store
	})
}

func requireOpenError(t *testing.T, url string) error {
	t.Helper()
	store, err := redisqueue.Open(background, url)
	if err == nil {
		requireNoError(t, store.Close())
		t.Fatalf("Open(%s) succeeded, expected an error", url)
	}
	return err
}

func TestAllKeysEvictionPolicyIsRejected(t *testing.T) {
	t.Parallel()
	err := requireOpenError(t, redistest.Start(t, "--maxmemory-policy", "allkeys-lru").URL())
	expectSubstrings(t, err.Error(), "noeviction")
	openStore(t, redistest.Start(t, "--maxmemory-policy", "volatile-lru").URL())
}

func TestNewerFormatIsRejected(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	openStore(t, server.URL())
	requireNoError(t, newAdminClient(t, server.Addr()).Incr(background, "sluice:format").Err())
	requireErrorIs(t, requireOpenError(t, server.URL()), queues.ErrNewerFormat)
}

func TestPasswordIsNeverInAnError(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "--requirepass", "hunter2")
	store := openStore(t, "redis://:hunter2@"+server.Addr()+"?durability=relaxed")
	var errs []error
	for _, url := range []string{
		"redis://:hunter3@ADDR", "redis://user:hunter2@ADDR", "redis://:hunter2@ADDR/hunter2", "redis://:hunter2@ADDR/99",
		"redis://:hunter2@ADDR?hunter2=1", "http://:hunter2@ADDR", "redis://:hunter2%zz@ADDR", "redis://:hunter2#x@ADDR",
		"redis://:hunter2?x@ADDR", "redis://:hunter2/x@ADDR", "redis:hunter2@ADDR", ":hunter2@ADDR",
		"redis://hunter2@ADDR", "redis+cluster://:hunter3@ADDR", "redis+sentinel://:hunter2@ADDR/master?sentinel_password=hunter3",
	} {
		errs = append(errs, requireOpenError(t, strings.Replace(url, "ADDR", server.Addr(), 1)))
	}
	server.Kill()
	_, err := store.Health(background)
	for _, err := range append(errs, err, requireOpenError(t, "redis://:hunter2@"+server.Addr())) {
		if err == nil || strings.Contains(fmt.Sprintf("%+v", err), "hunter") {
			t.Errorf("got %v, expected an error without the password", err)
		}
	}
}

func waitForWakeup(t *testing.T, wakeups <-chan queues.Wakeup, expected queues.Wakeup) {
	t.Helper()
	for timeout := time.After(waitTimeout); ; {
		select {
		case wakeup := <-wakeups:
			if wakeup == expected {
				return
			}
		case <-timeout:
			t.Fatalf("timed out waiting for the wake-up %+v", expected)
		}
	}
}

func TestWakeupsReachOtherStoresOfSameDatabase(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	sender, receiver, otherDatabase := openStore(t, server.URL()), openStore(t, server.URL()), openStore(t, redistest.WithDatabase(server.URL(), 1))
	senderWakeups, receiverWakeups, otherWakeups := sender.watch(), receiver.watch(), otherDatabase.watch()

	sender.commit(queues.Commit{Puts: newItems(1, nil), WakeupTopics: []string{"deployed"}})
	waitForWakeup(t, receiverWakeups, queues.Wakeup{Tenant: tenant, Queue: workQueue.Name})
	waitForWakeup(t, receiverWakeups, queues.Wakeup{Tenant: tenant, Topic: "deployed"})

	// Messages arrive in order, so a duplicate or misrouted wake-up would precede these.
	receiver.commit(queues.Commit{WakeupTopics: []string{"last"}})
	openStore(t, redistest.WithDatabase(server.URL(), 1)).commit(queues.Commit{WakeupTopics: []string{"last"}})
	for _, expected := range []string{"", "deployed", "last"} {
		requireEqual(t, "the sender's topic", (<-senderWakeups).Topic, expected)
	}
	requireEqual(t, "the other database's topic", (<-otherWakeups).Topic, "last")
}

func TestConnectionCountIsBounded(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store, admin := openStore(t, server.URL()), newAdminClient(t, server.Addr())
	var callers sync.WaitGroup
	for i := range 200 {
		callers.Go(func() {
			tenant := strconv.Itoa(i)
			committed := store.Commit(background, tenant, &queues.Commit{Puts: newItems(1, nil)})
			_, claimed := store.Claim(background, tenant, queues.Claim{Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: 1}}, LeaseDuration: time.Minute})
			if err := errors.Join(committed, claimed); err != nil {
				t.Error(err)
			}
		})
	}
	callers.Wait()
	const pool, subscription, adminClient = 8, 1, 1
	if made := getInfoNumber(t, admin, "Stats", "total_connections_received"); made > pool+subscription+adminClient {
		t.Errorf("%v connections were made", made)
	}
	requireNoError(t, store.Close())
	waitUntil(t, "the connections to close", func() bool { return getInfoNumber(t, admin, "Clients", "connected_clients") == adminClient })
}

func TestKeysReturnToTheBaseline(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store, admin := openStore(t, server.URL()), newAdminClient(t, server.Addr())
	for range 5 {
		items := newItems(10_000, largeBody[:100])
		for i := range 50 {
			items[i*97].Key, items[i*97+1].Metadata, items[i*97+2].Priority = strconv.Itoa(i%7), []byte("note"), uint8(i%10)
			items[i*97+3].NotBefore, items[i*97+4].AttachedBytes = time.Now().Add(10*time.Millisecond), 1
		}
		store.commit(queues.Commit{Puts: items, Sets: []queues.Record{
			{Key: items[4].ID.AttachmentPrefix() + "in", Value: largeBody},
			{Key: items[0].ID.String(), Value: largeBody, Expires: time.Now().Add(10 * time.Millisecond)},
		}})
		store.claim(300, time.Millisecond) // This lease is abandoned, as by a crashed node.
	}
	waitUntil(t, "the work to finish", func() bool {
		token, entries := store.claim(4000, time.Minute)
		commit := newFinishCommit(token, entries)
		for i := range entries {
			commit.Moves[i].AttachedBytes = entries[i].AttachedBytes
		}
		store.commit(commit)
		return store.measureQueue(workQueue).Entries == 0
	})
	requireEqual(t, "finished", store.measureQueue(listQueue).Entries, 50_000)
	waitUntil(t, "the list to empty", func() bool {
		store.commit(queues.Commit{Trims: []queues.Trim{{Queue: listQueue, AddedBefore: time.Now().Add(time.Hour)}}})
		return store.measureQueue(listQueue).Entries == 0
	})
	// Consumers and groups belong to the streams, and so were deleted with them.
	baseline := []string{"sluice:format", tenantKey, tenantKey + ":records", tenantKey + ":sessions", tenantKey + ":state"}
	waitUntil(t, "expired records to be swept", func() bool { return admin.Exists(background, tenantKey+":versions").Val() == 0 })
	requireEqual(t, "keys", fmt.Sprintf("%q", slices.Sorted(slices.Values(admin.Keys(background, "*").Val()))), fmt.Sprintf("%q", baseline))
	requireEqual(t, "fields: the counters and one receipt", admin.HLen(background, tenantKey+":state").Val(), 2)
	usage, err := store.Measure(background, tenant)
	requireNoError(t, err)
	requireEqual(t, "bytes", usage.Bytes, 0)
}

func TestBodiesSurviveTheSplittingOfALargeRun(t *testing.T) {
	t.Parallel()
	store := openStore(t, redistest.Start(t).URL())
	items, bodies := newItems(300, nil), map[queues.ID][]byte{}
	for i := range items {
		items[i].Body = bytes.Repeat([]byte{byte(i)}, i%5*700)
		bodies[items[i].ID] = items[i].Body
	}
	store.commit(queues.Commit{Puts: items})
	store.commit(queues.Commit{Reschedules: []queues.Reschedule{{ID: items[20].ID}, {ID: items[41].ID}}})
	for size := 1; len(bodies) > 0; size += 3 {
		token, entries := store.claim(size, time.Minute)
		requireEqual(t, "claimed", len(entries), min(size, len(bodies)))
		for _, entry := range entries {
			found, err := store.Find(background, tenant, entry.ID)
			requireNoError(t, err)
			requireEqual(t, "the claimed body", string(entry.Body), string(bodies[entry.ID]))
			requireEqual(t, "the found body", string(found.Body), string(bodies[entry.ID]))
			delete(bodies, entry.ID)
		}
		store.commit(newFinishCommit(token, entries))
	}
}

func TestAnIdleOperationIsOneRoundTrip(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store, admin := openStore(t, server.URL()), newAdminClient(t, server.Addr())
	requireNoError(t, admin.ConfigResetStat(background).Err())
	runRequest(store)
	stats := admin.InfoMap(background, "commandstats").Val()["Commandstats"]
	calls, _, _ := strings.Cut(stats["cmdstat_fcall"], ",")
	requireEqual(t, "a put, a claim, a finish and a read", calls, "calls=4")
	requireEqual(t, "fetches", stats["cmdstat_getrange"], "")
}
