package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// waitUntilParked waits until the message is parked on key, which is empty for a wait that has none, and returns its status.
func (n testNode) waitUntilParked(id, key string) runtime.Status {
	n.Helper()
	return n.waitForStatus(id, "the message is parked", func(status runtime.Status) bool {
		return status.State == runtime.Waiting && status.WaitingFor.Key == key
	})
}

func TestReplayOnAnotherNodeIsDeterministic(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		called, forwarded := newSink(), newSink()
		config := runtime.Config{Functions: functions{"called": called.newFunction(), "forwarded": forwarded.newFunction()}}
		n := s.openNode(config)
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.deployScript(runtime.Settings{}, "a")
		id := n.emit("a", "random\nnow\nmap\nget sys.node\nget sys.version\ncall called once\nforward forwarded\nwait go one 1h\nrandom\nwait go two 1h")
		wait := n.waitUntilParked(id, "one").WaitingFor
		expectEqual(s, "the wait", fmt.Sprintf("%s %s %s", wait.Kind, wait.Config, wait.Deadline.Sub(wait.Since)), "notification go 1h0m0s")
		expectEqual(s, "the waiter", n.listWaiters()[0].MessageID, id)
		before := string(receive(s, forwarded).Document)
		n.waitUntilDrained("forwarded")

		for i, key := range []string{"one", "two"} {
			n.waitUntilParked(id, key)
			n.closeNow()
			n = s.openNode(config)
			for version := range 6 {
				n.deploy("a", buildConstantModule(s, fmt.Sprint("new", i, version)), runtime.Settings{Memory: runtime.MiB})
			}
			n.notify(key, fmt.Sprint(i))
		}
		status := n.await(id)
		after := string(status.Document)
		if !strings.HasPrefix(after, before+"\ngot 0\n") || !strings.HasSuffix(after, "\ngot 1") || status.Attempts != 1 {
			s.Fatalf("before the waits: %q; the outcome: %q, %+v", before, after, status)
		}
		called.expectDocuments(n, "called", "once")
		forwarded.expectDocuments(n, "forwarded")
	})
}

func TestRedriveResumesFromLastCheckpoint(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var isFixed atomic.Bool
		next := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"next": next.newFunction(), "dependency": newFunction(func(*guest.Context) error {
			if !isFixed.Load() {
				return errors.New("unavailable")
			}
			return nil
		})}})
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.deployScript(runtime.Settings{Retry: quickRetry}, "a")
		ids := make([]string, 2)
		for i := range ids {
			ids[i] = n.emit("a", "emit next before\nwait go k 1h\nemit next after\nretry-until 2\nmust dependency")
			n.notify("k", "1")
			n.expectResult(n.await(ids[i]).Result, "fail_operation", "unavailable")
		}
		next.expectDocuments(n, "next", "before", "before")
		isFixed.Store(true)
		s.must(n.rt.Outcomes().Redrive(s.Context(), ids[0]))
		n.expectResult(n.await(ids[0]).Result, "success", "got 1")
		next.expectDocuments(n, "next", "after")

		s.must(n.rt.Outcomes().Redrive(s.Context(), ids[1], runtime.RedriveOptions{Restart: true}))
		n.waitUntilParked(ids[1], "k")
		n.notify("k", "2")
		n.expectResult(n.await(ids[1]).Result, "success", "got 2")
		next.expectDocuments(n, "next", "before", "after")
	})
}

func TestDurableTimeoutsSleepsAndRequests(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.putExternalChannel(runtime.Settings{})
		n.deployScript(runtime.Settings{Timeout: runtime.Duration(time.Second), Concurrency: 1}, "a")
		n.notify("early", "1")
		id := n.emit("a", "wait go early 1h\nwait go never 1ms\nwait go never 200ms\nsleep 1500ms\nrequest a print self\nrequest robot weld\nget called.n")
		job := n.claimJob()
		expectEqual(s, "the request waited for", n.waitUntilParked(id, "").WaitingFor.RequestID, job.ID)
		s.must(n.rt.Workers().Complete(s.Context(), job.Lease.Token, runtime.Completion{Document: []byte("done"), Returned: runtime.Registers{"return.n": "4"}}))
		n.expectResult(n.await(id).Result, "success", "got 1\ntimed out\ntimed out\nsuccess[self]\nsuccess[done]\ncalled.n=4")
		expectEqual(s, "waiters", len(n.listWaiters()), 0)
	})
}

func TestParkedMessageBlocksOrderingKeyUntilCancelled(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.deployScript(runtime.Settings{}, "a")
		key := runtime.EmitOptions{OrderKey: "o"}
		first, second := n.emit("a", "wait go k 1h", key), n.emit("a", "notify go k 7\nwait go k 1h", key)
		n.waitUntilParked(first, "k")
		expectEqual(s, "blocked by", n.getStatus(second).BlockedBy, first)
		s.must(n.rt.Cancel(s.Context(), first))
		n.expectResult(n.await(second).Result, "success", "got 7")
	})
}

func TestWaitRestrictionsAndJournalLimit(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{Limits: runtime.Limits{Journal: 200 * runtime.KiB}, Functions: functions{
		"native": newFunction(func(c *guest.Context) error { return errorOf(c.Wait("go", "k", time.Hour)) }),
		"large":  newFunction(func(c *guest.Context) error { c.SetDocument(make([]byte, 300<<10)); return nil }),
	}})
	n.putNotifyConfig(runtime.NotifyConfig{})
	n.deployScript(runtime.Settings{}, "a", "b")
	n.expectResult(n.call("a", "notify go k 1\ncall b wait go k 1h\nwait go k 1ms"), "success", "success[got 1]\ntimed out")
	n.expectResult(n.call("native", "", runtime.CallOptions{Timeout: 20 * time.Millisecond}), "timeout", "20ms")
	n.expectResult(n.await(n.emit("a", "must b wait go k 1h")).Result, "fail_operation", "receive")
	n.expectResult(n.await(n.emit("native", "")).Result, "fail_operation", "request")
	n.expectResult(n.await(n.emit("a", "notify go k 1\nwait absent k 1h")).Result, "fail_operation", "no notify configuration")
	expectEqual(t, "a failed run's notifications", len(n.listPending()), 0)
	n.expectResult(n.await(n.emit("a", "must large\nprint fine")).Result, "success", "fine")
	n.expectResult(n.await(n.emit("a", "must large\nwait go k 1h")).Result, "fail_operation", "journal limit")
}

func TestManyParkedMessagesEachGetOneNotification(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const count = 200
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.deployScript(runtime.Settings{}, "a")
		var ids []string
		for i := range count {
			ids = append(ids, n.emit("a", fmt.Sprintf("wait go %d 1h", i%4)))
			n.notify(fmt.Sprint((i+2)%4), fmt.Sprint(i))
		}
		got := map[string]bool{}
		for _, id := range ids {
			got[string(n.await(id).Document)] = true
		}
		expectEqual(s, "distinct notifications", len(got), count)
	})
}

func TestZeroTimeoutDurableWaitReceivesPendingNotification(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const count = 32
		n := s.openNode(runtime.Config{})
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.deployScript(runtime.Settings{}, "a")
		for range count {
			n.notify("shared", "1")
		}
		var ids []string
		for i := range count {
			ids = append(ids, n.emit("a", fmt.Sprintf("wait go shared 0s\nnotify go %d 2\nwait go %[1]d 0s", i)))
		}
		for _, id := range ids {
			n.expectResult(n.await(id).Result, "success", "got 1\ngot 2")
		}
	})
}

// journalTruncatingStore truncates the first journal record that a replay reads.
type journalTruncatingStore struct{ queues.Store }

func (s journalTruncatingStore) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	records, err := s.Store.Scan(ctx, tenant, scan)
	if strings.HasSuffix(scan.Prefix, "/journal/") && len(records) > 0 {
		// Without its checksum header the value reads as format 1, so the truncation is not reported as damage.
		const checksumHeaderBytes = 12
		content := records[0].Value[checksumHeaderBytes:]
		records[0].Value = content[:len(content)/2]
	}
	return records, err
}

func TestDivergentReplayFails(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	n := s.openNode(runtime.Config{Store: journalTruncatingStore{s.openStore()}})
	n.putNotifyConfig(runtime.NotifyConfig{})
	n.deploy("a", guestbuild.BuildGo(t, "testdata/script"), runtime.Settings{})
	id := n.emit("a", "now\nwait go k 1h")
	n.waitUntilParked(id, "k")
	n.notify("k", "1")
	n.expectResult(n.await(id).Result, "fail_operation", "diverged")
}

func TestDeletingNotifyConfigFailsParkedWaits(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.deployScript(runtime.Settings{}, "script")
		n.must(errorOf(n.rt.Notifications().Put(s.Context(), "go", runtime.NotifyConfig{})))
		id := n.emit("script", "wait go k 1h")
		n.waitUntil("the message is waiting", func() bool { return n.getStatus(id).State == runtime.Waiting })
		n.must(n.rt.Notifications().Delete(s.Context(), "go", true))
		n.expectResult(n.await(id).Result, "fail_operation", "was deleted")
	})
}
