package runtime_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// formatApprovalSource returns a script that runs prefix, emits a random id, waits, and then runs suffix.
func formatApprovalSource(prefix, suffix string) string {
	return `export default async (c) => {` + prefix + `;
		const id = crypto.randomUUID();
		c.emit("sink", id);
		const data = await c.wait("go", c.text(), { timeout: "1h" });
		` + suffix + `;
	}`
}

func (s storeFixture) openSinkNode() (testNode, sink) {
	emitted := newSink()
	n := s.openNode(runtime.Config{Functions: functions{"sink": emitted.newFunction()}})
	n.putNotifyConfig(runtime.NotifyConfig{})
	return n, emitted
}

func TestUpgradeFixesWaitingAndFailedMessages(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, emitted := s.openSinkNode()
		oldVersion := n.deployJavaScript("a", formatApprovalSource("", `throw new Error("a bug")`), runtime.Settings{}).Version
		ids, drawn := map[string]string{}, map[string]string{}
		for _, key := range []string{"waiting", "failed"} {
			ids[key] = n.emit("a", key)
			drawn[key] = string(receive(s, emitted).Document)
			n.waitUntilParked(ids[key], key)
		}
		n.notify("failed", "1")
		n.expectResult(n.await(ids["failed"]).Result, "fail_operation", "a bug")

		for prefix, reason := range map[string]string{
			`c.emit("other", "")`:       `operation 1 differs: the journal has emit "sink", and the new version asks for emit "other"`,
			`crypto.randomUUID()`:       `operation 1 differs: the new version asks for emit "sink" with other data`,
			`return "early"`:            `the new version finished without operation 1, emit "sink"`,
			`throw new Error("broken")`: `the new version failed before operation 1`,
		} {
			n.deployJavaScript("a", formatApprovalSource(prefix, "return id"), runtime.Settings{})
			n.expectError(n.rt.Outcomes().Upgrade(n.Context(), ids["waiting"]), runtime.ErrConflict, reason)
		}
		result, err := n.rt.Outcomes().UpgradeAll(n.Context(), "a")
		if err != nil || result.Count != 0 || result.Refused != 2 || len(result.Refusals) != 2 {
			s.Fatalf("got %+v and %v, expected two refusals", result, err)
		}
		expectEqual(s.T, "the version after a refusal", n.getStatus(ids["waiting"]).Version, oldVersion)

		// Reading the clock and logging are not operations.
		newVersion := n.deployJavaScript("a", formatApprovalSource("console.log(Date.now(), Date.now())", "return id + data.text()"), runtime.Settings{}).Version
		result, err = n.rt.Outcomes().UpgradeAll(n.Context(), "a")
		if err != nil || result.Count != 2 || result.Refused != 0 {
			s.Fatalf("got %+v and %v, expected two upgrades", result, err)
		}
		n.waitUntilParked(ids["waiting"], "waiting")
		expectEqual(s.T, "the version after the upgrade", n.getStatus(ids["waiting"]).Version, newVersion)
		n.notify("waiting", "1")
		n.must(n.rt.Outcomes().Redrive(n.Context(), ids["failed"]))
		for key, id := range ids {
			n.expectResult(n.await(id).Result, "success", drawn[key]+"1")
		}
		n.waitUntilDrained("sink")
		expectEqual(s.T, "the repeated emits", len(emitted), 0)
	})
}

func TestUpgradeKeepsGoGuestsValues(t *testing.T) {
	t.Parallel()
	n, emitted := newDiskFixture(t).openSinkNode()
	n.deployScript(runtime.Settings{}, "a", "b")
	id := n.emit("a", "random\nnow\nsleep 1ms\nrequest b random\ncheckpoint\nforward sink\nwait go key 1h")
	values := string(receive(t, emitted).Document)
	if lines := strings.Split(values, "\n"); len(lines) != 3 {
		t.Fatalf("got %q before the upgrade, expected three lines", values)
	}
	n.waitUntilParked(id, "key")
	version := n.deployNewScriptVersion("a").Version
	n.must(n.rt.Outcomes().Upgrade(t.Context(), id))
	expectEqual(t, "the version", n.waitUntilParked(id, "key").Version, version)
	n.notify("key", "1")
	n.expectResult(n.await(id).Result, "success", values+"\ngot 1")
	n.waitUntilDrained("sink")
	expectEqual(t, "the repeated emits", len(emitted), 0)
}

func TestRestartOfWaitingMessageKeepsItsOrder(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, emitted := s.openSinkNode()
		n.deployJavaScript("a", formatApprovalSource("", `return "old"`), runtime.Settings{})
		first, second := n.emit("a", "first", runtime.EmitOptions{OrderKey: "k"}), n.emit("a", "second", runtime.EmitOptions{OrderKey: "k"})
		before := receive(s, emitted).Document
		n.waitUntilParked(first, "first")
		n.expectError(n.rt.Outcomes().Redrive(n.Context(), first), runtime.ErrConflict, "with restart")
		n.deployJavaScript("a", formatApprovalSource("", `return "new"`), runtime.Settings{})
		n.must(n.rt.Outcomes().Redrive(n.Context(), first, runtime.RedriveOptions{Restart: true}))
		if after := receive(s, emitted).Document; bytes.Equal(after, before) {
			s.Errorf("the restart emitted %s again, expected a new id", after)
		}
		n.waitUntilParked(first, "first")
		expectEqual(s.T, "what blocks the second message", n.getStatus(second).BlockedBy, first)
		waiters, err := n.rt.Notifications().Waiters(n.Context(), "go")
		n.must(err)
		expectEqual(s.T, "the waiters", len(waiters.Items), 1)
		n.notify("first", "1")
		n.expectResult(n.await(first).Result, "success", "new")
	})
}

func TestRestartOfCancelledAndDeferredMessages(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, _ := s.openSinkNode()
		n.deployJavaScript("a", `export default (c) => { c.defer("1h") }`, runtime.Settings{})
		large := strings.Repeat("x", 3<<20)
		ids := map[string]int{n.emit("a", "deferred"): len("deferred")}
		for _, document := range []string{"small", large} {
			id := n.emit("a", document)
			n.must(n.rt.Cancel(n.Context(), id))
			ids[id] = len(document)
		}
		n.waitUntil("nothing is queued", func() bool {
			counts, err := n.rt.Outcomes().Count(n.Context(), "a")
			return err == nil && counts[runtime.QueueDeferred] == 1
		})
		n.deployJavaScript("a", `export default (c) => c.text().length`, runtime.Settings{})
		for id, length := range ids {
			n.must(n.rt.Outcomes().Redrive(n.Context(), id, runtime.RedriveOptions{Restart: true}))
			n.expectResult(n.await(id).Result, "success", fmt.Sprint(length))
		}
	})
}

// browseHookStore calls onBrowseFailures before each read of a failure queue.
type browseHookStore struct {
	queues.Store
	onBrowseFailures func()
}

func (s *browseHookStore) Browse(ctx context.Context, tenant string, request queues.BrowseRequest) (queues.Page, error) {
	if strings.HasPrefix(request.Queue.Name, string(runtime.QueueFailure)) {
		s.onBrowseFailures()
	}
	return s.Store.Browse(ctx, tenant, request)
}

func TestUpgradeAllReportsNoEndedMessageAndNoNewFailure(t *testing.T) {
	t.Parallel()
	s, serverLog := newDiskFixture(t), new(bytes.Buffer)
	store := &browseHookStore{Store: s.openStore(), onBrowseFailures: func() {}}
	n := s.openNode(runtime.Config{Store: store, Logger: slog.New(slog.NewTextHandler(serverLog, nil)), Functions: functions{"sink": newSink().newFunction()}})
	n.putNotifyConfig(runtime.NotifyConfig{})
	n.deployJavaScript("a", formatApprovalSource("", `throw new Error("a bug")`), runtime.Settings{})
	failed, cancelled := n.emit("a", "failed"), n.emit("a", "cancelled")
	n.notify("failed", "1")
	n.await(failed)
	n.waitUntilParked(cancelled, "cancelled")
	n.deployJavaScript("a", formatApprovalSource("", "return id"), runtime.Settings{})
	store.onBrowseFailures = sync.OnceFunc(func() { n.must(n.rt.Cancel(t.Context(), cancelled)) })
	if result, err := n.rt.Outcomes().UpgradeAll(t.Context(), "a"); err != nil || result.Count != 1 || result.Refused != 0 {
		t.Errorf("got %+v and %v, expected one upgrade and no refusal", result, err)
	}
	n.closeNow()
	expectEqual(t, "the failures in the log", strings.Count(serverLog.String(), `msg="a message failed"`), 1)
}
