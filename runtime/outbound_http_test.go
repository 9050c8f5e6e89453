package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.opentelemetry.io/otel/propagation"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

// serveIdempotencyKeys reports each request's key, and drops the connections of the first dropCount requests.
func serveIdempotencyKeys(t *testing.T, dropCount int64) (host string, keys chan string) {
	var requestCount atomic.Int64
	keys = make(chan string, 100)
	return startHTTPServer(t, func(_ http.ResponseWriter, r *http.Request) {
		keys <- r.Header.Get("Idempotency-Key")
		if requestCount.Add(1) <= dropCount {
			panic(http.ErrAbortHandler)
		}
	}), keys
}

// getKeyPattern drains keys, and names each distinct one by a letter, in order of appearance.
func getKeyPattern(keys chan string) (pattern string) {
	letters := map[string]rune{}
	for len(keys) > 0 {
		key := <-keys
		if letters[key] == 0 {
			letters[key] = 'a' + rune(len(letters))
		}
		pattern += string(letters[key])
	}
	return pattern
}

func TestIdempotencyKeyIsReusedUntilAResponseArrives(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		host, keys := serveIdempotencyKeys(s.T, 3)
		n := s.openNode(runtime.Config{})
		n.deployScript(runtime.Settings{Allow: runtime.Allow{Hosts: []string{host}}}, "script")
		post := "post http://" + host + "\n"
		id := n.emit("script", post+post+"sleep 1100ms\n"+post+post+post)
		n.expectResult(n.await(id).Result, "success", "0\n0\n0\n200\n200")
		expectEqual(s, "keys", getKeyPattern(keys), "aaaab")
	})
}

func TestIdempotencyKeyChangesOnlyOnRedriveWithRestart(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		host, keys := serveIdempotencyKeys(s.T, 0)
		n := s.openCluster(runtime.Config{Functions: functions{"charge": newFunction(func(c *guest.Context) error {
			_, err := c.HTTP(guest.HTTPRequest{Method: "POST", URL: "http://" + host})
			return errors.Join(err, errors.New("declined"))
		})}}, fmt.Sprintf(`{"allow":{"hosts":[%q]}}`, host))[0]
		id := n.emit("charge", "")
		for _, restart := range []bool{false, true, false, true} {
			n.await(id)
			n.must(n.rt.Outcomes().Redrive(s.Context(), id, runtime.RedriveOptions{Restart: restart}))
		}
		n.expectResult(n.await(id).Result, "fail_operation", "declined")
		expectEqual(s, "keys", getKeyPattern(keys), "aabbc")
	})
}

func TestIdempotencyKeyDependsOnHeadersOtherThanCredentials(t *testing.T) {
	t.Parallel()
	host, keys := serveIdempotencyKeys(t, 100)
	n := newDiskFixture(t).openCluster(runtime.Config{Functions: functions{"charge": newFunction(func(c *guest.Context) error {
		for _, header := range []abi.Header{
			{"X-Account": {"1"}, "X-Custom": {c.Secret("old")}},
			{"x-account": {"1"}, "X-Custom": {c.Secret("new")}, "Authorization": {"Bearer x"}, "X-Api-Key": {"y"}, "Date": {time.Now().String()}},
			{"X-Account": {"2"}, "X-Custom": {c.Secret("old")}},
			{"X-Card-Token": {"1"}},
			{"X-Card-Token": {"2"}},
		} {
			_, _ = c.HTTP(guest.HTTPRequest{Method: "POST", URL: "http://" + host, Header: header}) // No request gets a response.
		}
		return nil
	})}}, fmt.Sprintf(`{"allow":{"hosts":[%q]},"secrets":{"old":"first-secret","new":"second-secret"}}`, host))[0]
	n.call("charge", "")
	expectEqual(t, "keys", getKeyPattern(keys), "aabcd")
}

func TestIdempotencyKeyDependsOnSecretNamesAndNotValues(t *testing.T) {
	t.Parallel()
	host, keys := serveIdempotencyKeys(t, 0)
	n := newDiskFixture(t).openCluster(runtime.Config{Functions: functions{"charge": newFunction(func(c *guest.Context) error {
		for _, name := range []string{"first", "second"} {
			secret := c.Secret(name)
			_, _ = c.HTTP(guest.HTTPRequest{Method: "POST", URL: "http://" + host + "?key=" + url.QueryEscape(secret), Body: []byte(secret)})
		}
		return errors.New("declined")
	})}}, fmt.Sprintf(`{"allow":{"hosts":[%q]},"secrets":{"first":"old/value","second":"other-value"}}`, host))[0]
	id := n.emit("charge", "")
	n.await(id)
	n.patchChannel("charge", `{"secrets":{"first":"new/value"}}`)
	n.must(n.rt.Outcomes().Redrive(t.Context(), id, runtime.RedriveOptions{}))
	n.await(id)
	expectEqual(t, "keys", getKeyPattern(keys), "abab")
}

func TestTracestateReachesOutboundRequestsAndJobs(t *testing.T) {
	const traceID, tracestate = "0af7651916cd43dd8448eb211c80319c", "vendor=a b,other=2"
	runOnBothStores(t, func(s storeFixture) {
		headers := make(chan http.Header, 1)
		host := startHTTPServer(s.T, func(_ http.ResponseWriter, r *http.Request) { headers <- r.Header })
		ctx := propagation.TraceContext{}.Extract(context.Background(), propagation.MapCarrier{
			"traceparent": "00-" + traceID + "-b7ad6b7169203331-01", "tracestate": tracestate,
		})
		for _, config := range []runtime.Config{{}, {Tracing: sdktrace.NewTracerProvider()}} {
			config.Functions = functions{
				"first":  newFunction(func(c *guest.Context) error { return c.Emit("second", nil) }),
				"second": newFunction(func(c *guest.Context) error { return errorOf(c.HTTP(guest.HTTPRequest{URL: "http://" + host})) }),
			}
			n := s.openNode(config)
			n.must(errorOf(n.rt.Channels().Put(ctx, "jobs", runtime.Settings{Processor: "external"})))
			n.patchChannel("second", fmt.Sprintf(`{"allow":{"hosts":[%q]},"routes":{"success":["jobs"]}}`, host))
			n.must(errorOf(n.rt.Emit(ctx, "first", newMessage(""))))
			header := receive(s, headers)
			expectEqual(s, "the request's trace id", strings.Split(header.Get("Traceparent"), "-")[1], traceID)
			expectEqual(s, "the request's tracestate", header.Get("Tracestate"), tracestate)
			job, err := n.rt.Workers().Claim(s.Context(), "jobs", waitTimeout)
			n.must(err)
			expectEqual(s, "the length of the job's traceparent", len(job.Traceparent), 55)
			expectEqual(s, "the job's tracestate", job.Tracestate, tracestate)
			n.closeNow()
		}
	})
}
