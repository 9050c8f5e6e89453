//go:build linux

package faults

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
	"github.com/sluice/sluice/tests/faults/checker"
	"github.com/sluice/sluice/tests/faults/plan"
	"github.com/sluice/sluice/tests/harness"
)

const (
	// outcomesPerOrder counts the order, its emit and its routed copy.
	outcomesPerOrder = 3
	// maxOrdersInFlight is how far orders may be sent ahead of their outcomes. It keeps
	// the collectors well inside what a success log holds.
	maxOrdersInFlight = 800
	// initialAttemptTimeout is short, so that a retry overlaps an attempt that a stalled node still holds.
	initialAttemptTimeout = 500 * time.Millisecond
)

// loadGenerator holds the clients of one trial, and their history.
type loadGenerator struct {
	clients []*client.Client
	modules [2][]byte
	seed    uint64
	// ordersPerFault is the number of orders between two faults.
	ordersPerFault int
	// ctx ends at the first response that no injected fault explains.
	ctx  context.Context
	fail context.CancelCauseFunc

	senders, collectors sync.WaitGroup
	// Orders are sent until ordered reaches allowed, or isStopping is set.
	ordered, allowed, retryCount atomic.Int64
	isStopping                   atomic.Bool
	// drained is closed once every message has ended.
	drained chan struct{}

	mu        sync.Mutex
	history   checker.History
	collected map[string]int
	// timedOutWaits are the waits that timed out.
	timedOutWaits []clientWait
}

func (l *loadGenerator) start() {
	l.collected, l.drained = map[string]int{}, make(chan struct{})
	for producer := range producers {
		l.senders.Go(func() { l.sendOrders(producer) })
	}
	l.startCollectors()
}

func (l *loadGenerator) record(change func(*checker.History)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.history)
}

// countFinishedOrders estimates the number of orders whose outcomes have all been collected.
func (l *loadGenerator) countFinishedOrders() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.collected[plan.Order], l.collected[plan.Routed], l.collected[plan.Effect])
}

// retryOnAnyNode calls attempt on random nodes until it succeeds, and returns false if the trial has failed.
func (l *loadGenerator) retryOnAnyNode(description string, attempt func(context.Context, *client.Client) error) bool {
	for timeout := initialAttemptTimeout; l.ctx.Err() == nil; l.retryCount.Add(1) {
		ctx, cancel := context.WithTimeout(l.ctx, timeout)
		err := attempt(ctx, l.clients[rand.IntN(len(l.clients))])
		cancel()
		problem, isProblem := errors.AsType[*api.Problem](err)
		switch {
		case err == nil:
			return true
		case isProblem && problem.Status != http.StatusServiceUnavailable && problem.Status != http.StatusTooManyRequests:
			l.fail(fmt.Errorf("%s: %d %s: %w", description, problem.Status, string(problem.Code), err))
		case errors.Is(err, context.DeadlineExceeded):
			timeout *= 2
		default:
			time.Sleep(30 * time.Millisecond) // Back-off between attempts.
		}
	}
	return false
}

// waitFor waits until condition is true. It fails the test if the load has failed, or after harness.Timeout.
func (l *loadGenerator) waitFor(t *testing.T, description string, condition func() bool) {
	t.Helper()
	if !waitUntil(harness.Timeout, func() bool { return l.ctx.Err() != nil || condition() }) {
		t.Fatalf("timed out waiting for %s after %s; the channels: %+v", description, harness.Timeout, l.getChannelStats())
	}
	harness.RequireNoError(t, context.Cause(l.ctx))
}

// waitForGroup is waitFor for a sync.WaitGroup.
func (l *loadGenerator) waitForGroup(t *testing.T, description string, group *sync.WaitGroup) {
	t.Helper()
	var done atomic.Bool
	go func() { group.Wait(); done.Store(true) }()
	l.waitFor(t, description, done.Load)
}
