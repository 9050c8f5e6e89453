package runtime_test

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
)

func (n testNode) putNotifyConfig(config runtime.NotifyConfig) {
	n.Helper()
	if config.Schema == nil {
		config.Schema = []byte("{}")
	}
	n.must(errorOf(n.rt.Notifications().Put(n.Context(), "go", config)))
}

func (n testNode) notify(key, data string, options ...runtime.NotifyOptions) string {
	n.Helper()
	id, err := n.rt.Notify(n.Context(), "go", key, []byte(data), options...)
	n.must(err)
	return id
}

// waitForData returns the notification's data, "none" on timeout, or the error's text.
func (n testNode) waitForData(ctx context.Context, key string, timeout time.Duration, options ...runtime.WaitOptions) string {
	notification, err := n.rt.Wait(ctx, "go", key, timeout, options...)
	switch {
	case err != nil:
		return err.Error()
	case notification == nil:
		return "none"
	default:
		return string(notification.Data)
	}
}

func (n testNode) listWaiters() (all []runtime.Waiter) {
	n.Helper()
	for options := (runtime.ListOptions{Limit: 1000}); ; {
		page, err := n.rt.Notifications().Waiters(n.Context(), "go", options)
		n.must(err)
		all = append(all, page.Items...)
		options.Cursor = page.Next
		if page.Next == "" {
			return all
		}
	}
}

func (n testNode) listPending() []runtime.Notification {
	n.Helper()
	page, err := n.rt.Notifications().Pending(n.Context(), "go")
	n.must(err)
	return page.Items
}

// startWaiter starts a wait in a goroutine, and returns once the waiter is registered.
func (n testNode) startWaiter(ctx context.Context, key string, options ...runtime.WaitOptions) <-chan string {
	before, got := len(n.listWaiters()), make(chan string, 1)
	go func() { got <- n.waitForData(ctx, key, waitTimeout, options...) }()
	n.waitUntil("the wait has begun", func() bool { return len(n.listWaiters()) > before })
	return got
}

func TestNotificationsAreDeliveredOnceInFIFOOrder(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		for i, key := range []string{"a/b", "", "a/b", "a"} {
			n.notify(key, strconv.Itoa(i))
		}
		page, err := n.rt.Notifications().Pending(s.Context(), "go", runtime.ListOptions{Key: new("a/b")})
		expectEqual(s, "pending on the key", fmt.Sprint(len(page.Items), err), "2 <nil>")
		s.must(n.rt.Notifications().Discard(s.Context(), "go", n.notify("a", "9")))
		for _, step := range [][2]string{{"a/b", "0"}, {"a/b", "2"}, {"a/b", "none"}, {"", "1"}, {"a", "3"}, {"a", "none"}} {
			expectEqual(s, "received data", n.waitForData(s.Context(), step[0], 0), step[1])
		}
		first, second := n.startWaiter(s.Context(), "k"), n.startWaiter(s.Context(), "k")
		n.notify("k", "1")
		expectEqual(s, "the oldest waiter's data", receive(s, first), "1")
		large := strconv.Quote(strings.Repeat("x", 100_000))
		n.notify("k", large)
		expectBytes(s, "the second waiter's data", receive(s, second), large)
		expectEqual(s, "remaining notifications and waiters", len(n.listPending())+len(n.listWaiters()), 0)
	})
}

func TestInvalidNotificationsAreRejected(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	n.putNotifyConfig(runtime.NotifyConfig{Schema: []byte(`{"properties": {"by": {"type": "string"}}}`)})
	n.must(errorOf(n.rt.Notifications().Put(t.Context(), "empty", runtime.NotifyConfig{})))
	n.expectError(errorOf(n.rt.Notify(t.Context(), "go", "k", []byte(`{"by": 1}`))), runtime.ErrInvalidDocument, "/by")
	n.expectError(errorOf(n.rt.Notify(t.Context(), "empty", "k", []byte(`{}`))), runtime.ErrInvalidDocument, "carry no data")
	n.expectError(errorOf(n.rt.Notify(t.Context(), "absent", "k", nil)), runtime.ErrNotFound, "no notify configuration")
	n.expectError(errorOf(n.rt.Wait(t.Context(), "absent", "k", time.Hour)), runtime.ErrNotFound, "no notify configuration")
	n.must(errorOf(n.rt.Notify(t.Context(), "empty", "k", nil)))
	n.expectError(n.rt.Notifications().Delete(t.Context(), "empty", false), runtime.ErrConflict, "force")
	n.must(n.rt.Notifications().Delete(t.Context(), "empty", true))
}

func TestNotifyAllReachesEveryWaiter(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const waits = 300
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		got := make(chan string, waits)
		for range waits {
			go func() { got <- n.waitForData(s.Context(), "k", waitTimeout) }()
		}
		s.waitUntil("all are waiting", func() bool { return len(n.listWaiters()) == waits })
		n.notify("k", "1", runtime.NotifyOptions{All: true})
		for range waits {
			expectEqual(s, "received data", receive(s, got), "1")
		}
		n.notify("k", "2", runtime.NotifyOptions{All: true})
		expectEqual(s, "with no wait, it is stored once", n.waitForData(s.Context(), "k", 0)+n.waitForData(s.Context(), "k", 0), "2none")
	})
}

func TestReceivingChannelGetsUnmatchedNotifications(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		every, one := newSink(), newSink()
		n := s.openNode(runtime.Config{Functions: functions{"every": every.newFunction(), "one": one.newFunction()}})
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.notify("early", "1")
		n.patchChannel("one", `{"receive": {"config": "go", "key": "mine"}}`)
		n.patchChannel("every", `{"receive": {"config": "go"}}`)
		got := receive(s, every)
		expectEqual(s, "the pending notification", string(got.Document)+got.Registers["sys.key"], "1early")
		waiting := n.startWaiter(s.Context(), "mine")
		for _, data := range []string{"2", "3"} {
			n.notify("mine", data)
		}
		n.notify("other", "4")
		expectEqual(s, "the waiter's data", receive(s, waiting), "2")
		one.expectDocuments(n, "one", "3")
		every.expectDocuments(n, "every", "4")
	})
}

func TestExpiredNotificationGoesToOnExpire(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		expired := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"expired": expired.newFunction()}})
		n.putNotifyConfig(runtime.NotifyConfig{TTL: runtime.Duration(20 * time.Millisecond), OnExpire: "expired"})
		n.notify("k", "1")
		n.notify("k", "2", runtime.NotifyOptions{TTL: time.Hour})
		expired.expectDocuments(n, "expired", "1")
		expectEqual(s, "the unexpired notification", n.waitForData(s.Context(), "k", 0), "2")
	})
}

func TestNotifyAndWaitAreIdempotent(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		notifyOptions, waitOptions := runtime.NotifyOptions{IdempotencyKey: "n"}, runtime.WaitOptions{IdempotencyKey: "w"}
		stale, fresh := n.startWaiter(s.Context(), "k", waitOptions), n.startWaiter(s.Context(), "k", waitOptions)
		expectEqual(s, "the duplicate's id", n.notify("k", "1", notifyOptions), n.notify("k", "1", notifyOptions))
		n.notify("k", "2")
		first := receive(s, stale)
		expectEqual(s, "repeated waits", receive(s, fresh)+n.waitForData(s.Context(), "k", 0, waitOptions), first+first)
		expectEqual(s, "the remaining notification", n.waitForData(s.Context(), "k", waitTimeout), map[string]string{"1": "2", "2": "1"}[first])
		taken, err := n.rt.Notifications().Taken(s.Context(), "go")
		expectEqual(s, "listed", fmt.Sprint(len(taken.Items), err), "2 <nil>")
	})
}

func TestRepeatedWaitFailsIfStoreCannotCommit(t *testing.T) {
	s, isDisconnected := newDiskFixture(t), new(atomic.Bool)
	n := s.openNode(runtime.Config{Store: disconnectableStore{s.openStore(), isDisconnected}})
	n.putNotifyConfig(runtime.NotifyConfig{})
	n.notify("k", "1")
	waitOptions := runtime.WaitOptions{IdempotencyKey: "w"}
	expectEqual(s, "the first wait", n.waitForData(s.Context(), "k", waitTimeout, waitOptions), "1")
	isDisconnected.Store(true)
	if _, err := n.rt.Wait(s.Context(), "go", "k", waitTimeout, waitOptions); err == nil {
		t.Error("got no error from the repeated wait, expected one because the store cannot commit")
	}
}

func TestWaitTimeoutRacingNotifyLosesNothing(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		var races sync.WaitGroup
		for i := range 200 {
			key, delay := strconv.Itoa(i), time.Duration(i)*100*time.Microsecond
			races.Go(func() {
				time.Sleep(delay) // Makes the notification coincide with the end of the wait.
				if err := errorOf(n.rt.Notify(s.Context(), "go", key, []byte("1"))); err != nil {
					s.Error(err)
				}
			})
			races.Go(func() {
				ctx, timeout := s.Context(), delay
				if i%2 == 0 {
					var cancel context.CancelFunc
					ctx, cancel = context.WithTimeout(ctx, delay)
					defer cancel()
					timeout = waitTimeout
				}
				if n.waitForData(ctx, key, timeout) != "1" && n.waitForData(s.Context(), key, waitTimeout) != "1" {
					s.Errorf("the notification for %s is lost", key)
				}
			})
		}
		races.Wait()
		expectEqual(s, "remaining notifications and waiters", len(n.listPending())+len(n.listWaiters()), 0)
	})
}

func TestCrashedWaiterConsumesNoNotification(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		shared := s.openStore()
		s.Cleanup(func() { s.must(shared.Close()) })
		crashingStore := disconnectableStore{nonClosingStore{shared}, new(atomic.Bool)}
		crashed, n := s.openNode(runtime.Config{Store: crashingStore}), s.openNode(runtime.Config{Store: disconnectableStore{nonClosingStore{shared}, new(atomic.Bool)}})
		n.putNotifyConfig(runtime.NotifyConfig{})
		for range 3 {
			crashed.startWaiter(s.Context(), "k")
		}
		crashingStore.isDisconnected.Store(true)
		got := n.startWaiter(s.Context(), "k")
		n.notify("k", "1")
		expectEqual(s, "received data", receive(s, got), "1")
	})
}

func TestConcurrentPollersReceiveAllPending(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const pollers, pollsPerPoller = 32, 4
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		for i := range pollers * pollsPerPoller {
			n.notify("k", strconv.Itoa(i))
		}
		var empty atomic.Int32
		var polling sync.WaitGroup
		for range pollers {
			polling.Go(func() {
				for range pollsPerPoller {
					if n.waitForData(s.Context(), "k", 0) == "none" {
						empty.Add(1)
					}
				}
			})
		}
		polling.Wait()
		expectEqual(s, "polls that got nothing", empty.Load(), 0)
		expectEqual(s, "remaining notifications and waiters", len(n.listPending())+len(n.listWaiters()), 0)
	})
}

func TestDeletingNotifyConfigFailsActiveWaits(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	n.putNotifyConfig(runtime.NotifyConfig{})
	waiting := n.startWaiter(t.Context(), "k")
	n.must(n.rt.Notifications().Delete(t.Context(), "go", true))
	if got := <-waiting; !strings.Contains(got, "no notify configuration") {
		t.Errorf("the wait ended in %q", got)
	}
	n.putNotifyConfig(runtime.NotifyConfig{})
	expectEqual(t, "waiters", len(n.listWaiters()), 0)
}
