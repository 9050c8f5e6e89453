package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// sumUsage sums the hourly usage of channel, since a test may cross the end of an hour.
func (n testNode) sumUsage(channel string) (sum runtime.Usage) {
	n.Helper()
	page, err := n.rt.Usage(n.Context(), runtime.UsageOptions{Channels: []string{channel}})
	n.must(err)
	for _, hour := range page.Items {
		sum.Runs, sum.Failures, sum.CPUSeconds = sum.Runs+hour.Runs, sum.Failures+hour.Failures, sum.CPUSeconds+hour.CPUSeconds
		sum.StoredBytes = hour.StoredBytes
	}
	return sum
}

// failOnRequest fails a message whose document starts with "fail".
var failOnRequest = newFunction(func(c *guest.Context) error {
	if bytes.HasPrefix(c.Document(), []byte("fail")) {
		return errors.New(string(c.Document()))
	}
	return nil
})

// lostReplyStore applies every commit, and reports an outage for them while losesReplies is set.
type lostReplyStore struct {
	queues.Store
	losesReplies atomic.Bool
}

func (s *lostReplyStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	if err := s.Store.Commit(ctx, tenant, commit); err != nil || !s.losesReplies.Load() {
		return err
	}
	return queues.ErrUnavailable
}

func TestUsageIsSummedOverNodesAndCountedOnce(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := &lostReplyStore{Store: s.openStore()}
		config := runtime.Config{Functions: functions{"work": failOnRequest, "idle": failOnRequest}}
		first := s.openNode(runtime.Config{Store: store, Functions: config.Functions})
		first.call("work", "ok")
		first.call("work", "fail")
		store.losesReplies.Store(true)
		expectEqual(s, "runs after a commit whose reply was lost", first.sumUsage("work").Runs, 2)
		store.losesReplies.Store(false)
		expectEqual(s, "runs after that commit was repeated", first.sumUsage("work").Runs, 2)
		first.call("work", "written at shutdown")
		first.closeNow()

		second := s.openNode(config)
		second.await(second.emit("work", "fail"+strings.Repeat("x", 1000)))
		usage := second.sumUsage("work")
		if usage.Runs != 4 || usage.Failures != 2 || usage.CPUSeconds <= 0 || usage.StoredBytes < 1000 {
			s.Fatalf("got %+v, expected 4 runs, 2 failures, some CPU time and at least 1000 stored bytes", usage)
		}
		page, err := second.rt.Usage(s.Context(), runtime.UsageOptions{Channels: []string{"idle"}})
		s.must(err)
		expectEqual(s, "hours of an idle channel", len(page.Items), 0)
		page, err = second.rt.Usage(s.Context(), runtime.UsageOptions{Until: time.Now().Add(-2 * time.Hour)})
		s.must(err)
		expectEqual(s, "hours before the first run", len(page.Items), 0)
	})
}

func TestUsageIsWrittenInTheBackground(t *testing.T) {
	t.Parallel()
	s, config := newRedisFixture(t), runtime.Config{Functions: functions{"work": failOnRequest}}
	first, second := s.openNode(config), s.openNode(config)
	first.call("work", "ok")
	second.call("work", "ok")
	s.waitUntil("the second node reports both runs", func() bool { return second.sumUsage("work").Runs == 2 })
}

func TestUsageExcludesBlockedTimeAndCallees(t *testing.T) {
	t.Parallel()
	const blockedTime = 300 * time.Millisecond
	n := newDiskFixture(t).openNode(runtime.Config{
		HostFunctions: map[string]runtime.HostFunction{"slow": func(context.Context, runtime.Caller, []byte) ([]byte, error) {
			time.Sleep(blockedTime)
			return nil, nil
		}},
		Functions: functions{"blocked": newFunction(func(c *guest.Context) error { return errorOf(c.HostCall("slow", nil)) }),
			"caller": newFunction(func(c *guest.Context) error { return c.Call("blocked", nil).Err() })},
	})
	n.patchChannel("blocked", `{"allow":{"functions":["slow"]}}`)
	start := time.Now()
	n.expectResult(n.call("caller", ""), "success", "")
	unblockedTime := time.Since(start) - blockedTime
	if cpuSeconds := n.sumUsage("caller").CPUSeconds + n.sumUsage("blocked").CPUSeconds; cpuSeconds <= 0 || cpuSeconds > unblockedTime.Seconds() {
		t.Fatalf("got %f CPU seconds, expected more than 0 and at most %f", cpuSeconds, unblockedTime.Seconds())
	}
}
