package groupcommit

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"
)

const (
	// MinBusyCount is the size of a batch whose submitters are expected to submit again.
	MinBusyCount  = 8
	gatherTimeout = 60 * time.Microsecond
	// maxEmptyYields replaces gatherTimeout under testing/synctest, whose clock does not advance during a yield.
	maxEmptyYields = 1000
)

// Config configures a Group.
type Config struct {
	Limits Limits
	// Lock, unless nil, is held while a batch is gathered and flushed, so that the requests
	// which arrive while another goroutine holds it join that batch.
	Lock sync.Locker
	// ClosedError is what Submit returns after Close.
	ClosedError error
}

// Group is a Queue whose producers wait for their results. A flush has a high fixed cost, such as an fsync or a round trip,
// so its goroutine first yields the processor until requests stop arriving. In an idle process a yield returns immediately.
type Group[Request, Result any] struct {
	config Config
	flush  func([]Request, []Result)
	queue  Queue[*submission[Request, Result]]
	pool   sync.Pool
	// closed is guarded by queue.mu.
	closed bool

	// flushers counts the goroutines that are flushing. handoff makes the background goroutine the flusher.
	flushers   sync.WaitGroup
	handoff    chan struct{}
	background sync.WaitGroup
	closeOnce  sync.Once

	// requests and results are buffers that only the flusher uses.
	requests []Request
	results  []Result
	// expectedCount is the size of the next batch if every submitter of a busy one submits again, and otherwise 0.
	expectedCount int
}

type submission[Request, Result any] struct {
	request Request
	result  chan Result
}

// NewGroup starts a Group, which must be closed. flush sets results[i], initially zero, to the result of requests[i].
// It must retain neither slice, and must apply its own timeout, because no submitter's context can cancel it.
func NewGroup[Request, Result any](config Config, flush func(requests []Request, results []Result)) *Group[Request, Result] {
	g := &Group[Request, Result]{config: config, flush: flush, handoff: make(chan struct{}, 1)}
	g.queue.Limits = config.Limits
	g.pool.New = func() any { return &submission[Request, Result]{result: make(chan Result, 1)} }
	g.background.Go(func() {
		for range g.handoff {
			for g.flushBatch() {
				// The submitters that just got results are runnable. Yielding lets them join the next batch.
				runtime.Gosched()
			}
		}
	})
	return g
}

// Submit waits for the result of request. If ctx ends first, it returns ctx.Err() and withdraws
// request, unless a flush has taken it: that flush may still read request after Submit returns.
func (g *Group[Request, Result]) Submit(ctx context.Context, request Request, size int) (Result, error) {
	var zero Result
	if err := ctx.Err(); err != nil {
		return zero, err
	}
	s := g.pool.Get().(*submission[Request, Result])
	s.request = request

	g.queue.mu.Lock()
	if g.closed {
		g.queue.mu.Unlock()
		return zero, g.config.ClosedError
	}
	mustFlush := g.queue.addLocked(s, size)
	if mustFlush {
		g.flushers.Add(1)
	}
	g.queue.mu.Unlock()

	if mustFlush {
		g.handoff <- struct{}{}
	}
	var result Result
	if canceled := ctx.Done(); canceled == nil {
		result = <-s.result // much cheaper than a select
	} else {
		select {
		case result = <-s.result:
		case <-canceled:
			g.withdraw(s)
			return zero, ctx.Err()
		}
	}
	*s = submission[Request, Result]{result: s.result}
	g.pool.Put(s)
	return result, nil
}

// Close rejects new requests and waits until the pending ones are flushed. It may be called more than once.
func (g *Group[Request, Result]) Close() {
	g.closeOnce.Do(func() {
		g.queue.mu.Lock()
		g.closed = true
		g.queue.mu.Unlock()
		g.flushers.Wait()
		close(g.handoff)
		g.background.Wait()
	})
}

// flushBatch flushes one batch. If hasMore is false, the caller is no longer the flusher.
func (g *Group[Request, Result]) flushBatch() (hasMore bool) {
	if g.config.Lock != nil {
		g.config.Lock.Lock()
		defer g.config.Lock.Unlock()
	}
	g.yieldWhileGrowing()
	hasMore = g.queue.flushBatch(g.deliverResults)
	if !hasMore {
		g.flushers.Done()
	}
	return hasMore
}

// yieldWhileGrowing yields until a batch is full, or a yield brings no new request. While it has fewer than
// expectedCount, it continues for gatherTimeout: a submitter that misses the batch waits for a whole flush.
func (g *Group[Request, Result]) yieldWhileGrowing() {
	maxCount, lastGrowth, emptyYieldCount := g.config.Limits.Count, time.Now(), 0
	for previous := 0; ; runtime.Gosched() {
		switch count := g.queue.countPending(); {
		case maxCount > 0 && count >= maxCount:
			return
		case count > previous:
			previous, lastGrowth, emptyYieldCount = count, time.Now(), 0
		case count >= g.expectedCount || emptyYieldCount == maxEmptyYields || time.Since(lastGrowth) >= gatherTimeout:
			return
		default:
			emptyYieldCount++
		}
	}
}

// deliverResults flushes batch and sends each submitter its result.
func (g *Group[Request, Result]) deliverResults(batch []*submission[Request, Result]) {
	g.requests = g.requests[:0]
	for _, s := range batch {
		g.requests = append(g.requests, s.request)
	}
	g.results = slices.Grow(g.results[:0], len(batch))[:len(batch)]
	g.flush(g.requests, g.results)
	if g.expectedCount = 0; len(batch) >= MinBusyCount {
		g.expectedCount = len(batch) + g.queue.countPending()
	}
	for i, s := range batch {
		s.result <- g.results[i]
	}
	clear(g.requests)
	clear(g.results)
}

func (g *Group[Request, Result]) withdraw(s *submission[Request, Result]) {
	g.queue.mu.Lock()
	defer g.queue.mu.Unlock()
	g.queue.pending = slices.DeleteFunc(g.queue.pending, func(p sizedItem[*submission[Request, Result]]) bool { return p.item == s })
}
