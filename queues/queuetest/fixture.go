package queuetest

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
)

// No case depends on speed. A deadline that must not pass uses longDuration. One that must pass uses
// shortDuration, and the case then waits on the store's clock.
const (
	shortDuration = 20 * time.Millisecond
	longDuration  = time.Hour
	// waitTimeout bounds every wait.
	waitTimeout = 30 * time.Second
)

var (
	workQueue      = queues.Queue{Kind: queues.Work, Name: "orders"}
	otherWorkQueue = queues.Queue{Kind: queues.Work, Name: "audit"}
	listQueue      = queues.Queue{Kind: queues.List, Name: "orders"}
	otherListQueue = queues.Queue{Kind: queues.List, Name: "failed"}
)

// reporter is a *testing.T or a *rapid.T.
type reporter interface {
	Helper()
	Failed() bool
	Logf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// fixture is one tenant of a store. Its methods fail the test on an error.
type fixture struct {
	reporter
	t      *testing.T
	store  queues.Store
	close  func() error
	tenant string
}

func (f *fixture) withTenant(tenant string) *fixture {
	other := *f
	other.tenant = tenant
	return &other
}

func (f *fixture) requireNoError(err error) {
	f.Helper()
	if err != nil {
		f.Fatalf("unexpected error: %v", err)
	}
}

func (f *fixture) require(condition bool, format string, args ...any) {
	f.Helper()
	if !condition {
		f.Fatalf(format, args...)
	}
}

func (f *fixture) requireEqual[T comparable](label string, got, expected T) {
	f.Helper()
	f.require(got == expected, "%s: got %+v, expected %+v", label, got, expected)
}

func (f *fixture) tryCommit(c queues.Commit) error {
	return f.store.Commit(f.t.Context(), f.tenant, &c)
}

func (f *fixture) commit(c queues.Commit) {
	f.Helper()
	f.requireNoError(f.tryCommit(c))
}

func (f *fixture) requireConflict(c queues.Commit, guard queues.GuardKind, index int) {
	f.Helper()
	err, expected := f.tryCommit(c), &queues.ConflictError{Guard: guard, Index: index}
	got := queues.AsConflict(err)
	f.require(got != nil && *got == *expected, "Commit: got %v, expected %v", err, expected)
}

func (f *fixture) put(items ...queues.Item) []queues.Item {
	f.Helper()
	f.commit(queues.Commit{Puts: slices.Clone(items)})
	return items
}

func (f *fixture) remove(items ...queues.Item) {
	f.Helper()
	f.commit(queues.Commit{Removes: collectIDs(items)})
}

func (f *fixture) move(to queues.Queue, items ...queues.Item) []queues.Item {
	f.Helper()
	var c queues.Commit
	for _, item := range items {
		c.PresenceGuards = append(c.PresenceGuards, queues.PresenceGuard{ID: item.ID, Queue: item.Queue})
		item.Queue = to
		c.Moves = append(c.Moves, item)
	}
	f.commit(c)
	return c.Moves
}

func (f *fixture) reschedule(item queues.Item, notBefore time.Time) {
	f.Helper()
	f.commit(queues.Commit{Reschedules: []queues.Reschedule{{ID: item.ID, NotBefore: notBefore}}})
}

func (f *fixture) renew(token queues.LeaseToken, lease time.Duration) {
	f.Helper()
	f.commit(queues.Commit{Renewals: []queues.Renewal{{Token: token, LeaseDuration: lease}}})
}

func (f *fixture) claimQueues(claim queues.Claim) queues.ClaimResponse {
	f.Helper()
	claimed, err := f.store.Claim(f.t.Context(), f.tenant, claim)
	f.requireNoError(err)
	f.requireEqual("results", len(claimed.Results), len(claim.Requests))
	entryCount := 0
	for i, result := range claimed.Results {
		entryCount += len(result.Entries)
		f.require(len(result.Entries) <= claim.Requests[i].MaxEntries, "%d entries for %+v", len(result.Entries), claim.Requests[i])
		f.require(result.NextPollDelay >= 0, "NextPollDelay is %v", result.NextPollDelay)
	}
	f.require((claimed.Token == "") == (entryCount == 0), "token %q with %d entries", claimed.Token, entryCount)
	f.requireURLSafe(string(claimed.Token))
	return claimed
}

// singleClaim is the response to a claim with one request.
type singleClaim struct {
	queues.ClaimResult
	token queues.LeaseToken
}

func (f *fixture) claimQueue(request queues.ClaimRequest, lease time.Duration) singleClaim {
	f.Helper()
	claimed := f.claimQueues(queues.Claim{Requests: []queues.ClaimRequest{request}, LeaseDuration: lease})
	return singleClaim{claimed.Results[0], claimed.Token}
}

func (f *fixture) claim(limit int, lease time.Duration) singleClaim {
	f.Helper()
	return f.claimQueue(queues.ClaimRequest{Queue: workQueue.Name, MaxEntries: limit}, lease)
}

// requireClaim leases the ready entries of workQueue, and requires that they are exactly expected.
func (f *fixture) requireClaim(expected ...queues.Item) singleClaim {
	f.Helper()
	got := f.claim(len(expected)+10, longDuration)
	f.requireEntries(got.Entries, expected...)
	return got
}

func (f *fixture) find(item queues.Item) queues.Entry {
	f.Helper()
	entry, err := f.store.Find(f.t.Context(), f.tenant, item.ID)
	f.requireNoError(err)
	return entry
}

// requireFound requires that Find returns each of items.
func (f *fixture) requireFound(items ...queues.Item) {
	f.Helper()
	for _, item := range items {
		f.requireEntries([]queues.Entry{f.find(item)}, item)
	}
}

func (f *fixture) requireNotFound(items ...queues.Item) {
	f.Helper()
	for _, item := range items {
		entry, err := f.store.Find(f.t.Context(), f.tenant, item.ID)
		f.require(errors.Is(err, queues.ErrNotFound), "Find: got %s, %v, expected ErrNotFound", formatItem(entry.Item), err)
	}
}

func (f *fixture) getPage(browse queues.BrowseRequest) queues.Page {
	f.Helper()
	page, err := f.store.Browse(f.t.Context(), f.tenant, browse)
	f.requireNoError(err)
	f.require(len(page.Entries) <= browse.Limit, "%d entries for a limit of %d", len(page.Entries), browse.Limit)
	f.require(page.Next == "" || page.Next != browse.Cursor, "the cursor stayed at %q", page.Next)
	f.requireURLSafe(page.Next)
	return page
}

func (f *fixture) getAllPages(browse queues.BrowseRequest) (all []queues.Entry) {
	f.Helper()
	for {
		page := f.getPage(browse)
		all = append(all, page.Entries...)
		browse.Cursor = page.Next
		if page.Next == "" {
			return all
		}
	}
}

func (f *fixture) requireListed(queue queues.Queue, expected ...queues.Item) {
	f.Helper()
	f.requireEntries(f.getAllPages(queues.BrowseRequest{Queue: queue, Limit: 100}), expected...)
}

func (f *fixture) measureTenant(selected ...queues.Queue) queues.Usage {
	f.Helper()
	usage, err := f.store.Measure(f.t.Context(), f.tenant, selected...)
	f.requireNoError(err)
	f.require(len(selected) == 0 || len(usage.Queues) == len(selected), "Measure of %v: %+v", selected, usage)
	return usage
}

func (f *fixture) measureQueue(queue queues.Queue) queues.QueueUsage {
	f.Helper()
	return f.measureTenant(queue).Queues[0]
}

func (f *fixture) requireEmptyTenant() {
	f.Helper()
	usage := f.measureTenant()
	f.require(usage.Bytes == 0 && len(usage.Queues) == 0, "the tenant still holds %+v", usage)
	f.requireStoredKeys("")
}

func (f *fixture) now() time.Time {
	f.Helper()
	health, err := f.store.Health(f.t.Context())
	f.requireNoError(err)
	return health.Now.Truncate(time.Millisecond)
}

// sleep returns once more than d has passed on the store's clock.
func (f *fixture) sleep(d time.Duration) {
	f.Helper()
	end, started := f.now().Add(d), time.Now()
	for time.Sleep(d); !f.now().After(end); time.Sleep(time.Millisecond) {
		f.require(time.Since(started) < waitTimeout, "the store's clock has stopped")
	}
}

func (f *fixture) requireTimeBetween(label string, got, from, to time.Time) {
	f.Helper()
	got = got.Truncate(time.Millisecond)
	f.require(!got.Before(from) && !got.After(to), "%s: got %v, expected from %v to %v", label, got, from, to)
}

// requireEntries compares entries with items, in order. It ignores NotBefore, which may be zero once an entry is due.
func (f *fixture) requireEntries(got []queues.Entry, expected ...queues.Item) {
	f.Helper()
	for i := range min(len(got), len(expected)) {
		g, w := got[i].Item, expected[i]
		if formatItem(g) != formatItem(w) || !bytes.Equal(g.Body, w.Body) || !bytes.Equal(g.Metadata, w.Metadata) {
			f.Fatalf("entry %d of %d:\n got %s\nexpected %s", i, len(got), formatItem(g), formatItem(w))
		}
	}
	f.requireEqual("entries", len(got), len(expected))
}

func formatItem(item queues.Item) string {
	if item.Queue.Kind == queues.List {
		item.Priority = 0
	}
	return fmt.Sprintf("%s in %d:%q, key %q, priority %d, attached bytes %d, metadata %.20q, %d bytes %.20q",
		item.ID, item.Queue.Kind, item.Queue.Name, item.Key, item.Priority, item.AttachedBytes, item.Metadata, len(item.Body), item.Body)
}
