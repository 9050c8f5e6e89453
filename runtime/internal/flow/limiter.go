// Package flow decides when a channel may start, over all nodes: it enforces rateLimit, concurrencyLimit and throttles.
//
// Each key of a limit has one record, which nodes update conditionally. A queued message that a limit denies is delayed in
// its work queue and listed among that key's waiters. One task for each such key makes them due again, in order, as fast as
// the limit allows, so a backlog is not polled.
package flow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// gateIdleTimeout is how long a node caches a key that it does not use.
	gateIdleTimeout = 5 * time.Second
	// minGateSweepCount is the number of cached keys below which none is evicted.
	minGateSweepCount = 256
)

// Limiter enforces the flow control of one tenant's channels on this node.
type Limiter struct {
	store   *storage.TenantStore
	catalog *catalog.Catalog
	// leaseDuration is how long a dead node's share of a concurrency limit lasts.
	leaseDuration time.Duration

	// throttleEnds maps a channel's name to the end of its throttle. Each change replaces the map, under mu.
	throttleEnds atomic.Pointer[map[string]time.Time]
	// areThrottlesStale is true if throttleEnds may differ from the store.
	areThrottlesStale atomic.Bool

	mu    sync.Mutex
	gates map[gateKey]*gate
	// gateSweepCount is the size of gates at which idle ones are next evicted.
	gateSweepCount int
}

// Open returns a limiter that knows the throttles in store.
func Open(ctx context.Context, store *storage.TenantStore, channels *catalog.Catalog, leaseDuration time.Duration) (*Limiter, error) {
	l := &Limiter{store: store, catalog: channels, leaseDuration: leaseDuration, gates: map[gateKey]*gate{}}
	l.areThrottlesStale.Store(true)
	store.AddListener(l.handleWakeup)
	return l, l.RefreshThrottles(ctx)
}

// Precedence says how a request competes with the messages that wait for a limit.
type Precedence uint8

const (
	// Unqueued is for a call, which cannot wait in the store, and so takes any capacity that is free.
	Unqueued Precedence = iota
	// Arrived is for a queued message that has not waited yet. It does not overtake a backlog.
	Arrived
	// Released is for a message that has waited.
	Released
)

// Request describes a run that is about to begin.
type Request struct {
	Registers  abi.Registers
	Precedence Precedence
	// IsContinuation is true for a run that continues an attempt, which does not count toward the rate limit.
	IsContinuation bool
}

// LimitError is the denial of a Request.
type LimitError struct {
	Channel string
	Reason  model.LimitReason
	// RetryAfter is the estimated time until the request would be granted.
	RetryAfter time.Duration
	// gate is nil for a throttle.
	gate *gate
}

func (e *LimitError) Error() string {
	state := "is at its " + string(e.Reason)
	if e.Reason == model.LimitedByThrottle {
		state = "is throttled"
	}
	return fmt.Sprintf("the channel %q %s: retry in %s, or queue the message", e.Channel, state, e.RetryAfter.Round(time.Millisecond))
}

// Unwrap returns model.ErrLimited.
func (e *LimitError) Unwrap() error { return model.ErrLimited }

// Permit is a run's share of a concurrency limit. The zero value holds none.
type Permit struct{ gate *gate }

// Release returns the share, and waits until the store has recorded that. It is idempotent.
func (p *Permit) Release() {
	if p.gate != nil {
		p.gate.releaseShare()
		p.gate = nil
	}
}

// Acquire returns a permit for a run of channel, which must begin immediately. It waits for the rate limit for at most
// about maxRateWait. If flow control denies the request, the error is a *LimitError.
func (l *Limiter) Acquire(ctx context.Context, channel *catalog.Channel, request Request) (permit Permit, err error) {
	var rateGate *gate
	if channel.Settings.RateLimit.Limit > 0 && !request.IsContinuation {
		rateGate = l.getGate(channel, model.LimitedByRate, request.Registers)
	}
	err = l.checkThrottle(channel.Name)
	if err == nil && channel.Settings.ConcurrencyLimit.Limit > 0 {
		// A released message always asks for its share, since one may be reserved for it.
		if rateGate != nil && request.Precedence != Released {
			err = rateGate.checkCachedDenial(request.Precedence)
		}
		if err == nil {
			permit, err = l.getGate(channel, model.LimitedByConcurrency, request.Registers).acquireShare(request.Precedence)
		}
	}
	if err == nil && rateGate != nil {
		err = rateGate.acquireStart(ctx, request.Precedence)
	}
	if err == nil {
		// A throttle may have begun during the waits above.
		err = l.checkThrottle(channel.Name)
	}
	if err != nil {
		permit.Release()
	}
	return permit, err
}

// rule is a rate limit or, with no period, a concurrency limit.
type rule struct {
	channel  string
	reason   model.LimitReason
	limit    int
	period   time.Duration
	register string
}

func getRule(channel *catalog.Channel, reason model.LimitReason) rule {
	if reason == model.LimitedByRate {
		rate := &channel.Settings.RateLimit
		return rule{channel.Name, reason, rate.Limit, time.Duration(rate.Period), rate.Key}
	}
	concurrency := &channel.Settings.ConcurrencyLimit
	return rule{channel.Name, reason, concurrency.Limit, 0, concurrency.Key}
}

// getScopePrefix returns the start of the scope of each of the rule's keys. A scope is "CHANNEL/REASON/REGISTER/VALUE", with the last two hashed.
func (r rule) getScopePrefix() string {
	return fmt.Sprintf("%s/%s/%.4x/", r.channel, r.reason, sha256.Sum256([]byte(r.register)))
}

type gateKey struct {
	rule
	registerValue string
}

// getGate returns this node's gate for the key in registers. Two gates of one key are as safe as two nodes, so eviction needs no reference count.
func (l *Limiter) getGate(channel *catalog.Channel, reason model.LimitReason, registers abi.Registers) *gate {
	key := gateKey{rule: getRule(channel, reason)}
	key.registerValue = registers[key.register]
	if len(key.registerValue) > sha256.Size {
		// The extra byte keeps the digest distinct from every value that is not hashed.
		digest := sha256.Sum256([]byte(key.registerValue))
		key.registerValue = "#" + string(digest[:])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if cached := l.gates[key]; cached != nil {
		return cached
	}
	if len(l.gates) >= l.gateSweepCount {
		maps.DeleteFunc(l.gates, func(_ gateKey, g *gate) bool { return g.isIdle() })
		l.gateSweepCount = max(2*len(l.gates), minGateSweepCount)
	}
	created := newGate(l, key)
	l.gates[key] = created
	return created
}
