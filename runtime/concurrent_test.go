package runtime_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// journalStore observes the commits and reads that concern journals and pending operations.
type journalStore struct {
	queues.Store
	checkpointCount, readCount atomic.Int64
	// maxPutCount is the most entries that one checkpoint added, and maxRecordCount the most records that it set.
	maxPutCount, maxRecordCount atomic.Int64
}

func (s *journalStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	err := s.Store.Commit(ctx, tenant, commit)
	if err == nil && slices.ContainsFunc(commit.Sets, func(record queues.Record) bool { return strings.Contains(record.Key, "/journal/") }) {
		s.checkpointCount.Add(1)
		s.maxPutCount.Store(max(s.maxPutCount.Load(), int64(len(commit.Puts))))
		s.maxRecordCount.Store(max(s.maxRecordCount.Load(), int64(len(commit.Sets))))
	}
	return err
}

func (s *journalStore) Get(ctx context.Context, tenant string, keys ...string) ([]queues.Record, error) {
	if len(keys) > 0 && strings.HasPrefix(keys[0], "@") {
		s.readCount.Add(1)
	}
	return s.Store.Get(ctx, tenant, keys...)
}

func (s *journalStore) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	if strings.HasPrefix(scan.Prefix, "@") {
		s.readCount.Add(1)
	}
	return s.Store.Scan(ctx, tenant, scan)
}

// openScriptNode opens a node that has the notify configuration "go", and the script guest in the channels a, b and c.
func (s storeFixture) openScriptNode(config runtime.Config, settings runtime.Settings) (testNode, *journalStore) {
	s.Helper()
	store := &journalStore{Store: s.openStore()}
	config.Store = store
	n := s.openNode(config)
	n.putNotifyConfig(runtime.NotifyConfig{})
	n.deployScript(settings, "a", "b", "c")
	return n, store
}

// waitUntilAwaiting waits until Status.Awaits has count items, and returns that status.
func (n testNode) waitUntilAwaiting(id string, count int) runtime.Status {
	n.Helper()
	return n.waitForStatus(id, fmt.Sprintf("the message awaits %d operations", count), func(status runtime.Status) bool { return len(status.Awaits) == count })
}

// waitUntilAwaitingKey waits until any of Status.Awaits has key. waitUntilParked checks only the one that times out first.
func (n testNode) waitUntilAwaitingKey(id, key string) {
	n.Helper()
	n.waitForStatus(id, "the message awaits the key "+key, func(status runtime.Status) bool {
		return status.State == runtime.Waiting && slices.ContainsFunc(status.Awaits, func(wait runtime.Wait) bool { return wait.Key == key })
	})
}

// expectNoPendingOperations waits until no message is unfinished, and checks that no waiter or operation record remains.
func (n testNode) expectNoPendingOperations(store queues.Store) {
	n.Helper()
	for _, channel := range []string{"a", "b", "c"} {
		n.waitUntilDrained(channel)
	}
	expectEqual(n, "waiters", len(n.listWaiters()), 0)
	records, err := store.Scan(n.Context(), runtime.DefaultTenant, queues.ScanRequest{Prefix: "@", Limit: 1000})
	n.must(err)
	for _, record := range records {
		if strings.Contains(record.Key, "/pending/") {
			n.Errorf("got the record %s, expected none of a pending operation", record.Key)
		}
	}
}

func TestStatusListsAllThatAMessageAwaits(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		id := n.emit("a", "race wait go approve 72h|wait go reject 24h|request b wait go child 1h|sleep 48h")
		status := n.waitUntilAwaiting(id, 4)
		var described []string
		for _, wait := range status.Awaits {
			described = append(described, fmt.Sprint(wait.Kind, " ", wait.Config, wait.Channel, " ", wait.Key, " ", wait.Deadline.Sub(wait.Since).Round(time.Hour)))
			if wait.Kind == "request" {
				expectEqual(s, "the request's parent", n.getStatus(wait.RequestID).Parent, id)
			}
		}
		slices.Sort(described)
		expectEqual(s, "awaits", strings.Join(described, "; "), "notification go approve 72h0m0s; notification go reject 24h0m0s; request b  24h0m0s; sleep   48h0m0s")
		expectEqual(s, "version", status.Version, string(n.call("a", "get sys.version").Document[len("sys.version="):]))
		n.notify("reject", "1")
		n.expectResult(n.await(id).Result, "success", "1:got 1")
		n.expectNoPendingOperations(store)
	})
}

func TestUndeliveredNotificationReturnsToTheHeadOfItsKey(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		// The wait that is not delivered is withdrawn by the commit of the outcome, or else by that of the next checkpoint.
		for _, rest := range []string{"", "\nsleep 1ms\ncheckpoint"} {
			id := n.emit("a", "race wait go approve 1h|wait go reject 1h"+rest)
			n.waitUntilAwaiting(id, 2)
			n.must(errorOf(n.rt.Channels().Pause(s.Context(), "a")))
			n.notify("reject", "1")
			n.notify("approve", "2")
			n.notify("approve", "3")
			n.must(errorOf(n.rt.Channels().Resume(s.Context(), "a")))
			n.expectResult(n.await(id).Result, "success", "1:got 1")
			expectEqual(s, "the notifications left", n.waitForData(s.Context(), "approve", time.Minute)+n.waitForData(s.Context(), "approve", time.Minute), "23")
		}
		n.expectNoPendingOperations(store)
	})
}

func TestParallelRequestsShareCommits(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const requestCount = 200
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		n.must(errorOf(n.rt.Channels().Pause(s.Context(), "b")))
		id := n.emit("a", fmt.Sprintf("repeat %d request b print done", requestCount))
		n.waitUntilAwaiting(id, requestCount)
		expectEqual(s, "checkpoints that start the requests", store.checkpointCount.Load(), 1)
		n.must(errorOf(n.rt.Channels().Pause(s.Context(), "a")))
		n.must(errorOf(n.rt.Channels().Resume(s.Context(), "b")))
		n.waitUntilDrained("b")
		store.readCount.Store(0)
		n.must(errorOf(n.rt.Channels().Resume(s.Context(), "a")))
		n.waitUntilDrained("a")
		if count := store.readCount.Load(); count > 15 {
			s.Errorf("the wake-up made %d reads, expected at most 15", count)
		}
		n.expectResult(n.await(id).Result, "success", "success[done]")
		expectEqual(s, "checkpoints", store.checkpointCount.Load(), 1)

		n.expectResult(n.await(n.emit("a", fmt.Sprintf("repeat %d request b sleep 100ms;print done", requestCount))).Result, "success", "success[done]")
		n.expectNoPendingOperations(store)
	})
}

func TestEndingAMessageCancelsItsRequestsAndTheirs(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{Retry: quickRetry})
		const background = "start request b request c wait go never 1h|wait go never 1h\nwait go end 1h\n"
		for index, test := range []struct{ script, edge string }{
			{"print returned", "success"}, {"fail failed", "fail_operation"}, {"retry-until 99", "fail_operation"}, {"", "cancelled"},
		} {
			id := n.emit("a", background+test.script)
			n.waitUntil("three waits are stored", func() bool { return len(n.listWaiters()) == 3 })
			if test.edge == "cancelled" {
				s.must(n.rt.Cancel(s.Context(), id))
			} else {
				n.notify("end", "1")
			}
			expectEqual(s, "the edge after "+test.script, n.await(id).Edges[0], test.edge)
			n.waitUntil("both requests are cancelled", func() bool {
				return n.countQueue("b", runtime.QueueCancelled)+n.countQueue("c", runtime.QueueCancelled) == int64(2*index+2)
			})
			expectEqual(s, "waiters after "+test.script, len(n.listWaiters()), 0)
		}
		s.must(errorOf(n.rt.Outcomes().Purge(s.Context(), "a", runtime.QueueFailure)))

		n.emit("a", background)
		n.waitUntil("three waits are stored", func() bool { return len(n.listWaiters()) == 3 })
		s.must(n.rt.Channels().Delete(s.Context(), "a", true))
		n.deployScript(runtime.Settings{}, "a")
		n.expectNoPendingOperations(store)
	})
}

func TestFailedRequestEndsItsSiblings(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		id := n.emit("a", "race request b wait go never 1h|request c sleep 1h|request b fail out of stock")
		n.expectResult(n.await(id).Result, "success", "2:fail_operation[]")
		n.expectNoPendingOperations(store)
	})
}

func TestRedriveWaitsAgainForWithdrawnWaits(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var isFixed atomic.Bool
		n, store := s.openScriptNode(runtime.Config{Functions: functions{"dependency": newFunction(func(*guest.Context) error {
			if !isFixed.Load() {
				return io.ErrUnexpectedEOF
			}
			return nil
		})}}, runtime.Settings{})
		id := n.emit("a", "all wait go second 1h|steps wait go first 1h;must dependency")
		n.waitUntilAwaiting(id, 2)
		n.notify("first", "1")
		n.expectResult(n.await(id).Result, "fail_operation", "unexpected EOF")
		expectEqual(s, "waiters of the failed message", len(n.listWaiters()), 0)
		isFixed.Store(true)
		s.must(n.rt.Outcomes().Redrive(s.Context(), id))
		n.waitUntilAwaiting(id, 1)
		n.notify("second", "2")
		n.expectResult(n.await(id).Result, "success", "got 2,got 1")
		n.expectNoPendingOperations(store)
	})
}

func TestLargeRequestResultReachesItsSender(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		large := strings.Repeat("x", 3<<20)
		n, store := s.openScriptNode(runtime.Config{Functions: functions{"large": newFunction(func(c *guest.Context) error {
			c.SetDocument([]byte(large))
			return nil
		})}}, runtime.Settings{})
		status := n.await(n.emit("a", "all request large|request b print small\nsleep 1s"))
		expectBytes(s, "the document", string(status.Document), "success["+large+"],success[small]")
		n.expectNoPendingOperations(store)
	})
}

// requestLog is a server that records each request's path and idempotency key. It holds the first request for /slow until that is cancelled.
type requestLog struct {
	*httptest.Server
	mu   sync.Mutex
	keys map[string][]string
}

func newRequestLog(t *testing.T) *requestLog {
	log := &requestLog{keys: map[string][]string{}}
	log.Server = httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		log.mu.Lock()
		log.keys[r.URL.Path] = append(log.keys[r.URL.Path], r.Header.Get("Idempotency-Key"))
		isHeld := r.URL.Path == "/slow" && len(log.keys[r.URL.Path]) == 1
		log.mu.Unlock()
		if isHeld {
			<-r.Context().Done()
		}
	}))
	t.Cleanup(log.Close)
	return log
}

func (l *requestLog) listKeys(path string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.keys[path])
}

func (l *requestLog) newSettings() runtime.Settings {
	return runtime.Settings{Retry: quickRetry, Allow: runtime.Allow{Hosts: []string{l.Listener.Addr().String()}, State: true}}
}

func TestRetryResumesAfterCheckpoint(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		log, next := newRequestLog(s.T), newSink()
		n, _ := s.openScriptNode(runtime.Config{Functions: functions{"next": next.newFunction()}}, log.newSettings())
		script := "start post URL/background|call b sleep 20ms;count calls\npost URL/before\nemit next kept\ncheckpoint\npost URL/after\nretry-until 2\nemit next dropped\nfail failed"
		status := n.await(n.emit("a", strings.ReplaceAll(script, "URL", log.URL)))
		n.expectResult(status.Result, "fail_operation", "failed")
		expectEqual(s, "requests", fmt.Sprint(len(log.listKeys("/background")), len(log.listKeys("/before")), len(log.listKeys("/after"))), "1 1 2")
		next.expectDocuments(n, "next", "kept")
		n.expectResult(n.call("b", "count calls"), "success", "1")
	})
}

func TestCheckpointIsOneCommitWithNoRead(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		id := n.emit("a", strings.Repeat("checkpoint\n", 10)+"print done")
		n.waitUntilDrained("a")
		// The first checkpoint also sets the pin.
		expectEqual(s, "commits, reads, entries and records",
			fmt.Sprint(store.checkpointCount.Load(), store.readCount.Load(), store.maxPutCount.Load(), store.maxRecordCount.Load()), "10 0 0 2")
		n.expectResult(n.await(id).Result, "success", "done")
	})
}

func TestOperationInFlightAtACrashStartsAgainWithItsIdempotencyKey(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		log := newRequestLog(s.T)
		n, _ := s.openScriptNode(runtime.Config{}, log.newSettings())
		id := n.emit("a", strings.ReplaceAll("all post URL/slow|steps wait go first 1h;post URL/fast;wait go second 1h", "URL", log.URL))
		n.waitUntil("the slow request is in flight", func() bool { return len(log.listKeys("/slow")) == 1 })
		n.notify("first", "1")
		n.waitUntil("the second wait is stored", func() bool {
			return slices.ContainsFunc(n.listWaiters(), func(waiter runtime.Waiter) bool { return waiter.Key == "second" })
		})
		n.closeNow()
		n = s.openNode(runtime.Config{})
		n.notify("second", "2")
		n.expectResult(n.await(id).Result, "success", "200,got 1 200 got 2")
		keys := log.listKeys("/slow")
		expectEqual(s, "the slow request's keys", fmt.Sprint(keys), fmt.Sprint([]string{keys[0], keys[0]}))
		expectEqual(s, "fast requests", len(log.listKeys("/fast")), 1)
	})
}

func TestParallelIncrementsInQueuedMessagesAndCallsAddUp(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, _ := s.openScriptNode(runtime.Config{}, runtime.Settings{Allow: runtime.Allow{State: true}})
		const script = "repeat 200 must b count total"
		first, second := n.emit("a", script), n.emit("a", script)
		expectEqual(s, "the call's error", n.call("a", script).ErrorDetail, "")
		expectEqual(s, "the messages' errors", n.await(first).ErrorDetail+n.await(second).ErrorDetail, "")
		expectEqual(s, "the total", string(n.call("b", "count total").Document), "600")
	})
}

func TestCallWithdrawsItsPendingWaitsAndRequests(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		results := make(chan runtime.Result, 1)
		go func() {
			result, _ := n.rt.Call(s.Context(), "a", newMessage("race wait go x 1h|wait go y 1h|request b wait go never 1h"))
			results <- result
		}()
		n.waitUntil("three waits are stored", func() bool { return len(n.listWaiters()) == 3 })
		n.notify("y", "1")
		n.expectResult(receive(s, results), "success", "1:got 1")
		n.expectNoPendingOperations(store)
	})
}

func TestRequestThatCompletesInItsSendersCheckpointIsItsChild(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openScriptNode(runtime.Config{}, runtime.Settings{Allow: runtime.Allow{State: true}})
		// Whether a request runs speculatively depends on timing. The results must not.
		status := n.await(n.emit("a", strings.Repeat("request b emit c print leaf\n", 5)+"count key\nrequest a read-state key;count key"))
		n.expectResult(status.Result, "success", strings.Repeat("success[]\n", 5)+"0\nsuccess[1]")
		expectEqual(s, "children", len(status.Children), 6)
		for _, id := range status.Children[:5] {
			child := n.getStatus(id)
			expectEqual(s, "the child", fmt.Sprintf("%s %s %d", child.Channel, child.State, len(child.Children)), "b succeeded 1")
		}
		n.expectNoPendingOperations(store)
		expectEqual(s, "leaves", n.countQueue("c", runtime.QueueSuccess), 5)
	})
}
