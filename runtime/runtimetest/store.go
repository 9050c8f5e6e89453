package runtimetest

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue" //nolint:depguard // This package assembles a runtime, as an embedder does.
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/internal/flow"
)

// store is a disk store whose clock runs ahead of the real one.
type store struct {
	*diskqueue.Store
	clockOffset atomic.Int64
	// pauseLock, when locked, blocks commits and claims, so that the clock never jumps under a lease.
	pauseLock sync.RWMutex
	// wake is the watcher that the runtime registers as it opens.
	wake func(queues.Wakeup)
}

func openStore(dir string) (s *store, err error) {
	s = new(store)
	s.Store, err = diskqueue.Open(dir, diskqueue.Options{Now: s.now})
	return s, err
}

func (s *store) now() time.Time { return time.Now().Add(time.Duration(s.clockOffset.Load())) }

func (s *store) Watch(notify func(queues.Wakeup)) (stop func()) {
	s.wake = notify
	return s.Store.Watch(notify)
}

func (s *store) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	s.pauseLock.RLock()
	defer s.pauseLock.RUnlock()
	return s.Store.Commit(ctx, tenant, commit)
}

func (s *store) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	s.pauseLock.RLock()
	defer s.pauseLock.RUnlock()
	return s.Store.Claim(ctx, tenant, claim)
}

// Measure hides the age of outcomes, so that the runtime sees none to expire.
func (s *store) Measure(ctx context.Context, tenant string, which ...queues.Queue) (queues.Usage, error) {
	usage, err := s.Store.Measure(ctx, tenant, which...)
	for i := range usage.Queues {
		if queue := &usage.Queues[i]; queue.Queue.Kind == queues.List && queue.Entries > 0 {
			queue.Oldest = s.now()
		}
	}
	return usage, err
}

// findNextDue returns the first due time between now and limit, or else a queue that has work now.
func (s *store) findNextDue(ctx context.Context, isServed func(queues.Queue) bool, now, limit time.Time) (next time.Time, busyQueue string, err error) {
	usage, err := s.Measure(ctx, runtime.DefaultTenant)
	next = limit
	for i := 0; i < len(usage.Queues) && err == nil; i++ {
		if queue := &usage.Queues[i]; isServed(queue.Queue) && !hasWork(queue) {
			next, err = s.findFirstDue(ctx, queue.Queue, now, next)
		}
	}
	if err != nil {
		return next, "", err
	}
	// Measure last: an entry that has become due meanwhile may no longer say when.
	usage, err = s.Measure(ctx, runtime.DefaultTenant)
	for i := 0; i < len(usage.Queues) && err == nil; i++ {
		if queue := &usage.Queues[i]; isServed(queue.Queue) && hasWork(queue) {
			var throttleEnd time.Time
			if throttleEnd, err = s.getThrottleEnd(ctx, queue.Queue); throttleEnd.IsZero() || queue.Leased > 0 {
				busyQueue = queue.Queue.Name
			} else if throttleEnd.Before(next) {
				next = throttleEnd
			}
		}
	}
	return next, busyQueue, err
}

// getThrottleEnd returns when the throttle that keeps queue from being claimed ends, or the zero time.
func (s *store) getThrottleEnd(ctx context.Context, queue queues.Queue) (time.Time, error) {
	records, err := s.Get(ctx, runtime.DefaultTenant, flow.GetThrottleKey(strings.TrimPrefix(queue.Name, string(runtime.QueueWork)+"/")))
	if err != nil {
		return time.Time{}, err
	}
	return records[0].Expires, nil
}

func hasWork(queue *queues.QueueUsage) bool { return queue.Leased > 0 || !queue.Oldest.IsZero() }

// findFirstDue is the earliest of limit and the times after now at which the queue's entries become due.
func (s *store) findFirstDue(ctx context.Context, queue queues.Queue, now, limit time.Time) (time.Time, error) {
	for browse := (queues.BrowseRequest{Queue: queue, Limit: 1000}); ; {
		page, err := s.Browse(ctx, runtime.DefaultTenant, browse)
		for i := range page.Entries {
			if due := page.Entries[i].NotBefore; due.After(now) && due.Before(limit) {
				limit = due
			}
		}
		if browse.Cursor = page.Next; page.Next == "" || err != nil {
			return limit, err
		}
	}
}
