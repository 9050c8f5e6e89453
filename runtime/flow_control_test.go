package runtime_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// limitedService is an HTTP service that allows limit requests in any period, and responds to the others with 429.
type limitedService struct {
	limit         int
	period        time.Duration
	mu            sync.Mutex
	allowedTimes  []time.Time
	rejectedCount int
}

func (s *limitedService) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if count := len(s.allowedTimes); count >= s.limit && time.Since(s.allowedTimes[count-s.limit]) < s.period {
		s.rejectedCount++
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	s.allowedTimes = append(s.allowedTimes, time.Now())
}

// sendToLimitedService runs 120 messages on two Redis nodes, each of which must succeed at its first attempt. It returns the number of 429s.
func sendToLimitedService(t *testing.T, service *limitedService, rateLimit runtime.RateLimit) (rejectedCount int) {
	t.Parallel()
	server := httptest.NewServer(service)
	t.Cleanup(server.Close)
	s := newRedisFixture(t)
	config := runtime.Config{Functions: functions{"order": newFunction(func(c *guest.Context) error {
		response, err := c.HTTP(guest.HTTPRequest{URL: server.URL})
		if response.Status == http.StatusTooManyRequests {
			return guest.Throttle(time.Second)
		}
		return err
	})}}
	nodes := []testNode{s.openNode(config), s.openNode(config)}
	settings := runtime.Settings{Processor: "order", RateLimit: rateLimit, Allow: runtime.Allow{Hosts: []string{server.Listener.Addr().String()}}}
	for _, n := range nodes {
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "order", settings)))
	}
	var ids []string
	for i := range 120 {
		ids = append(ids, nodes[i%2].emit("order", ""))
	}
	for _, id := range ids {
		status := nodes[0].await(id)
		expectEqual(s, "status", fmt.Sprint(status.State, " ", status.Attempts, " ", status.ErrorDetail), "succeeded 1 ")
	}
	service.mu.Lock()
	defer service.mu.Unlock()
	expectEqual(s, "allowed requests", len(service.allowedTimes), len(ids))
	return service.rejectedCount
}

func TestRateLimitOnTwoNodesCausesNo429(t *testing.T) {
	// A request may be delayed after its permit by a 20th of the period, so a long period tolerates a slow machine.
	service := &limitedService{limit: 100, period: 20 * time.Second}
	expectEqual(t, "429s", sendToLimitedService(t, service, runtime.RateLimit{Limit: service.limit, Period: runtime.Duration(service.period)}), 0)
}

func TestThrottleOnTwoNodesSpendsNoAttempt(t *testing.T) {
	if rejectedCount := sendToLimitedService(t, &limitedService{limit: 5, period: time.Second}, runtime.RateLimit{}); rejectedCount == 0 {
		t.Errorf("got %d 429s, expected some", rejectedCount)
	}
}

func TestConcurrencyLimitOnAllNodes(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var runningCount atomic.Int64
		config := runtime.Config{Functions: functions{"f": newFunction(func(*guest.Context) error {
			defer runningCount.Add(-1)
			if count := runningCount.Add(1); count > 3 {
				return fmt.Errorf("%d messages are running, expected at most 3", count)
			}
			time.Sleep(2 * time.Millisecond)
			return nil
		})}}
		nodes := []testNode{s.openNode(config)}
		nodes[0].patchChannel("f", `{"concurrencyLimit": {"limit": 3}}`)
		if s.redis != nil {
			nodes = append(nodes, s.openNode(config))
		}
		var ids []string
		for i := range 100 {
			ids = append(ids, nodes[i%len(nodes)].emit("f", "document"))
		}
		for _, id := range ids {
			status := nodes[0].await(id)
			expectEqual(s, "status", fmt.Sprint(status.State, " ", status.Attempts, " ", status.ErrorDetail), "succeeded 1 ")
		}
	})
}

// throttlingWAT throttles its channel for a minute.
const throttlingWAT = `(module
	(import "sluice_v1" "retry_after" (func $retry_after (param i32)))
	(memory (export "memory") 1)
	(func (export "process") (result i32) (call $retry_after (i32.const 60000)) (i32.const 3)))`

func TestLimitedCallsReportRetryAfter(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{})
		n.deploy("throttled", guestbuild.AssembleWAT(s, throttlingWAT), runtime.Settings{})
		n.deploy("limited", buildConstantModule(s, "result"), runtime.Settings{RateLimit: runtime.RateLimit{Limit: 1, Period: runtime.Duration(time.Minute)}})
		// A synchronous request to an idle module would otherwise run speculatively.
		status, err := n.rt.Request(s.Context(), "limited", newMessage(""), runtime.RequestOptions{Sync: true})
		s.must(err)
		s.expectResult(status.Result, "success", "result")
		for _, channel := range []string{"throttled", "throttled", "limited"} {
			_, err := n.rt.Call(s.Context(), channel, newMessage(""))
			limited, ok := errors.AsType[*runtime.Error](err)
			if !ok || limited.Code != runtime.ErrLimited || limited.RetryAfter < 5*time.Second || limited.RetryAfter > 65*time.Second {
				s.Fatalf("%s: got %#v, expected %v with a RetryAfter of about a minute", channel, err, runtime.ErrLimited)
			}
		}
		for channel, reason := range map[string]runtime.LimitReason{"throttled": runtime.LimitedByThrottle, "limited": runtime.LimitedByRate} {
			id := n.emit(channel, "")
			n.waitUntil("the message is limited", func() bool { return n.getStatus(id).Limited != nil })
			expectEqual(s, "reason", n.getStatus(id).Limited.Reason, reason)
		}
	})
}

func TestRecordsWaitForRateLimitOfTheirTarget(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		seen := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"row": seen.newFunction()}})
		n.patchChannel("row", `{"rateLimit": {"limit": 5, "period": "500ms"}}`)
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "file", runtime.Settings{Processor: "csv", Records: &runtime.Records{To: "row"}})))
		start := time.Now()
		status := n.await(n.emit("file", "name\n"+strings.Repeat("value\n", 11)))
		expectEqual(s, "status", fmt.Sprint(status.State, " ", status.Attempts, " ", len(seen)), "succeeded 1 11")
		if elapsed := time.Since(start); elapsed < time.Second {
			s.Errorf("11 records took %s, expected two periods of 500ms", elapsed)
		}
	})
}

func TestInvalidLimitsAreRejected(t *testing.T) {
	for expected, settings := range map[string]runtime.Settings{
		"rateLimit.limit is 0":          {RateLimit: runtime.RateLimit{Key: "customer.id"}},
		"rateLimit.period is 1ms":       {RateLimit: runtime.RateLimit{Limit: 1, Period: runtime.Duration(time.Millisecond)}},
		`rateLimit.key is "sys.id"`:     {RateLimit: runtime.RateLimit{Limit: 1, Key: "sys.id"}},
		"concurrencyLimit.limit is -1":  {ConcurrencyLimit: runtime.ConcurrencyLimit{Limit: -1}},
		`concurrencyLimit.key is "a\nb`: {ConcurrencyLimit: runtime.ConcurrencyLimit{Limit: 1, Key: "a\nb"}},
	} {
		expectContains(t, "error", fmt.Sprint(runtime.CheckSettings("channel", settings)), expected)
	}
}
