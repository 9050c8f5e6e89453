package executor

import (
	"iter"
	"slices"

	"github.com/sluice/sluice/abi"
)

// Concurrent calls share one state transaction, so they are made serializable by two-phase locking for nested transactions:
// a run may use a key whose conflicting holders are all its callers, and its locks pass to its caller with its effects.

// commitLockKey is the lock that every user of state shares, and that a commit in the middle of a run must hold exclusively.
const commitLockKey = ""

// restartLockKey is the lock under which the victims of deadlocks run again. Together they could deadlock without end.
const restartLockKey = "restart"

var errSiblingDeadlock = &InterruptError{abi.StatusRetry, "concurrent calls deadlocked on state keys: use the keys in the same order, or make the calls one at a time"}

// siblingLock is the lock on one state record. The root run is never a holder, since it is a caller of every other run.
type siblingLock struct {
	// holders is true for a run that holds the lock exclusively. exclusiveCount counts those.
	holders        map[*Run]bool
	exclusiveCount int
	waiters        []*lockRequest
}

type lockRequest struct {
	lock        *siblingLock
	run         *Run
	isExclusive bool
	granted     chan struct{}
}

// siblingLockState is one run's part in the locking.
type siblingLockState struct {
	held []*siblingLock
	// blockedRequests holds the requests that the run, or a run nested in it, is waiting for.
	blockedRequests map[*lockRequest]struct{}
}

// isNestedIn reports whether ancestor is r or one of its callers.
func (r *Run) isNestedIn(ancestor *Run) bool {
	for run := r; run != nil; run = run.parent {
		if run == ancestor {
			return true
		}
	}
	return false
}

// findOutermostWithout returns r or the outermost of its callers that other is not nested in.
func (r *Run) findOutermostWithout(other *Run) *Run {
	for r.parent != nil && !other.isNestedIn(r.parent) {
		r = r.parent
	}
	return r
}

// listBlockers yields the holders that conflict with the request.
func (q *lockRequest) listBlockers() iter.Seq[*Run] {
	return func(yield func(*Run) bool) {
		if !q.isExclusive && q.lock.exclusiveCount == 0 {
			return
		}
		for holder, isExclusive := range q.lock.holders {
			if (isExclusive || q.isExclusive) && !q.run.isNestedIn(holder) && !yield(holder) {
				return
			}
		}
	}
}

// tryGrant reports whether the request has no blocker, and then makes its run a holder.
func (q *lockRequest) tryGrant() bool {
	for range q.listBlockers() {
		return false
	}
	q.lock.addHolder(q.run, q.isExclusive)
	return true
}

func (l *siblingLock) addHolder(run *Run, isExclusive bool) {
	if run == nil || run.parent == nil {
		return
	}
	wasExclusive, isHolder := l.holders[run]
	if !isHolder {
		run.siblingLocks.held = append(run.siblingLocks.held, l)
	}
	if isExclusive && !wasExclusive {
		l.exclusiveCount++
	}
	l.holders[run] = isExclusive || wasExclusive
}

// findDeadlockVictim returns the run to stop if waiting for q would close a cycle, or nil.
func (q *lockRequest) findDeadlockVictim() *Run {
	visited := map[*lockRequest]bool{}
	var leadsToStart func(request *lockRequest, holder *Run) bool
	leadsToStart = func(request *lockRequest, holder *Run) bool {
		for next := range holder.findOutermostWithout(request.run).siblingLocks.blockedRequests {
			if next == q {
				return true
			}
			if visited[next] {
				continue
			}
			visited[next] = true
			// Two runs that both upgrade a shared lock are the usual cycle, which this finds without a search.
			if _, isHolder := next.lock.holders[q.run]; isHolder && next.isExclusive && !next.run.isNestedIn(q.run) {
				return true
			}
			for nextHolder := range next.listBlockers() {
				if leadsToStart(next, nextHolder) {
					return true
				}
			}
		}
		return false
	}
	for holder := range q.listBlockers() {
		if leadsToStart(q, holder) {
			return q.run.findOutermostWithout(holder)
		}
	}
	return nil
}

// acquireSiblingLock waits for lock. On a deadlock it stops the concurrent call that r is part of, which runOperation may restart.
func (r *Run) acquireSiblingLock(lock *siblingLock, isExclusive bool) error {
	request := &lockRequest{lock: lock, run: r, isExclusive: isExclusive}
	if request.tryGrant() {
		return nil
	}
	for run := r; run != nil; run = run.parent {
		if run.siblingLocks.blockedRequests == nil {
			run.siblingLocks.blockedRequests = map[*lockRequest]struct{}{}
		}
		run.siblingLocks.blockedRequests[request] = struct{}{}
	}
	defer request.withdraw()
	if victim := request.findDeadlockVictim(); victim != nil {
		if victim.operation != nil {
			victim.Stop(errSiblingDeadlock)
		}
		return errSiblingDeadlock
	}
	request.granted = make(chan struct{})
	lock.waiters = append(lock.waiters, request)
	return r.waitForSibling(func(done <-chan struct{}) bool {
		select {
		case <-request.granted:
			return true
		case <-done:
			return false
		}
	})
}

// withdraw removes the request from everything that lists it as waiting.
func (q *lockRequest) withdraw() {
	q.lock.waiters = slices.DeleteFunc(q.lock.waiters, func(waiter *lockRequest) bool { return waiter == q })
	for run := q.run; run != nil; run = run.parent {
		delete(run.siblingLocks.blockedRequests, q)
	}
}

// waitForSibling calls wait, without a slot, until it succeeds or the run is interrupted. wait returns false once done is closed.
func (r *Run) waitForSibling(wait func(done <-chan struct{}) bool) (err error) {
	hasSucceeded := false
	if err := r.blockWithoutSlot(func() { hasSucceeded = wait(r.Context().Done()) }); err != nil || hasSucceeded {
		return err
	}
	return errCallerDeadline
}

// passSiblingLocks passes the run's locks to newHolder, or releases them if that is nil.
func (r *Run) passSiblingLocks(newHolder *Run) {
	for _, lock := range r.siblingLocks.held {
		isExclusive := lock.holders[r]
		delete(lock.holders, r)
		if isExclusive {
			lock.exclusiveCount--
		}
		lock.addHolder(newHolder, isExclusive)
		lock.waiters = slices.DeleteFunc(lock.waiters, func(waiter *lockRequest) bool {
			isGranted := waiter.tryGrant()
			if isGranted {
				close(waiter.granted)
			}
			return isGranted
		})
	}
	r.siblingLocks.held = nil
}

func (s *sharedState) getSiblingLock(record string) *siblingLock {
	lock := s.siblingLocks[record]
	if lock == nil {
		if s.siblingLocks == nil {
			s.siblingLocks = map[string]*siblingLock{}
		}
		lock = &siblingLock{holders: map[*Run]bool{}}
		s.siblingLocks[record] = lock
	}
	return lock
}
