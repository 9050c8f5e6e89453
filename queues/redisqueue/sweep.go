package redisqueue

import (
	"sync"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/queues"
)

const (
	sweepInterval = 500 * time.Millisecond
	// maxSweepCalls bounds the calls for one tenant in one tick, so that it does not starve the others.
	maxSweepCalls = 100
)

// sweepSchedule records when each tenant's next record expires. Commits,
// claims and measurements all report that, so a node takes over the sweeping of
// any tenant that it uses.
type sweepSchedule struct {
	mu  sync.Mutex
	due map[string]time.Time
}

func (s *sweepSchedule) schedule(tenant string, delay time.Duration) {
	if delay == queues.NeverPoll {
		return
	}
	at := time.Now().Add(delay)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.due == nil {
		s.due = map[string]time.Time{}
	}
	if known, ok := s.due[tenant]; !ok || at.Before(known) {
		s.due[tenant] = at
	}
}

func (s *sweepSchedule) takeDue(now time.Time) (tenants []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tenant, at := range s.due {
		if !at.After(now) {
			tenants = append(tenants, tenant)
			delete(s.due, tenant)
		}
	}
	return tenants
}

func (s *Store) runSweeper() {
	for backoff.Sleep(s.lifetimeCtx, sweepInterval) {
		s.sweepAll(s.sweeps.takeDue(time.Now()))
	}
}

// sweepAll postpones the tenants of an unresponsive master to the next tick.
func (s *Store) sweepAll(tenants []string) {
	for _, tenant := range tenants {
		var delay time.Duration
		if m, err := s.findMaster(s.lifetimeCtx, tenantKey(tenant)); err == nil && !m.needsInspection.Load() {
			delay = s.sweepTenant(tenant)
		}
		s.sweeps.schedule(tenant, delay)
	}
}

// sweepTenant returns the delay until the tenant's next sweep: 0, for the next tick, after an error.
func (s *Store) sweepTenant(tenant string) time.Duration {
	for range maxSweepCalls {
		result, err := s.call(s.lifetimeCtx, sweepFunction, tenant)
		if err != nil {
			break
		}
		if delay := result.getDelay(0); delay > 0 {
			return delay
		}
	}
	return 0
}
