package flow

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// reservedHolder holds the shares of the messages that have been released but have not started yet.
	reservedHolder = "reserved"
	// concurrencyRetryAfter is the RetryAfter of a concurrency limit, which cannot know when a run will end.
	concurrencyRetryAfter = time.Second
)

// shareState is a node's part of a concurrency limit.
type shareState struct {
	// holder identifies the gate in usage.Shares, and renewal extends its share. gate.storeLock guards both.
	holder  string
	renewal *time.Timer
	// runningCount is the number of permits that have not been released.
	runningCount int
	// pending are the updates that the next commit applies together.
	pending []*shareUpdate
}

// shareUpdate is a request for a share if isAcquire is true, and a change to an external job's share if jobHolder is set.
// Every update also stores the gate's runningCount.
type shareUpdate struct {
	isAcquire  bool
	precedence Precedence
	jobHolder  string
	jobExpires time.Time
	// isDone and err are guarded by gate.storeLock.
	isDone bool
	err    error
}

func (g *gate) acquireShare(precedence Precedence) (Permit, error) {
	err := g.checkCachedDenial(precedence)
	if err == nil {
		err = g.updateShares(&shareUpdate{isAcquire: true, precedence: precedence})
	}
	if err != nil {
		return Permit{}, err
	}
	return Permit{g}, nil
}

func (g *gate) releaseShare() {
	g.mu.Lock()
	g.shares.runningCount--
	g.mu.Unlock()
	_ = g.updateShares(new(shareUpdate)) // After an error, the next update corrects the share, or it expires.
}

// SetJobShare makes the external job for entry hold a share of channel's concurrency limit until expires, on whichever
// node its worker reports to. A zero expires releases the share. It does nothing if channel has no such limit.
func (l *Limiter) SetJobShare(channel *catalog.Channel, entry *storage.Entry, expires time.Time) error {
	if channel.Settings.ConcurrencyLimit.Limit == 0 {
		return nil
	}
	update := &shareUpdate{jobHolder: entry.ID.String() + string(entry.LeaseToken), jobExpires: expires}
	return l.getGate(channel, model.LimitedByConcurrency, entry.Envelope.Registers).updateShares(update)
}

// updateShares commits update, together with the others that arrive during the previous commit.
func (g *gate) updateShares(update *shareUpdate) error {
	state := &g.shares
	g.mu.Lock()
	state.pending = append(state.pending, update)
	g.mu.Unlock()
	g.storeLock <- struct{}{}
	defer func() { <-g.storeLock }()
	if update.isDone {
		return update.err
	}
	if state.holder == "" {
		state.holder = rand.Text()[:12]
	}
	g.mu.Lock()
	updates := state.pending
	state.pending = nil
	g.mu.Unlock()
	err := g.tryUpdateShares(updates)
	for storage.IsConflict(err) {
		err = g.tryUpdateShares(updates)
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, done := range updates {
		done.isDone = true
		if err != nil {
			done.err = err
		} else if done.isAcquire && done.err == nil {
			state.runningCount++
		}
	}
	if state.renewal != nil {
		state.renewal.Stop()
	}
	if state.runningCount > 0 {
		state.renewal = time.AfterFunc(g.limiter.leaseDuration/8, func() { _ = g.updateShares(new(shareUpdate)) })
	}
	return update.err
}

// tryUpdateShares makes one conditional commit of updates, and sets the err of each that it denies.
func (g *gate) tryUpdateShares(updates []*shareUpdate) error {
	// The commit serves several callers, so none may cancel it. The store applies its own timeout.
	ctx, store, holder := context.Background(), g.limiter.store, g.shares.holder
	stored, err := g.readSnapshot(ctx)
	if err != nil {
		return err
	}
	previous, previousCount, now := stored.Shares[holder], stored.countShares(), store.Now().UTC()
	g.mu.Lock()
	own := share{g.shares.runningCount, now.Add(g.limiter.leaseDuration)}
	g.mu.Unlock()
	stored.setShare(holder, own)
	isChanged := own.Count > 0 && own.Expires.Sub(previous.Expires) > g.limiter.leaseDuration/16
	for _, update := range updates {
		update.err = nil
		switch {
		case update.jobHolder != "":
			stored.setShare(update.jobHolder, share{1, update.jobExpires})
			isChanged = true
		case !update.isAcquire:
		case stored.admitRun(update.precedence, g.limit):
			own.Count++
			stored.setShare(holder, own)
			isChanged = true
		default:
			update.err = g.newLimitError(concurrencyRetryAfter)
		}
	}
	if !isChanged && own.Count == previous.Count {
		return nil
	}
	var batch storage.Batch
	stored.saveShares(&batch)
	if stored.countShares() < previousCount {
		if stored.taskVersion == 0 {
			batch.ExpectVersion(taskPrefix+g.scope, 0)
		} else {
			batch.ExpediteEntry(stored.taskID)
		}
	}
	return store.Commit(ctx, &batch)
}

// admitRun reports whether one more run fits in limit. A released message takes over a reserved share, if there is one.
func (s *snapshot) admitRun(precedence Precedence, limit int) bool {
	if reserved := s.Shares[reservedHolder]; precedence == Released && reserved.Count > 0 {
		reserved.Count--
		s.setShare(reservedHolder, reserved)
		return s.countShares()-reserved.Count < limit
	}
	return s.countShares() < limit && (precedence != Arrived || !s.hasBacklog)
}

func (u *usage) setShare(holder string, held share) {
	if held.Count == 0 || held.Expires.IsZero() {
		delete(u.Shares, holder)
	} else {
		u.Shares[holder] = held
	}
}

func (u *usage) countShares() (count int) {
	for _, held := range u.Shares {
		count += held.Count
	}
	return count
}

// saveShares is saveUsage until the last share expires.
func (s *snapshot) saveShares(batch *storage.Batch) {
	var expires time.Time
	for _, held := range s.Shares {
		expires = getLater(expires, held.Expires)
	}
	s.saveUsage(batch, expires)
}
