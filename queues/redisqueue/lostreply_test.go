package redisqueue_test

import (
	"bufio"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/faultproxy"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
)

func openProxiedStore(t *testing.T) (storeFixture, *faultproxy.Proxy, *redistest.Server) {
	t.Helper()
	server := redistest.Start(t)
	proxy := faultproxy.Start(t, server.Addr())
	return openStore(t, server.ProxyURL(proxy.Addr())), proxy, server
}

// describeContents describes the tenant's entries and records, except for times and versions.
func describeContents(store storeFixture) string {
	var lines []string
	for _, queue := range []queues.Queue{workQueue, listQueue} {
		page, err := store.Browse(background, tenant, queues.BrowseRequest{Queue: queue, Limit: 1000})
		requireNoError(store.t, err)
		for _, entry := range page.Entries {
			lines = append(lines, fmt.Sprintln(queue, entry.ID, len(entry.Body), string(entry.Metadata)))
		}
		usage := store.measureQueue(queue)
		lines = append(lines, fmt.Sprintln(queue, usage.Entries, usage.Leased, usage.Delayed, usage.Bytes))
	}
	records, err := store.Scan(background, tenant, queues.ScanRequest{Limit: 1000})
	requireNoError(store.t, err)
	for _, record := range records {
		lines = append(lines, fmt.Sprintln(record.Key, len(record.Value), record.Expires.IsZero()))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

// Each commit is compared with the same on a store that loses nothing. Each
// also creates a record that must be absent, so that applying it twice is a conflict.
func TestLostReplyToACommit(t *testing.T) {
	t.Parallel()
	later := time.Now().Add(time.Hour)
	seed, small, large := newItems(4, smallBody), newItems(1, smallBody), newItems(20, largeBody)
	seed[2].NotBefore, seed[3].Queue = later, listQueue
	leased, delayed := seed[0].ID, seed[2].ID
	for name, build := range map[string]func(queues.LeaseToken) queues.Commit{
		"put":        func(queues.LeaseToken) queues.Commit { return queues.Commit{Puts: small} },
		"staged put": func(queues.LeaseToken) queues.Commit { return queues.Commit{Puts: large} },
		"move": func(token queues.LeaseToken) queues.Commit {
			return newFinishCommit(token, []queues.Entry{{Item: seed[0]}})
		},
		"remove":   func(queues.LeaseToken) queues.Commit { return queues.Commit{Removes: []queues.ID{leased}} },
		"delete":   func(queues.LeaseToken) queues.Commit { return queues.Commit{Deletes: []string{"a/1"}} },
		"clear":    func(queues.LeaseToken) queues.Commit { return queues.Commit{Clears: []string{"a/"}} },
		"persist":  func(queues.LeaseToken) queues.Commit { return queues.Commit{Persists: []string{"a/"}} },
		"expedite": func(queues.LeaseToken) queues.Commit { return queues.Commit{Expedites: []queues.ID{delayed}} },
		"set":      func(queues.LeaseToken) queues.Commit { return queues.Commit{} },
		"update metadata": func(queues.LeaseToken) queues.Commit {
			return queues.Commit{MetadataUpdates: []queues.MetadataUpdate{{ID: leased, Metadata: []byte("note"), AttachedBytes: 7}}}
		},
		"reschedule": func(token queues.LeaseToken) queues.Commit {
			return queues.Commit{LeaseGuards: []queues.LeaseGuard{{ID: leased, Token: token}}, Reschedules: []queues.Reschedule{{ID: leased, NotBefore: later}}}
		},
		"renew": func(token queues.LeaseToken) queues.Commit {
			return queues.Commit{Renewals: []queues.Renewal{{Token: token, LeaseDuration: time.Hour}}}
		},
		"trim": func(queues.LeaseToken) queues.Commit {
			return queues.Commit{Trims: []queues.Trim{{Queue: listQueue, AddedBefore: later}}}
		},
		"conflict": func(queues.LeaseToken) queues.Commit {
			return queues.Commit{Puts: large, PresenceGuards: []queues.PresenceGuard{{ID: leased, Queue: workQueue}, {ID: seed[1].ID, Queue: listQueue}}}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			faulty, proxy, server := openProxiedStore(t)
			lost := proxy.DropReply("only once")
			var results [2]string
			for i, store := range []storeFixture{faulty, openStore(t, redistest.WithDatabase(server.URL(), 1))} {
				store.commit(queues.Commit{Puts: seed, Sets: []queues.Record{{Key: "a/1", Value: smallBody, Expires: later}}})
				token, _ := store.claim(1, time.Minute)
				commit, wakeups := build(token), store.watch()
				commit.Append(&queues.Commit{
					VersionGuards: []queues.VersionGuard{{Key: "only once"}}, Sets: []queues.Record{{Key: "only once"}}, WakeupTopics: []string{"topic"},
				})
				err := store.Commit(background, tenant, &commit)
				if (err != nil) != (name == "conflict") {
					t.Fatalf("got the error %v, expected one only for a conflict", err)
				}
				results[i] = fmt.Sprintln(err, len(wakeups), "wake-ups") + describeContents(store)
			}
			requireEqual(t, "replies lost", len(lost), 1)
			requireEqual(t, "the result", results[0], results[1])
			requireEqual(t, "staged keys", len(newAdminClient(t, server.Addr()).Keys(background, "*:staged:*").Val()), 0)
		})
	}
}

func TestLostReplyToAClaim(t *testing.T) {
	t.Parallel()
	for _, marker := range []string{"_claim", "getrange"} {
		store, proxy, _ := openProxiedStore(t)
		items := store.put(40, largeBody)
		store.claim(3, time.Millisecond)
		waitUntil(t, "the lease to expire", func() bool {
			entry, err := store.Find(background, tenant, items[0].ID)
			return err == nil && !entry.Leased
		})

		lost := proxy.DropReply(marker)
		claimed, err := store.Claim(background, tenant, queues.Claim{
			Requests: []queues.ClaimRequest{{Queue: "empty", MaxEntries: 5}, {Queue: workQueue.Name, MaxEntries: 20}, {Queue: workQueue.Name, MaxEntries: 10}}, LeaseDuration: time.Minute,
		})
		requireNoError(t, err)
		requireEqual(t, "replies lost", len(lost), 1)
		requireEqual(t, "leased", store.measureQueue(workQueue).Leased, 30)
		for i, expected := range []int{0, 20, 10} {
			requireEqual(t, "entries in the result", len(claimed.Results[i].Entries), expected)
		}
		entries := slices.Concat(claimed.Results[1].Entries, claimed.Results[2].Entries)
		for i, entry := range entries {
			if !reflect.DeepEqual(entry.Item, items[i]) {
				t.Fatalf("entry %d: got %+v, expected %+v", i, entry.Item, items[i])
			}
			requireEqual(t, "reclaimed", entry.Reclaimed, i < 3)
		}
		store.commit(newFinishCommit(claimed.Token, entries))
	}
}

func TestLostRepliesToMergedCommits(t *testing.T) {
	t.Parallel()
	store, proxy, _ := openProxiedStore(t)
	const producers, rounds, guard = 32, 5, 100
	accepted := make(chan struct{}, producers*rounds)
	for range rounds {
		lost := proxy.DropReply("_commit")
		var round sync.WaitGroup
		for range producers {
			round.Go(func() {
				commit := queues.Commit{DepthGuards: []queues.DepthGuard{{Queues: []queues.Queue{workQueue}, MaxEntries: guard - 1}}, Puts: newItems(1, largeBody)}
				if err := store.Commit(background, tenant, &commit); err == nil {
					accepted <- struct{}{}
				} else if queues.AsConflict(err) == nil {
					t.Error(err)
				}
			})
		}
		round.Wait()
		requireEqual(t, "replies lost", len(lost), 1)
	}
	requireEqual(t, "accepted", len(accepted), guard)
	requireEqual(t, "finished", drain(store), guard)
}

func TestClaimThatJoinsABatchGetsEachEntryOnce(t *testing.T) {
	t.Parallel()
	store, proxy, _ := openProxiedStore(t)
	const producers, rounds, itemsPerCommit = 32, 20, 2
	var expectedBodies sync.Map
	var load sync.WaitGroup
	defer load.Wait()
	for producer := range producers {
		load.Go(func() {
			for round := range rounds {
				body := fmt.Appendf(nil, "%2100d/%d", producer, round)
				commit := queues.Commit{Puts: newItems(itemsPerCommit, body)}
				for _, item := range commit.Puts {
					expectedBodies.Store(item.ID, string(body))
				}
				if round%5 == 4 {
					// A move in the same transaction replaces the body with one of equal length.
					commit.Moves = slices.Clone(commit.Puts)
					for i := range commit.Puts {
						commit.Puts[i].Body = make([]byte, len(body))
					}
				}
				if err := store.Commit(background, tenant, &commit); err != nil {
					t.Error(err)
				}
				clear(body) // A caller may reuse its buffers once Commit has succeeded.
			}
		})
	}
	// The lease outlasts the test, so an entry that a lost reply had leased would never arrive.
	deadline := time.Now().Add(3 * time.Minute)
	for remaining, claimCount := producers*rounds*itemsPerCommit, 0; remaining > 0; claimCount++ {
		if time.Now().After(deadline) {
			t.Fatalf("%d entries were never claimed", remaining)
		}
		// The next claim consumes this fault, so no request loses more than one reply.
		if claimCount%4 == 3 {
			proxy.DropReply("_claim")
		}
		_, entries := store.claim(100, time.Hour)
		for _, entry := range entries {
			if expected, _ := expectedBodies.LoadAndDelete(entry.ID); expected != string(entry.Body) {
				t.Fatalf("entry %s has the body %q, expected %q once", entry.ID, entry.Body, expected)
			}
		}
		remaining -= len(entries)
	}
}

func TestDelayedDuplicateCommitIsRejected(t *testing.T) {
	t.Parallel()
	store, proxy, server := openProxiedStore(t)
	lost := proxy.DropReply("_commit")
	id := store.put(1, smallBody)[0].ID
	store.commit(queues.Commit{Removes: []queues.ID{id}})

	conn, err := net.Dial("tcp", server.Addr())
	requireNoError(t, err)
	defer conn.Close()
	_, err = conn.Write(<-lost)
	requireNoError(t, err)
	answer, err := bufio.NewReader(conn).ReadString('\n')
	requireNoError(t, err)
	requireEqual(t, "the error code", strings.Fields(answer)[0], "-STALE")
	requireEqual(t, "entries", store.measureQueue(workQueue).Entries, 0)
}

func TestReconnectSendsZeroWakeup(t *testing.T) {
	t.Parallel()
	store, proxy, server := openProxiedStore(t)
	wakeups := store.watch()
	proxy.CloseConnections()
	waitForWakeup(t, wakeups, queues.Wakeup{})
	openStore(t, server.URL()).put(1, smallBody)
	waitForWakeup(t, wakeups, queues.Wakeup{Tenant: tenant, Queue: workQueue.Name})
	requireEqual(t, "entries", store.measureQueue(workQueue).Entries, 1)
}
