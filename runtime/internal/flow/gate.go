package flow

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// The prefixes of a limit's records. A scope follows each.
const (
	// usagePrefix starts the record that holds the scope's usage.
	usagePrefix = "limit/usage/"
	// taskPrefix starts the record that holds the id of the scope's task, while there is one. Each new waiter rewrites it.
	taskPrefix = "limit/task/"
	// backlogPrefix starts a record that exists while the scope has more waiters than its task could release.
	backlogPrefix = "limit/backlog/"
	// waiterPrefix starts a record for each waiting message. They sort in the order of release.
	waiterPrefix = "limit/waiter/"
)

// cacheLifetime is how long a node denies requests on the basis of one read.
const cacheLifetime = 20 * time.Millisecond

// usage is the stored state of one key of a limit.
type usage struct {
	// LastPermit is the time of the latest permit of a rate limit.
	LastPermit time.Time `json:"lastPermit,omitzero"`
	// CommitLead is how far ahead LastPermit was moved to outlast a slow commit. That delay is not a reason to deny a request.
	CommitLead model.Duration `json:"commitLead,omitzero"`
	// Shares has the holders of a concurrency limit: gates, external jobs and reservedHolder.
	Shares map[string]share `json:"shares,omitempty"`
}

type share struct {
	Count   int       `json:"count"`
	Expires time.Time `json:"expires"`
}

// snapshot is one read of a scope's records. It omits expired shares.
type snapshot struct {
	scope string
	usage
	usageVersion, taskVersion uint64
	// taskID is zero if the scope has no task.
	taskID     storage.ID
	hasBacklog bool
}

// readSnapshot reads scope. A damaged record reads as empty, and is replaced by the next write.
func (l *Limiter) readSnapshot(ctx context.Context, scope string) (snapshot, error) {
	records, err := l.store.GetRecords(ctx, usagePrefix+scope, taskPrefix+scope, backlogPrefix+scope)
	if storage.IgnoreDamage(err) != nil {
		return snapshot{}, err
	}
	s := snapshot{scope: scope, usageVersion: records[0].Version, taskVersion: records[1].Version, hasBacklog: records[2].Version != 0}
	copy(s.taskID[:], records[1].Value)
	if jsoncodec.Unmarshal(records[0].Value, &s.usage) != nil || s.Shares == nil {
		s.Shares = map[string]share{}
	}
	now := l.store.Now()
	maps.DeleteFunc(s.Shares, func(_ string, held share) bool { return !held.Expires.After(now) })
	return s, nil
}

// saveUsage makes batch store s.usage until expires, or delete it if expires is zero, unless it has changed since s was read.
func (s *snapshot) saveUsage(batch *storage.Batch, expires time.Time) {
	batch.ExpectVersion(usagePrefix+s.scope, s.usageVersion)
	// A full store must still start messages, since that is how it drains.
	batch.MarkDraining()
	if expires.IsZero() {
		batch.DeleteRecord(usagePrefix + s.scope)
		return
	}
	encoded, _ := jsoncodec.Marshal(s.usage) // Its fields cannot fail to encode.
	batch.SetRecord(usagePrefix+s.scope, encoded, expires)
}

// gate is this node's state for one key of one limit.
type gate struct {
	limiter *Limiter
	rule
	scope string
	// storeLock is a semaphore of capacity 1 that is held during each update of the scope's usage.
	storeLock chan struct{}

	// mu guards the fields below it.
	mu sync.Mutex
	// readTime is when hasBacklog and taskID were read.
	readTime   time.Time
	hasBacklog bool
	taskID     storage.ID
	rate       rateState
	shares     shareState
}

func newGate(l *Limiter, key gateKey) *gate {
	return &gate{
		limiter: l, rule: key.rule, storeLock: make(chan struct{}, 1),
		scope: fmt.Sprintf("%s%.16x", key.getScopePrefix(), sha256.Sum256([]byte(key.registerValue))),
		// The gate must not be evicted before its first read.
		readTime: time.Now(),
	}
}

// readSnapshot reads the gate's scope, and caches what concerns its waiters.
func (g *gate) readSnapshot(ctx context.Context) (snapshot, error) {
	s, err := g.limiter.readSnapshot(ctx, g.scope)
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.readTime, g.hasBacklog, g.taskID = time.Now(), s.hasBacklog, s.taskID
	}
	return s, err
}

func (g *gate) isIdle() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return time.Since(g.readTime) > gateIdleTimeout
}

func (g *gate) newLimitError(retryAfter time.Duration) error {
	return &LimitError{Channel: g.channel, Reason: g.reason, RetryAfter: retryAfter, gate: g}
}

// checkCachedDenial returns a *LimitError if the gate can deny a request without reading the store.
func (g *gate) checkCachedDenial(precedence Precedence) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.checkCachedDenialLocked(precedence)
}

func (g *gate) checkCachedDenialLocked(precedence Precedence) error {
	if precedence == Arrived && g.hasBacklog && time.Since(g.readTime) < cacheLifetime {
		return g.newLimitError(cacheLifetime)
	}
	if wait := g.rate.nextUsable.Sub(g.limiter.store.Now()); len(g.rate.permits) == 0 && wait > maxRateWait {
		return g.newLimitError(wait)
	}
	return nil
}
