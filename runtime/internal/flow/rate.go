package flow

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// maxRateWait is how long a request waits in memory for a rate limit, instead of being denied.
	maxRateWait = 100 * time.Millisecond
	// minPrefetchCount is the size of a reservation from which the next one is made in the background.
	minPrefetchCount = 16
	// maxSpeculationInterval is the interval between permits up to which a discarded run may use one.
	maxSpeculationInterval = time.Millisecond
)

// pacing spaces the permits of a rate limit. Each permit has a time, and may be used during the validity before that time.
// Permits are at least interval apart, so any limit+1 starts span at least limit*interval - validity, which is the period
// and a margin of one validity for the nodes' clock errors and for uneven delays after the start.
type pacing struct{ interval, validity time.Duration }

func (r rule) getPacing() pacing {
	validity := min(max(r.period/20, 10*time.Millisecond), time.Second)
	limit := time.Duration(r.limit)
	return pacing{interval: (r.period + 2*validity + limit - 1) / limit, validity: validity}
}

// getFirstPermit returns the time of the first permit that is reserved at now, after lastPermit. commitLatency is how long reserving takes.
func (p pacing) getFirstPermit(lastPermit, now time.Time, commitLatency time.Duration) time.Time {
	return getLater(lastPermit.Add(p.interval), now.Add(max(p.validity/2, 2*commitLatency)))
}

// countPermits returns the number of permits, from first, that can be used by deadline.
func (p pacing) countPermits(first, deadline time.Time) int {
	if span := deadline.Add(p.validity).Sub(first); span >= 0 {
		return 1 + int(span/p.interval)
	}
	return 0
}

func getLater(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// AllowsSpeculation reports whether settings leave a channel free to make runs that may be discarded.
func AllowsSpeculation(settings *model.Settings) bool {
	rate := settings.RateLimit
	return settings.ConcurrencyLimit.Limit == 0 && (rate.Limit == 0 || time.Duration(rate.Period)/time.Duration(rate.Limit) <= maxSpeculationInterval)
}

// permitRange is count permits, one interval apart, from first.
type permitRange struct {
	first time.Time
	count int
}

// rateState is what a node has reserved of a rate limit. Reserving several permits at once lets most starts skip the store.
type rateState struct {
	// permits are unused, and oldest first.
	permits []permitRange
	// nextUsable is the earliest time at which a permit that is not reserved yet can be used.
	nextUsable time.Time
	// waitingCount is the number of requests that wait for a reservation.
	waitingCount int
	// usedCount is the number of permits used since the last reservation, which took reservedCount at reservationTime.
	usedCount, reservedCount int
	reservationTime          time.Time
	commitLatency            time.Duration
	isPrefetching            bool
}

// takePermit removes the oldest permit that has not expired, and returns its time.
func (s *rateState) takePermit(now time.Time, interval time.Duration) (permit time.Time, ok bool) {
	for len(s.permits) > 0 && !ok {
		oldest := &s.permits[0]
		expiredCount := int(max(now.Sub(oldest.first)+interval-1, 0) / interval)
		permit, ok = oldest.first.Add(time.Duration(expiredCount)*interval), expiredCount < oldest.count
		oldest.first, oldest.count = permit.Add(interval), oldest.count-expiredCount-1
		if oldest.count <= 0 {
			s.permits = s.permits[1:]
		}
	}
	if ok {
		s.usedCount++
	}
	return permit, ok
}

// acquireStart returns nil at an instant at which the rate limit allows one start.
func (g *gate) acquireStart(ctx context.Context, precedence Precedence) error {
	pace, store := g.getPacing(), g.limiter.store
	for {
		now := store.Now()
		permit, ok, err := g.tryTakePermit(now, pace, precedence)
		switch wait := permit.Sub(now) - pace.validity; {
		case err != nil:
			return err
		case !ok:
			if err := g.waitForReservation(ctx, precedence); err != nil {
				return err
			}
		case wait <= 0:
			return nil
		case !backoff.Sleep(ctx, wait):
			return ctx.Err()
		case !store.Now().After(permit):
			return nil
		}
	}
}

// tryTakePermit takes a permit that this node has reserved, and prefetches more if they are running out.
func (g *gate) tryTakePermit(now time.Time, pace pacing, precedence Precedence) (permit time.Time, ok bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	state := &g.rate
	if precedence != Arrived || !g.hasBacklog {
		permit, ok = state.takePermit(now, pace.interval)
	}
	if !ok {
		return permit, false, g.checkCachedDenialLocked(precedence)
	}
	isRunningOut := state.usedCount > state.reservedCount/2 || permit.Sub(now) < pace.validity/4
	if isRunningOut && len(state.permits) == 1 && state.reservedCount >= minPrefetchCount && !state.isPrefetching {
		state.isPrefetching = true
		go g.prefetchPermits()
	}
	return permit, true, nil
}

func (g *gate) prefetchPermits() {
	g.storeLock <- struct{}{}
	defer func() { <-g.storeLock }()
	_ = g.reservePermits(context.Background(), Unqueued) // A request that finds no permit repeats this, and reports the error.
	g.mu.Lock()
	defer g.mu.Unlock()
	g.rate.isPrefetching = false
}

// waitForReservation reserves permits for the requests that are waiting, unless one of them has done so first.
func (g *gate) waitForReservation(ctx context.Context, precedence Precedence) error {
	addWaiting := func(count int) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.rate.waitingCount += count
	}
	addWaiting(1)
	defer addWaiting(-1)
	select {
	case g.storeLock <- struct{}{}:
		defer func() { <-g.storeLock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	g.mu.Lock()
	hasPermit := len(g.rate.permits) > 0 && (precedence != Arrived || !g.hasBacklog)
	err := g.checkCachedDenialLocked(precedence)
	g.mu.Unlock()
	if hasPermit || err != nil {
		return err
	}
	return g.reservePermits(ctx, precedence)
}

// reservePermits adds permits to g.rate, or returns a *LimitError. The caller holds g.storeLock.
func (g *gate) reservePermits(ctx context.Context, precedence Precedence) error {
	pace, store, state := g.getPacing(), g.limiter.store, &g.rate
	for {
		stored, err := g.readSnapshot(ctx)
		if err != nil {
			return err
		}
		now := store.Now()
		g.mu.Lock()
		state.nextUsable = stored.getNextUsable(pace)
		wait := state.nextUsable.Sub(now)
		permits := state.planReservation(pace, &stored.usage, now)
		g.mu.Unlock()
		if wait > maxRateWait || (precedence == Arrived && stored.hasBacklog) {
			return g.newLimitError(max(wait, cacheLifetime))
		}
		var batch storage.Batch
		stored.LastPermit = permits.first.Add(time.Duration(permits.count-1) * pace.interval).UTC()
		stored.saveUsage(&batch, stored.LastPermit.Add(pace.interval+time.Second))
		if err := store.Commit(ctx, &batch); storage.IsConflict(err) {
			continue
		} else if err != nil {
			return err
		}
		g.mu.Lock()
		state.permits = append(state.permits, permits)
		state.nextUsable = stored.getNextUsable(pace)
		state.usedCount, state.reservedCount, state.reservationTime, state.commitLatency = 0, permits.count, now, store.Now().Sub(now)
		g.mu.Unlock()
		return nil
	}
}

// getNextUsable returns when the permit after u.LastPermit could be used, if commits took no time.
func (u *usage) getNextUsable(pace pacing) time.Time {
	return u.LastPermit.Add(pace.interval - pace.validity - time.Duration(u.CommitLead))
}

// planReservation returns the permits to reserve: one for each waiting request or, if that is more, enough for the recent
// demand. The latter span at most half a validity, which bounds what a node can waste of the other nodes' rate. It updates used.CommitLead.
func (s *rateState) planReservation(pace pacing, used *usage, now time.Time) permitRange {
	count, commitLatency := s.waitingCount, time.Duration(0)
	if age := now.Sub(s.reservationTime); age < pace.interval+pace.validity+maxRateWait+4*s.commitLatency {
		count, commitLatency = max(count, min(4*s.usedCount, int(pace.validity/2/pace.interval))), s.commitLatency
	}
	first := pace.getFirstPermit(used.LastPermit, now, commitLatency)
	if first.After(used.LastPermit.Add(pace.interval)) {
		used.CommitLead = model.Duration(first.Sub(now) - pace.validity/2)
	}
	deadline := now.Add(maxRateWait + time.Duration(used.CommitLead))
	return permitRange{first, max(min(count, pace.countPermits(first, deadline)), 1)}
}
