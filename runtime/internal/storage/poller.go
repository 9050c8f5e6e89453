package storage

import (
	"sync/atomic"
	"time"
)

// A driver reports missed wake-ups itself, so polling is only needed for a loss that it does not detect.
// The node's total rate of polls is therefore bounded, however many tenants and waiters it has.

// pollSpacing is the average time between the polls of all of a node's Pollers together.
const pollSpacing = 50 * time.Millisecond

// Poller is the timer after which a waiter reads the store although no wake-up has come.
type Poller struct {
	client      *Client
	minInterval time.Duration
	timer       *time.Timer
}

// NewPoller returns a poller whose interval is minInterval, or longer while the node has many pollers. It must be closed.
func (c *Client) NewPoller(minInterval time.Duration) *Poller {
	c.pollerCount.Add(1)
	return &Poller{client: c, minInterval: minInterval}
}

// computeInterval returns the current time between polls.
func (p *Poller) computeInterval() time.Duration {
	return max(p.minInterval, time.Duration(p.client.pollerCount.Load())*pollSpacing)
}

// Next restarts the timer, and returns its channel.
func (p *Poller) Next() <-chan time.Time {
	if p.timer == nil {
		p.timer = time.NewTimer(p.computeInterval())
	} else {
		p.timer.Reset(p.computeInterval())
	}
	return p.timer.C
}

// Close stops the timer.
func (p *Poller) Close() {
	p.client.pollerCount.Add(-1)
	if p.timer != nil {
		p.timer.Stop()
	}
}

// MarkActive makes the next ResetActivity return true.
func (s *TenantStore) MarkActive() { setFlag(s.isActive) }

// ResetActivity reports whether the tenant has had a wake-up, a commit on this node or a MarkActive since the last call.
func (s *TenantStore) ResetActivity() bool { return s.isActive.Load() && s.isActive.Swap(false) }

// setFlag reads first, so that a busy tenant's cores do not contend for the flag's cache line.
func setFlag(flag *atomic.Bool) {
	if !flag.Load() {
		flag.Store(true)
	}
}

func (r *wakeupRouter) getActivityFlag(tenant string) *atomic.Bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.activityFlags[tenant] == nil {
		r.activityFlags[tenant] = new(atomic.Bool)
	}
	return r.activityFlags[tenant]
}
