package runtime_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

func TestOlderStoredNotificationWinsARace(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, _ := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		const race = "race wait go x 1h|wait go y 1h"
		keys := [2]string{"x", "y"}
		for round := range 16 {
			older, isCall := round%2, round >= 4
			// One run sends both within a millisecond.
			n.call("b", fmt.Sprintf("notify go %s 1\nnotify go %s 2", keys[older], keys[1-older]))
			if expected := fmt.Sprint(older, ":got 1"); isCall {
				n.expectResult(n.call("a", race), "success", expected)
			} else {
				n.expectResult(n.await(n.emit("a", race)).Result, "success", expected)
			}
			expectEqual(s, "the notification left", n.waitForData(s.Context(), keys[1-older], time.Minute), "2")
		}
	})
}

// stalledMatchStore never returns a match task from a claim.
type stalledMatchStore struct{ queues.Store }

func (s stalledMatchStore) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	claim.Requests = slices.Clone(claim.Requests)
	for i := range claim.Requests {
		if strings.HasSuffix(claim.Requests[i].Queue, "match") {
			claim.Requests[i].Queue += "-empty"
		}
	}
	return s.Store.Claim(ctx, tenant, claim)
}

func TestUnmatchedNotificationPrecedesLaterResultAndTimer(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Store: stalledMatchStore{s.openStore()}})
		n.putNotifyConfig(runtime.NotifyConfig{})
		n.deployScript(runtime.Settings{}, "a", "b")
		raced, timed := n.emit("a", "race wait go approve 1h|wait go reject 1h"), n.emit("a", "race wait go early 1h|sleep 5s")
		n.waitUntilAwaiting(raced, 2)
		n.waitUntilAwaiting(timed, 2)
		// A guest's notification is delivered by a match task, and an embedder's at once.
		n.call("b", "notify go reject 1\nnotify go early 3")
		n.notify("approve", "2")
		n.expectResult(n.await(raced).Result, "success", "1:got 1")
		n.expectResult(n.await(timed).Result, "success", "0:got 3")
	})
}

func TestResultBeforeTimerWinsAfterALateResume(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, _ := s.openScriptNode(runtime.Config{}, runtime.Settings{})
		early, late := n.emit("a", "race wait go early 1h|sleep 5s"), n.emit("a", "race wait go late 1h|sleep 5s")
		n.waitUntilAwaiting(early, 2)
		n.waitUntilAwaiting(late, 2)
		n.must(errorOf(n.rt.Channels().Pause(s.Context(), "a")))
		n.notify("early", "1")
		time.Sleep(6 * time.Second)
		n.notify("late", "2")
		n.must(errorOf(n.rt.Channels().Resume(s.Context(), "a")))
		n.expectResult(n.await(early).Result, "success", "0:got 1")
		n.expectResult(n.await(late).Result, "success", "1:")
		expectEqual(s, "the late notification", n.waitForData(s.Context(), "late", time.Minute), "2")
	})
}

func TestClocksAreCorrectAfterALateResume(t *testing.T) {
	t.Parallel()
	n, _ := newDiskFixture(t).openScriptNode(runtime.Config{}, runtime.Settings{})
	id := n.emit("a", "race wait go early 1h|sleep 5s\nnow\nsleep 2s\nnow\nwait go last 1h")
	n.waitUntilAwaiting(id, 2)
	n.must(errorOf(n.rt.Channels().Pause(t.Context(), "a")))
	n.notify("early", "1")
	time.Sleep(6 * time.Second)
	resumed := time.Now()
	n.must(errorOf(n.rt.Channels().Resume(t.Context(), "a")))
	n.waitUntilAwaitingKey(id, "last")
	// The readings must survive an upgrade, and the replay that follows it.
	n.deployNewScriptVersion("a")
	n.must(n.rt.Outcomes().Upgrade(t.Context(), id))
	n.notify("last", "2")
	status := n.await(id)
	var beforeSleep, afterSleep int64
	if _, err := fmt.Sscanf(strings.Join(strings.Fields(string(status.Document)), " "), "0:got 1 %d %d got 2", &beforeSleep, &afterSleep); err != nil {
		t.Fatalf("got %q (%s), expected two results and two times: %v", status.Document, status.ErrorDetail, err)
	}
	if offset, slept := time.Unix(0, beforeSleep).Sub(resumed), time.Duration(afterSleep-beforeSleep); offset < 0 || slept < 2*time.Second {
		t.Errorf("got a time of %s after the resume and a sleep of %s, expected at least 0s and 2s", offset, slept)
	}
}
