package runtime_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

func TestCounterAcrossSleepEqualsSuccessCount(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const messageCount = 20
		n := s.openNode(runtime.Config{})
		n.deployScript(runtime.Settings{Allow: runtime.Allow{State: true}}, "counter")
		var ids, failedIDs []string
		for range messageCount {
			ids = append(ids, n.emit("counter", "read-state visits\nsleep 1100ms\nwrite-state visits"))
		}
		for _, id := range ids {
			if result := n.await(id).Result; !result.Succeeded() {
				n.expectResult(result, "fail_operation", `conflict on the state key "visits"`)
				failedIDs = append(failedIDs, id)
			}
		}
		expectEqual(s, "counter", n.getStateSizes("counter")["visits"], messageCount-len(failedIDs))
		if len(failedIDs) == 0 {
			s.Fatal("got no conflict, expected the sleeps to overlap")
		}
		// The message had no effect before its sleep, so a redrive needs no restart.
		n.must(n.rt.Outcomes().Redrive(s.Context(), failedIDs[0]))
		expectEqual(s, "state after redrive", n.await(failedIDs[0]).State, runtime.Succeeded)
		expectEqual(s, "counter after redrive", n.getStateSizes("counter")["visits"], messageCount-len(failedIDs)+1)
	})
}

func TestWriteAfterCheckpointRequiresTheValueRead(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := s.openStore()
		n := s.openNode(runtime.Config{Store: store})
		n.deployScript(runtime.Settings{Allow: runtime.Allow{State: true}}, "script")
		n.must(errorOf(n.rt.Notifications().Put(s.Context(), "go", runtime.NotifyConfig{})))
		// resume runs concurrentScript while the message waits on key, and then lets it finish.
		resume := func(id, key, concurrentScript string) runtime.Result {
			n.waitUntil("the message is waiting", func() bool { return n.getStatus(id).State == runtime.Waiting })
			expectEqual(s, "error of the concurrent call", n.call("script", concurrentScript).ErrorDetail, "")
			n.must(errorOf(n.rt.Notify(s.Context(), "go", key, nil)))
			return n.await(id).Result
		}
		// Each script has semicolons for line breaks, and K for its key. A value's length counts its increments.
		for key, test := range map[string]struct {
			before, concurrent, after string
			isConflict                bool
			expectedLength            int
		}{
			"unmodified":     {"read-state K", "count other", "write-state K", false, 1},
			"created":        {"read-state K", "count K;count K", "write-state K", true, 2},
			"read-again":     {"read-state K", "count K", "read-state K;write-state K", false, 2},
			"recovered":      {"read-state K", "count K", "try-write-state K;read-state K;write-state K", false, 2},
			"error-ignored":  {"read-state K", "count K;count K", "try-write-state K", true, 2},
			"written-twice":  {"read-state K", "count K;count K", "try-write-state K;write-state K", true, 2},
			"only-read":      {"read-state K", "count K", "print done", false, 1},
			"never-read":     {"write-state K", "count K", "write-state K", false, 1},
			"own-write":      {"count K", "count other", "write-state K", false, 1},
			"overwritten":    {"count K", "count K", "write-state K", true, 2},
			"nested-read":    {"must script read-state K", "count K;count K", "must script write-state K", true, 2},
			"two-waits-back": {"read-state K;wait go none 1ms", "count K;count K", "wait go none 1ms;write-state K", true, 2},
		} {
			expand := strings.NewReplacer(";", "\n", "K", key).Replace
			id := n.emit("script", expand(test.before+";wait go K 1h;"+test.after))
			result := resume(id, key, expand(test.concurrent))
			if result.Succeeded() == test.isConflict {
				s.Fatalf("%s: got the edges %v (%s), expected a conflict: %t", key, result.Edges, result.ErrorDetail, test.isConflict)
			}
			expectEqual(s, key+": length", n.getStateSizes("script")[key], test.expectedLength)
			if test.isConflict {
				n.expectResult(result, "fail_operation", fmt.Sprintf("conflict on the state key %q", key))
				n.expectResult(result, "fail_operation", "with restart")
				n.must(n.rt.Outcomes().Redrive(s.Context(), id, runtime.RedriveOptions{Restart: true}))
				expectEqual(s, key+": error after restart", resume(id, key, "count other").ErrorDetail, "")
			}
			records, err := store.Scan(s.Context(), runtime.DefaultTenant, queues.ScanRequest{Prefix: "@" + id, Limit: 10})
			n.must(err)
			expectEqual(s, key+": records left", len(records), 0)
		}
	})
}

func TestWriteAfterInMemoryWaitRequiresTheValueRead(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openCluster(runtime.Config{Functions: functions{"counter": newFunction(func(c *guest.Context) error {
			number := readNumber(c, "count")
			if len(c.Document()) == 0 {
				return writeNumber(c, "count", number+10)
			}
			result := c.Request("counter", nil, guest.RequestOptions{Sync: true, Timeout: time.Minute})
			if string(c.Document()) == "read again" {
				number = readNumber(c, "count")
			}
			return errors.Join(result.Err(), writeNumber(c, "count", number+1))
		})}}, allowState)[0]
		n.expectResult(n.call("counter", "stale"), "fail_operation", `conflict on the state key "count"`)
		n.expectResult(n.call("counter", "read again"), "success", "read again")
		expectEqual(s, "count", n.getStateValues("counter")["count"], "21")
	})
}
