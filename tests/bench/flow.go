package main

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime"
)

const (
	serviceLatency = 100 * time.Millisecond
	// blockedTargetRate is the target in messages a second.
	blockedTargetRate = 1500
)

func init() {
	for _, store := range []storeKind{{"disk", onDisk}, {"redis", onSyncedRedis}} {
		register(scenario{
			name: "target/flow/http-100ms/" + store.name, subject: emitToSlowService(store),
			peer: "1,500 messages a second", baseline: atFixedRate(blockedTargetRate), target: 1,
		})
	}
	for _, store := range stores {
		register(scenario{
			name: "target/flow/unreached-rate-limit/" + store.name, subject: emitWithUnreachedLimit(store),
			peer: "no rateLimit", baseline: emitOnSluice(store.open), target: 0.8,
		})
	}
}

// emitToSlowService runs a guest that makes one HTTP call, which echoes its body after serviceLatency.
func emitToSlowService(store storeKind) setupFunc {
	return func(e *env) round {
		url := e.listen(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			body, _ := io.ReadAll(request.Body) // The round checks the echo.
			time.Sleep(serviceLatency)
			_, _ = w.Write(body)
		}))
		rt := e.openConfiguredRuntime(runtime.Config{Memory: 4 * runtime.GiB}, store.open)
		settings := runtime.Settings{Config: map[string]string{"url": url}, Allow: runtime.Allow{Hosts: []string{strings.TrimPrefix(url, "http://")}}}
		e.deploy(rt, runtime.Channel{Name: "echo", Module: e.buildGuest("fetch"), Settings: &settings})
		inputs := generateOrders(e)
		return func() sample { return measureEmitRound(e, rt, inputs) }
	}
}

func emitWithUnreachedLimit(store storeKind) setupFunc {
	return func(e *env) round {
		rt := e.openRuntime(store.open)
		e.deploy(rt, runtime.Channel{Name: "echo", Module: e.buildGuest("echo"), Settings: &runtime.Settings{RateLimit: runtime.RateLimit{Limit: 1_000_000}}})
		inputs := generateOrders(e)
		return func() sample { return measureEmitRound(e, rt, inputs) }
	}
}

// atFixedRate is the baseline of a target that is an absolute rate. It measures nothing.
func atFixedRate(perSecond int) setupFunc {
	return func(*env) round {
		return func() sample {
			return sample{elapsed: time.Second, latencies: slices.Repeat([]time.Duration{serviceLatency}, perSecond)}
		}
	}
}
