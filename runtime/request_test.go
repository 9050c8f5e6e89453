package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

var syncRequest = runtime.RequestOptions{Sync: true, Timeout: waitTimeout}

func (n testNode) request(channel, document string, options ...runtime.RequestOptions) runtime.Status {
	n.Helper()
	status, err := n.rt.Request(n.Context(), channel, newMessage(document), options...)
	n.must(err)
	return status
}

// startRequest sends a synchronous request in the background.
func (n testNode) startRequest(ctx context.Context, channel, document string) <-chan runtime.Status {
	answered := make(chan runtime.Status, 1)
	go func() {
		status, _ := n.rt.Request(ctx, channel, newMessage(document), syncRequest)
		answered <- status
	}()
	return answered
}

func TestRequestFlows(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.deployScript(runtime.Settings{}, "a", "b")
		n.expectResult(n.request("a", "set return.edgename x\nprint hi", syncRequest).Result, "success,x", "hi")
		n.expectResult(n.request("a", "fail no", syncRequest).Result, "fail_operation", "no")
		expectEqual(s, "failures", n.countQueue("a", runtime.QueueFailure), 1)
		n.expectResult(n.await(n.request("a", "print later").ID).Result, "success", "later")
		n.expectResult(n.call("a", "request b set return.n 4;print hi\nget called.n"), "success", "success[hi]\ncalled.n=4")

		late := n.request("a", "sleep 300ms\nprint late", runtime.RequestOptions{Sync: true, Timeout: time.Millisecond})
		if late.State.Final() {
			s.Fatalf("got the state %s after the request timed out, expected an unfinished one", late.State)
		}
		n.expectResult(n.await(late.ID).Result, "success", "late")

		idempotent := runtime.RequestOptions{Sync: true, IdempotencyKey: "k"}
		first, repeated := n.request("a", "random", idempotent), n.request("a", "random", idempotent)
		expectEqual(s, "the repeat", repeated.ID+string(repeated.Document), first.ID+string(first.Document))
	})
}

func TestUnreceivedOutcomeSurvivesSuccessPurge(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"f": newFunction(func(c *guest.Context) error {
			c.SetDocument(c.Document())
			return nil
		})}})
		large := strings.Repeat("x", 1<<20)
		unread, read := n.request("f", large).ID, n.request("f", "", syncRequest).ID
		n.waitUntilDrained("f")
		s.must(errorOf(n.rt.Outcomes().Purge(s.Context(), "f", runtime.QueueSuccess)))
		s.waitUntil("the received outcome is deleted", func() bool { return errors.Is(errorOf(n.rt.Status(s.Context(), read)), runtime.ErrNotFound) })
		n.expectResult(n.getStatus(unread).Result, "success", large)
	})
}

func TestTTLCancelsOnlyUnstartedRequests(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		slow := newBlocker()
		n := s.openNode(runtime.Config{Functions: functions{"slow": slow.newFunction()}})
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "robot", runtime.Settings{Processor: "external"})))
		ttl := runtime.RequestOptions{TTL: time.Second}
		started := n.request("slow", "", ttl).ID
		receive(s, slow.entered)
		n.expectResult(n.await(n.request("robot", "", ttl).ID).Result, "cancelled", "ttl")
		close(slow.release)
		expectEqual(s, "state", n.await(started).State, runtime.Succeeded)
	})
}

// newDeferringFunction defers each message for the duration in its document, and sends the message id to ids.
func newDeferringFunction(ids chan string) runtime.Function {
	return newFunction(func(c *guest.Context) error {
		timeout, _ := time.ParseDuration(string(c.Document()))
		id, err := c.Defer(timeout)
		c.Return("device", "d1")
		ids <- id
		return err
	})
}

func newReply(id, data string) runtime.Reply {
	return runtime.Reply{Service: "device", ID: id, Data: []byte(data), IsSuccess: true}
}

func TestDeferredRequestAcceptsOneReply(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		ids, next := make(chan string, 9), newSink()
		n := s.openNode(runtime.Config{Functions: functions{"device": newDeferringFunction(ids), "next": next.newFunction()}})
		n.patchChannel("device", `{"routes": {"success": ["next"]}}`)
		answered := n.startRequest(s.Context(), "device", "")
		id := receive(s, ids)
		s.waitUntil("the request is deferred", func() bool { return n.getStatus(id).State == runtime.Waiting })
		n.expectError(n.rt.Reply(s.Context(), runtime.Reply{Service: "next", ID: id}), runtime.ErrNotFound, "not sent to")
		for range 2 {
			s.must(n.rt.Reply(s.Context(), newReply(id, "21C")))
		}
		status := receive(s, answered)
		n.expectResult(status.Result, "success", "21C")
		expectEqual(s, "returned", status.Registers["called.device"], "d1")
		n.expectError(n.rt.Reply(s.Context(), newReply(id, "22C")), runtime.ErrConflict, "answered already")
		n.expectError(n.rt.Reply(s.Context(), newReply(strings.Repeat("0", 32), "")), runtime.ErrNotFound, "no message")

		emitted := n.emit("device", "")
		s.must(n.rt.Reply(s.Context(), runtime.Reply{Service: "device", ID: emitted, ErrorMessage: "offline"}))
		n.expectResult(n.getStatus(emitted).Result, "fail_operation", "offline")

		expired := n.request("device", "10ms", syncRequest)
		n.expectResult(expired.Result, "timeout", "none came")
		n.expectError(n.rt.Reply(s.Context(), newReply(expired.ID, "")), runtime.ErrConflict, "has ended")
		expectEqual(s, "failures", n.countQueue("device", runtime.QueueFailure), 2)
		next.expectDocuments(n, "next", "21C")
		n.expectResult(n.call("device", ""), "fail_operation", "send it as a request")
	})
}

func TestReplyMayPrecedeDeferralCommit(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		next := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"next": next.newFunction()}})
		n.deployScript(runtime.Settings{}, "a", "b")
		for i, script := range []string{"defer 1h\nemit next 0\ncall b reply a early", "emit next 1\nreply a early\nprint ignored"} {
			for _, options := range []runtime.RequestOptions{syncRequest, {}} {
				status := n.request("a", script, options)
				if options.Sync {
					n.expectResult(status.Result, "success", "early")
				}
				n.expectResult(n.await(status.ID).Result, "success", "early")
				next.expectDocuments(n, "next", fmt.Sprint(i))
			}
		}
	})
}

func TestReplyToDisconnectedCallerIsUnconfirmedButStored(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		ids := make(chan string, 1)
		n := s.openNode(runtime.Config{Functions: functions{"device": newDeferringFunction(ids)}})
		ctx, cancel := context.WithCancel(s.Context())
		answered := n.startRequest(ctx, "device", "")
		reply := newReply(receive(s, ids), "21C")
		cancel()
		receive(s, answered)
		reply.ConfirmationTimeout = 100 * time.Millisecond
		n.expectError(n.rt.Reply(s.Context(), reply), runtime.ErrUnconfirmed, "can be fetched")
		n.expectResult(n.await(reply.ID).Result, "success", "21C")
	})
}

func TestReplyFailsAfterMaxAttempts(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	ids := make(chan string, 1)
	n := s.openNode(runtime.Config{Functions: functions{"device": newDeferringFunction(ids)}})
	reply := newReply(n.request("device", "").ID, "")
	s.waitUntil("the request is deferred", func() bool { return n.getStatus(reply.ID).State == runtime.Waiting })
	s.redis.Kill()
	reply.Attempts, reply.SleepBetweenAttempts = 2, time.Millisecond
	n.expectError(n.rt.Reply(t.Context(), reply), runtime.ErrUnavailable, "2 attempts")
}

func TestSpeculativeRequestsCommitEffectsOnce(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		next, called := newSink(), newSink()
		n := s.openNode(runtime.Config{Functions: functions{"next": next.newFunction(), "native": called.newFunction()}})
		n.deployScript(runtime.Settings{Routes: map[string][]string{"routed": {"next"}}}, "a")
		var effects, calls []string
		for i := range 30 {
			options, script := syncRequest, fmt.Sprintf("emit next %d\nset return.edgename routed\nprint r%[1]d", i)
			options.IdempotencyKey = script
			if i >= 20 {
				script, calls = "must native x\nsleep 10ms\n"+script, append(calls, "x")
			}
			status := n.request("a", script, options)
			n.expectResult(n.getStatus(status.ID).Result, "success,routed", fmt.Sprint("r", i))
			expectEqual(s, "the duplicate's id", n.request("a", script, options).ID, status.ID)
			effects = append(effects, fmt.Sprint(i), fmt.Sprint("r", i))
		}
		next.expectDocuments(n, "next", effects...)
		called.expectDocuments(n, "native", calls...)
	})
}

func TestReplySurvivesFailureOfSendingRun(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.deployScript(runtime.Settings{}, "device")
		status := n.await(n.request("device", "reply device early\nfail broken").ID)
		n.expectResult(status.Result, "fail_operation", "broken")
		expectEqual(s, "the reply", string(status.Document), "early")
		s.must(n.rt.Reply(s.Context(), newReply(status.ID, "early")))
	})
}
