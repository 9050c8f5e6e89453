package redisqueue_test

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/redisqueue"
)

const (
	tenant      = "default"
	tenantKey   = "sluice:{t:default}"
	waitTimeout = 20 * time.Second
)

var (
	workQueue = queues.Queue{Kind: queues.Work, Name: "orders"}
	listQueue = queues.Queue{Kind: queues.List, Name: "done"}
	// Cleanups and the runtime's own commits use a context that never ends.
	background = context.Background()
)

// TestMain checks that Close leaks no goroutine after any server fault.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func requireNoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func requireEqual[T comparable](t testing.TB, label string, got, expected T) {
	t.Helper()
	if got != expected {
		t.Fatalf("%s: got %v, expected %v", label, got, expected)
	}
}

func requireErrorIs(t testing.TB, err, expected error) {
	t.Helper()
	if !errors.Is(err, expected) {
		t.Fatalf("got %v, expected %v", err, expected)
	}
}

func waitUntil(t testing.TB, label string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(waitTimeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting for %s", label)
		}
	}
}

// storeFixture is a Store whose helpers use one tenant and fail the test on an error.
type storeFixture struct {
	*redisqueue.Store
	t testing.TB
}

func openStore(t testing.TB, url string) storeFixture {
	t.Helper()
	store, err := redisqueue.Open(background, url)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, store.Close()) })
	return storeFixture{store, t}
}

func (d storeFixture) commit(commit queues.Commit) {
	d.t.Helper()
	requireNoError(d.t, d.Commit(background, tenant, &commit))
}

func (d storeFixture) put(count int, body []byte) []queues.Item {
	d.t.Helper()
	items := newItems(count, body)
	d.commit(queues.Commit{Puts: items})
	return items
}

func (d storeFixture) claim(maxEntries int, lease time.Duration) (queues.LeaseToken, []queues.Entry) {
	d.t.Helper()
	claimed, err := d.Claim(background, tenant, queues.Claim{Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: maxEntries}}, LeaseDuration: lease})
	requireNoError(d.t, err)
	return claimed.Token, claimed.Results[0].Entries
}

func (d storeFixture) measureQueue(queue queues.Queue) queues.QueueUsage {
	d.t.Helper()
	usage, err := d.Measure(background, tenant, queue)
	requireNoError(d.t, err)
	return usage.Queues[0]
}

func (d storeFixture) watch() <-chan queues.Wakeup {
	wakeups := make(chan queues.Wakeup, 1024)
	d.t.Cleanup(d.Watch(func(wakeup queues.Wakeup) {
		select {
		case wakeups <- wakeup:
		default:
		}
	}))
	return wakeups
}

func newItems(count int, body []byte) []queues.Item {
	items := make([]queues.Item, count)
	for i := range items {
		items[i] = queues.Item{ID: queues.NewID(), Queue: workQueue, Body: body}
	}
	return items
}

// newFinishCommit moves claimed entries to listQueue.
func newFinishCommit(token queues.LeaseToken, entries []queues.Entry) queues.Commit {
	commit := queues.Commit{Draining: true, LeaseGuards: make([]queues.LeaseGuard, len(entries)), Moves: make([]queues.Item, len(entries))}
	for i := range entries {
		commit.LeaseGuards[i] = queues.LeaseGuard{ID: entries[i].ID, Token: token}
		commit.Moves[i] = queues.Item{ID: entries[i].ID, Queue: listQueue, Body: smallBody}
	}
	return commit
}

var smallBody = make([]byte, 64)

// newAdminClient returns a client for administrative commands.
func newAdminClient(t testing.TB, addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, Protocol: 2, DisableIdentity: true, ReadTimeout: waitTimeout})
	t.Cleanup(func() { requireNoError(t, client.Close()) })
	return client
}

func getInfoNumber(t testing.TB, admin *redis.Client, section, name string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(admin.InfoMap(background, section).Item(section, name), 64)
	requireNoError(t, err)
	return value
}

// readDocumentedACL returns the server arguments for the ACL in the manual.
func readDocumentedACL(t *testing.T, more ...string) []string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/operations/redis.md")
	requireNoError(t, err)
	rules := regexp.MustCompile("ACL SETUSER ([^`]+)").FindSubmatch(manual)
	if rules == nil {
		t.Fatal("docs/operations/redis.md has no ACL SETUSER command")
	}
	return append(strings.Fields("--user "+string(rules[1])), more...)
}
