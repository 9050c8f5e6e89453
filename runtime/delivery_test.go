package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

var quickRetry = runtime.Retry{Backoff: runtime.Duration(time.Millisecond)}

func TestEffectsAreCommittedOnce(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		next := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"next": next.newFunction()}})
		n.deployScript(runtime.Settings{Retry: quickRetry}, "a", "b")
		status := n.await(n.emit("a", "emit next direct\ncall b emit next nested\ncall b emit next dropped;fail no\nretry-until 3"))
		expectEqual(s, "attempts", status.Attempts, 3)
		n.await(n.emit("a", "emit next never\nfail no"))
		next.expectDocuments(n, "next", "direct", "nested")
	})
}

func TestOnlyTimeoutsAndRetryableErrorsAreRetried(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"later": newFunction(func(*guest.Context) error {
			return guest.RetryAfter(errors.New("busy"), time.Hour)
		})}})
		n.deployScript(runtime.Settings{Timeout: runtime.Duration(500 * time.Millisecond), Memory: 32 * runtime.MiB, Retry: runtime.Retry{MaxAttempts: 2, Backoff: quickRetry.Backoff}}, "a")
		for script, expected := range map[string]string{"sleep 900ms": "2 [timeout]", "retry-until 9": "2 [fail_operation]", "exhaust-memory": "1 [fail_operation]", "fail no": "1 [fail_operation]"} {
			status := n.await(n.emit("a", script))
			expectEqual(s, script, fmt.Sprint(status.Attempts, status.Edges), expected)
		}
		id := n.emit("later", "")
		s.waitUntil("the retry is due in an hour", func() bool { return time.Until(n.getStatus(id).NotBefore) > 59*time.Minute })
		status := n.getStatus(id)
		expectEqual(s, "status", fmt.Sprintf("%s %d %s", status.State, status.Attempts, status.ErrorDetail), "queued 1 busy")
	})
}

func TestPriorityDelayAndPause(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		seen := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"f": seen.newFunction()}})
		n.patchChannel("f", `{"concurrency": 1}`)
		s.must(errorOf(n.rt.Channels().Pause(s.Context(), "f")))
		n.emit("f", "low", runtime.EmitOptions{Priority: new(0)})
		n.emit("f", "default")
		n.emit("f", "high", runtime.EmitOptions{Priority: new(9)})
		n.expectResult(n.call("f", "called"), "success", "called")
		s.must(errorOf(n.rt.Channels().Resume(s.Context(), "f")))
		for _, expected := range []string{"called", "high", "default", "low"} {
			expectEqual(s, "next", string(receive(s, seen).Document), expected)
		}
		sent := time.Now()
		n.await(n.emit("f", "late", runtime.EmitOptions{Delay: 200 * time.Millisecond}))
		if elapsed := time.Since(sent); elapsed < 195*time.Millisecond {
			s.Fatalf("the message finished after %s, expected a delay of 200ms", elapsed)
		}
	})
}

func TestRetryBlocksOnlyItsOrderingKey(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"f": newFunction(func(c *guest.Context) error {
			switch string(c.Document()) {
			case "stuck":
				return guest.RetryAfter(errors.New("stuck"), time.Hour)
			case "fail":
				return errors.New("failed")
			case "defer":
				return errorOf(c.Defer(0))
			}
			return nil
		})}})
		key := runtime.EmitOptions{OrderKey: "k"}
		stuck := n.emit("f", "stuck", key)
		n.emit("f", "fail", key)
		n.emit("f", "defer", key)
		last := n.emit("f", "", key)
		n.await(n.emit("f", "", runtime.EmitOptions{OrderKey: "other"}))
		expectEqual(s, "blocked by", n.getStatus(last).BlockedBy, stuck)
		s.must(n.rt.Cancel(s.Context(), stuck))
		expectEqual(s, "state", n.await(last).State, runtime.Succeeded)
	})
}

func TestBackloggedChannelDoesNotStarveOthers(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		slow := newBlocker()
		n := s.openNode(runtime.Config{Functions: functions{"slow": slow.newFunction(), "quick": newSink().newFunction()}})
		n.patchChannel("slow", `{"concurrency": 3}`)
		for range 100 {
			n.emit("slow", "")
		}
		s.waitUntil("the slots are full", func() bool { return len(slow.entered) == 3 })
		n.await(n.emit("quick", ""))
		expectEqual(s, "running", len(slow.entered), 3)
	})
}

func TestCPUBoundChannelDoesNotStarveOthers(t *testing.T) {
	t.Parallel()
	const spinners = 4
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"quick": newSink().newFunction()}})
	n.deploy("spin", guestbuild.AssembleWAT(t, `(module (memory (export "memory") 1) (func (export "process") (result i32) (loop (br 0)) unreachable))`),
		runtime.Settings{Concurrency: spinners, Timeout: runtime.Duration(time.Hour)})
	var last string
	for range spinners {
		last = n.emit("spin", "")
	}
	n.waitUntil("the last spinning message is running", func() bool { return n.getStatus(last).State == runtime.Running })
	expectEqual(t, "state", n.await(n.emit("quick", "")).State, runtime.Succeeded)
	expectEqual(t, "still spinning", n.countQueue("spin", runtime.QueueWork), spinners)
}

func TestIdempotencyKeys(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		seen := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"f": seen.newFunction()}})
		key := runtime.EmitOptions{IdempotencyKey: "k"}
		id := n.emit("f", "one", key)
		n.await(id)
		n.patchChannel("f", `{"schema": {"type": "number"}}`)
		expectEqual(s, "the duplicate's id", n.emit("f", "one", key), id)
		n.patchChannel("f", `{"schema": null}`)
		for _, other := range []runtime.Message{newMessage("two"), {Document: []byte("one"), Registers: runtime.Registers{"a": "b"}}} {
			n.expectError(errorOf(n.rt.Emit(s.Context(), "f", other, key)), runtime.ErrIdempotencyMismatch, "new key")
		}
		seen.expectDocuments(n, "f", "one")
	})
}

func TestEmitAllIsAtomic(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		for _, name := range []string{"a", "b"} {
			s.must(errorOf(n.rt.Channels().Put(s.Context(), name, runtime.Settings{MaxDepth: 2})))
		}
		emitAll := func(key string, channels ...string) ([]string, error) {
			var emissions []runtime.Emission
			for _, channel := range channels {
				emissions = append(emissions, runtime.Emission{Channel: channel})
			}
			return n.rt.EmitAll(s.Context(), emissions, key)
		}
		n.expectError(errorOf(emitAll("", "a", "absent")), runtime.ErrChannelNotFound, "messages[1]")
		ids, err := emitAll("k", "a", "b", "b")
		s.must(err)
		repeatedIDs, err := emitAll("k", "a", "b", "b")
		s.must(err)
		expectEqual(s, "the duplicate's ids", fmt.Sprint(repeatedIDs), fmt.Sprint(ids))
		n.expectError(errorOf(emitAll("", "a", "b")), runtime.ErrQueueFull, `"b"`)
		expectEqual(s, "queued", fmt.Sprint(n.countQueue("a", runtime.QueueWork), n.countQueue("b", runtime.QueueWork)), "1 2")
	})
}

func TestMaxDepthCountsFailuresAndSupportsWaitForRoom(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{
			"f":     newFunction(func(*guest.Context) error { return errors.New("no") }),
			"relay": newFunction(func(c *guest.Context) error { return c.Emit("f", nil) }),
		}})
		n.patchChannel("f", `{"maxDepth": 1}`)
		n.await(n.emit("f", ""))
		n.expectError(errorOf(n.rt.Emit(s.Context(), "f", newMessage(""), runtime.EmitOptions{WaitForRoom: 20 * time.Millisecond})), runtime.ErrQueueFull, "maxDepth")
		n.expectResult(n.call("relay", ""), "fail_operation", "maxDepth")
		accepted := make(chan error)
		go func() {
			accepted <- errorOf(n.rt.Emit(s.Context(), "f", newMessage(""), runtime.EmitOptions{WaitForRoom: waitTimeout}))
		}()
		s.must(errorOf(n.rt.Outcomes().Purge(s.Context(), "f", runtime.QueueFailure)))
		s.must(receive(s, accepted))
	})
}

func TestEmitsBeyondMaxDepthAreRejectedOrProcessed(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const maxDepth = 50
		seen := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"f": seen.newFunction()}})
		n.patchChannel("f", fmt.Sprintf(`{"maxDepth": %d}`, maxDepth))
		s.must(errorOf(n.rt.Channels().Pause(s.Context(), "f")))
		emitErrors := make([]error, 2*maxDepth)
		var senders sync.WaitGroup
		for i := range emitErrors {
			senders.Go(func() { emitErrors[i] = errorOf(n.rt.Emit(s.Context(), "f", newMessage(strconv.Itoa(i)))) })
		}
		senders.Wait()
		var accepted []string
		for i, err := range emitErrors {
			if err == nil {
				accepted = append(accepted, strconv.Itoa(i))
			} else {
				n.expectError(err, runtime.ErrQueueFull, "maxDepth")
			}
		}
		expectEqual(s, "accepted", len(accepted), maxDepth)
		s.must(errorOf(n.rt.Channels().Resume(s.Context(), "f")))
		seen.expectDocuments(n, "f", accepted...)
	})
}

func TestCancelInAnyState(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		entered, stopped, next := make(chan struct{}, 1), make(chan struct{}, 1), newSink()
		n := s.openNode(runtime.Config{Lease: time.Hour, Functions: functions{"next": next.newFunction(), "f": {Process: func(ctx context.Context, c *guest.Context) error {
			switch string(c.Document()) {
			case "running":
				err := c.Emit("next", []byte("dropped"))
				entered <- struct{}{}
				<-ctx.Done()
				stopped <- struct{}{}
				return err
			case "waiting":
				return errorOf(c.Defer(0))
			case "failed":
				return errors.New("no")
			}
			return nil
		}}}})
		n.patchChannel("f", `{"routes": {"cancelled": ["next"]}, "timeout": "1h"}`)
		ids := map[runtime.State]string{runtime.Queued: n.emit("f", "queued", runtime.EmitOptions{Delay: time.Hour})}
		for _, state := range []runtime.State{runtime.Running, runtime.Waiting, runtime.Failed} {
			ids[state] = n.emit("f", string(state))
		}
		receive(s, entered)
		for state, id := range ids {
			s.waitUntil(string(state), func() bool { return n.getStatus(id).State == state })
			s.must(n.rt.Cancel(s.Context(), id))
			s.must(n.rt.Cancel(s.Context(), id))
			n.expectResult(n.getStatus(id).Result, "cancelled", "cancelled")
		}
		receive(s, stopped)
		next.expectDocuments(n, "next", "queued", "running", "waiting")
		n.expectError(n.rt.Cancel(s.Context(), n.await(n.emit("f", "")).ID), runtime.ErrConflict, "succeeded already")
	})
}

func TestBrowseRedriveAndPurge(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var isFixed atomic.Bool
		n := s.openNode(runtime.Config{Functions: functions{"f": newFunction(func(c *guest.Context) error {
			if !isFixed.Load() {
				return errors.New("broken")
			}
			c.Return("size", strconv.Itoa(len(c.Document())))
			return nil
		})}})
		outcomes, large := n.rt.Outcomes(), strings.Repeat("x", 1<<20)
		first := n.await(n.emit("f", large)).ID
		for i := range 6 {
			n.await(n.emit("f", strconv.Itoa(i)))
		}
		var listed []string
		for page := (runtime.Page[runtime.Item]{}); len(listed) == 0 || page.Next != ""; {
			var err error
			page, err = outcomes.List(s.Context(), "f", runtime.QueueFailure, runtime.PageOptions{Limit: 3, Cursor: page.Next})
			s.must(err)
			for _, item := range page.Items {
				listed = append(listed, fmt.Sprint(string(item.Input.Document), item.Omitted))
			}
		}
		expectEqual(s, "failures", strings.Join(listed, " "), "true 0false 1false 2false 3false 4false 5false")
		item, err := outcomes.Get(s.Context(), first)
		s.must(err)
		expectBytes(s, "the large input", string(item.Input.Document), large)
		n.expectError(errorOf(outcomes.List(s.Context(), "f", runtime.QueueFailure, runtime.PageOptions{Cursor: "!"})), runtime.ErrInvalid, "cursor")
		n.expectError(errorOf(outcomes.List(s.Context(), "f", "unread")), runtime.ErrNotFound, "failure")
		n.expectError(errorOf(outcomes.Purge(s.Context(), "f", runtime.QueueWork)), runtime.ErrInvalid, "cancel")

		isFixed.Store(true)
		s.must(outcomes.Redrive(s.Context(), first))
		expectEqual(s, "size", n.await(first).Registers["called.size"], strconv.Itoa(len(large)))
		n.expectError(outcomes.Redrive(s.Context(), first), runtime.ErrConflict, "is succeeded")
		count, err := outcomes.RedriveAll(s.Context(), "f")
		expectEqual(s, "redriven", fmt.Sprint(count, err), "6 <nil>")
		n.waitUntilDrained("f")
		count, err = outcomes.Purge(s.Context(), "f", runtime.QueueSuccess)
		expectEqual(s, "purged", fmt.Sprint(count, err), "7 <nil>")
	})
}
