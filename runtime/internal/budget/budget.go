// Package budget limits a node's memory and divides it among tenants. Instances, compiled code,
// compilations, request and response buffers, prefetched messages and uncommitted effects are charged to it.
package budget

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/backoff"
)

const exhaustedText = "the node's memory budget is exhausted: retry later, or give the node more memory"

// ErrExhausted means that the requested memory is not available now. The caller may retry.
var ErrExhausted = errors.New(exhaustedText)

const (
	errNodeExhausted      = shareError(exhaustedText)
	errCapExhausted       = shareError("the tenant's memory cap is exhausted: retry later, or ask the operator to raise it")
	errFairShareExhausted = shareError("the tenant's share of the node's memory is exhausted: retry later, or give the node more memory")
)

// shareError is an ErrExhausted that reclaiming idle memory would not prevent.
type shareError string

func (shareError) Unwrap() error   { return ErrExhausted }
func (e shareError) Error() string { return string(e) }

// fairShareRatio applies on a node with several tenants: each may hold at most this multiple of the memory
// that remains free. One busy tenant therefore leaves 1/4 of the budget, two leave 1/7, and n leave 1/(3n+1).
// A running guest's memory cannot be revoked, so the remainder must be kept free in advance.
const fairShareRatio = 3

// minShareBytes is how much of the free memory a tenant may acquire regardless of fairShareRatio,
// up to half the budget. It is enough to run one typical Go guest beside a busy tenant on a small node.
const minShareBytes = 48 << 20

// reclaimInterval is how often a waiter checks for memory that has become idle
// without being released, such as an instance back in its pool.
const reclaimInterval = 5 * time.Millisecond

// Budget counts bytes against a limit, for a node or for one tenant's share of it. It is safe for concurrent use.
type Budget struct {
	// parent is the node's budget if this is a share, and otherwise nil.
	parent *Budget
	limit  atomic.Int64
	used   atomic.Int64
	// waiterCount is the number of goroutines in sleepContended.
	waiterCount atomic.Int64
	// shareCount and sharesUsed are the number of shares and the sum of their used bytes.
	// The rest of used is idle memory, which reclaim can free.
	shareCount, sharesUsed atomic.Int64

	pressure pressureSignal
	// bufferQueue, in a share, is a semaphore of capacity 1 that orders the waiting reservations.
	bufferQueue chan struct{}

	mu      sync.Mutex
	reclaim func(bytes int64)
	// buffers is guarded by the mu of the node's budget, in a share too.
	buffers bufferUsage
}

// New returns a budget of limit bytes.
func New(limit int64) *Budget {
	b := new(Budget)
	b.SetLimit(limit)
	return b
}

// NewShare returns a tenant's share of b, whose own limit starts as Unlimited. Bytes acquired from it count against b too.
func (b *Budget) NewShare() *Budget {
	share := New(Unlimited)
	share.parent, share.bufferQueue = b, make(chan struct{}, 1)
	b.shareCount.Add(1)
	return share
}

// CloseShare stops counting the share b when the parent divides its memory. Bytes acquired from b must still be released.
func (b *Budget) CloseShare() { b.parent.shareCount.Add(-1) }

// Unlimited is a limit that is never reached.
const Unlimited = 1 << 62

// SetLimit changes the limit. It does not revoke bytes that have been acquired.
func (b *Budget) SetLimit(limit int64) { b.limit.Store(limit) }

// Limit is the most that can be acquired while the budget is otherwise unused.
func (b *Budget) Limit() int64 {
	if b.parent == nil {
		return b.limit.Load()
	}
	available := b.parent.Limit()
	if b.parent.shareCount.Load() > 1 {
		available -= available / (fairShareRatio + 1)
	}
	return min(b.limit.Load(), available)
}

// TryAcquireShare counts bytes against the share b only. The node's budget has counted them already, for a running instance or its module.
func (b *Budget) TryAcquireShare(bytes int64) error {
	if bytes == 0 {
		return nil
	}
	b.signalPressure(bytes)
	if !b.tryAdd(bytes) {
		return errCapExhausted
	}
	nodeLimit, used := b.parent.Limit(), b.used.Load()
	free := nodeLimit - b.parent.sharesUsed.Add(bytes)
	switch isShared := b.parent.shareCount.Load() > 1; {
	case isShared && used/fairShareRatio > free && used > min(minShareBytes, nodeLimit/2):
		b.ReleaseShare(bytes)
		return errFairShareExhausted
	case free < 0:
		b.ReleaseShare(bytes)
		return errNodeExhausted
	}
	return nil
}

// WaitToRetry waits, after this share or the node's budget has refused bytes with cause, until they are free. It
// acquires nothing. It returns false if ctx ends first, or immediately if bytes exceed the limit of the budget that refused.
func (b *Budget) WaitToRetry(ctx context.Context, bytes int64, cause error) bool {
	if _, isShareError := errors.AsType[shareError](cause); !isShareError {
		if b.parent.Acquire(ctx, bytes) != nil {
			return false
		}
		b.parent.Release(bytes)
		return true
	}
	// TryAcquire would evict idle instances and code that the retry can use.
	for bytes <= b.Limit() && b.sleepContended(ctx, cause) {
		if b.TryAcquireShare(bytes) == nil {
			b.ReleaseShare(bytes)
			return true
		}
	}
	return false
}

// ReleaseShare undoes TryAcquireShare.
func (b *Budget) ReleaseShare(bytes int64) {
	b.used.Add(-bytes)
	b.parent.sharesUsed.Add(-bytes)
}

// Used is the number of bytes acquired or charged.
func (b *Budget) Used() int64 { return b.used.Load() }

// SetReclaimFunc sets the function that must Release about bytes of idle memory when
// the budget is exhausted. TryAcquire and Acquire call it with no lock of the budget held.
func (b *Budget) SetReclaimFunc(reclaim func(bytes int64)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.reclaim = reclaim
}

// TryAcquire acquires bytes without waiting, or returns ErrExhausted.
func (b *Budget) TryAcquire(bytes int64) error {
	if b.parent != nil {
		if err := b.TryAcquireShare(bytes); err != nil {
			return err
		}
		err := b.parent.TryAcquire(bytes)
		if err != nil {
			b.ReleaseShare(bytes)
		}
		return err
	}
	if b.tryAdd(bytes) {
		return nil
	}
	b.mu.Lock()
	reclaim := b.reclaim
	b.mu.Unlock()
	if reclaim != nil && bytes <= b.Limit() {
		reclaim(b.used.Load() + bytes - b.Limit())
		if b.tryAdd(bytes) {
			return nil
		}
	}
	return ErrExhausted
}

func (b *Budget) tryAdd(bytes int64) bool {
	for {
		used := b.used.Load()
		if used+bytes > b.limit.Load() {
			return false
		}
		if b.used.CompareAndSwap(used, used+bytes) {
			return true
		}
	}
}

// Acquire waits until bytes are free, and acquires them. It returns ErrExhausted if ctx
// ends first, or immediately if bytes exceeds Limit.
func (b *Budget) Acquire(ctx context.Context, bytes int64) error {
	err := b.TryAcquire(bytes)
	if err == nil || bytes > b.Limit() {
		return err
	}
	for err != nil && b.sleepContended(ctx, err) {
		err = b.TryAcquire(bytes)
	}
	return err
}

// sleepContended marks the budget that returned cause as contended for one reclaimInterval. It returns false if ctx ends first.
func (b *Budget) sleepContended(ctx context.Context, cause error) bool {
	if _, isShareError := errors.AsType[shareError](cause); b.parent != nil && !isShareError {
		b = b.parent
	}
	b.waiterCount.Add(1)
	defer b.waiterCount.Add(-1)
	return backoff.Sleep(ctx, reclaimInterval)
}

// IsContended reports whether any goroutine is waiting for memory from b or its parent.
func (b *Budget) IsContended() bool {
	return b.waiterCount.Load() > 0 || b.parent != nil && b.parent.IsContended()
}

// Charge counts bytes that are in use already, even past the limit.
func (b *Budget) Charge(bytes int64) {
	if b == nil || bytes == 0 {
		return
	}
	b.used.Add(bytes)
	if b.parent != nil {
		b.parent.sharesUsed.Add(bytes)
		b.parent.used.Add(bytes)
	}
}

// Release frees bytes that were acquired or charged.
func (b *Budget) Release(bytes int64) { b.Charge(-bytes) }
