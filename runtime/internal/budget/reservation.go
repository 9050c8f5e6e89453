package budget

import (
	"context"
	"errors"
	"io"
	"math"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// MaxWait is how long one request waits for buffer memory before it is refused.
	MaxWait = 10 * time.Second
	// UnchargedBytes is the size up to which a request's buffers are not counted. Its connection costs more.
	UnchargedBytes = 16 << 10
)

var errBufferQuota = shareError("the tenant's requests hold all the memory that is available for bodies: retry later, or send fewer large requests concurrently")

// bufferUsage is the memory that reservations hold, in one share or in all.
//
// A request holds its body while it waits for an instance, so bodies must not fill the budget. Regular reservations
// are limited to a quarter of a tenant's limit and half of the node's. Beyond that, one reservation for each tenant
// is oversize: it waits for no other reservation, so requests that each hold part of a body cannot deadlock.
type bufferUsage struct{ regular, oversize int64 }

// Reservation is the buffer memory of one request. It is also that request's context,
// through which the code that loads a document finds it. It is for one goroutine.
// A nil Reservation counts nothing.
type Reservation struct {
	context.Context
	share *Budget
	// size is the total requested, of which charged is acquired from share.
	size, charged int64
	isOversize    bool
}

type reservationKey struct{}

// NewReservation returns an empty reservation in the share b. The caller must release it.
func (b *Budget) NewReservation(ctx context.Context) *Reservation {
	return &Reservation{Context: ctx, share: b}
}

// GetReservation returns the reservation that ctx derives from, or nil.
func GetReservation(ctx context.Context) *Reservation {
	reservation, _ := ctx.Value(reservationKey{}).(*Reservation)
	return reservation
}

// Value implements context.Context.
func (r *Reservation) Value(key any) any {
	if key == (reservationKey{}) {
		return r
	}
	return r.Context.Value(key)
}

// Size is the number of bytes reserved.
func (r *Reservation) Size() int64 {
	if r == nil {
		return 0
	}
	return r.size
}

// Grow reserves bytes that are about to be allocated. It waits for them
// for up to MaxWait, or until the context ends, and then returns model.ErrBusy.
func (r *Reservation) Grow(bytes int64) error {
	if r == nil {
		return nil
	}
	// A new reservation may not become oversize ahead of those in bufferQueue, or it could starve them.
	err := r.tryGrow(bytes, len(r.share.bufferQueue) == 0)
	if err != nil {
		err = r.waitToGrow(bytes, err)
	}
	if err != nil {
		return model.ErrBusy.Errorf("%w", err)
	}
	return nil
}

// GrowWithinLimit is Grow for a request's own data, which is refused with
// model.ErrTooLarge if it could never fit in the tenant's memory.
func (r *Reservation) GrowWithinLimit(bytes int64) error {
	if r != nil && r.size+bytes > r.share.Limit() {
		return model.ErrTooLarge.Errorf("the request needs more than the %s of memory that the tenant may use on this node: "+
			"send less, or raise the tenant's memory cap or the node's memory", model.Size(r.share.Limit()))
	}
	return r.Grow(bytes)
}

func (r *Reservation) waitToGrow(bytes int64, err error) error {
	ctx, cancel := context.WithTimeout(r.Context, MaxWait)
	defer cancel()
	// A reservation that holds memory skips bufferQueue, whose head may be waiting for that memory.
	if r.charged == 0 {
		select {
		case r.share.bufferQueue <- struct{}{}:
			defer func() { <-r.share.bufferQueue }()
		case <-ctx.Done():
			return err
		}
	}
	for {
		err = r.tryGrow(bytes, true)
		if err == nil {
			return nil
		}
		if errors.Is(err, errBufferQuota) {
			// Contention would close idle instances, which frees none of the buffer quota.
			backoff.Sleep(ctx, reclaimInterval)
		} else {
			r.share.sleepContended(ctx, err)
		}
		if ctx.Err() != nil {
			return err
		}
	}
}

// tryGrow grows the reservation by bytes without waiting. It charges at most the share's limit,
// so that a stored document can be read after its tenant's cap was lowered.
func (r *Reservation) tryGrow(bytes int64, allowOversize bool) error {
	size := r.size + bytes
	charge := min(size, r.share.Limit()) - r.charged
	if size <= UnchargedBytes || charge <= 0 {
		r.size = size
		return nil
	}
	wasOversize := r.isOversize
	if !r.tryAcquireQuota(charge, allowOversize) {
		return errBufferQuota
	}
	if err := r.share.TryAcquire(charge); err != nil {
		r.setUsage(r.charged-charge, wasOversize)
		return err
	}
	r.size = size
	return nil
}

// tryAcquireQuota counts bytes against the buffer quotas, and returns false if they do not allow that.
func (r *Reservation) tryAcquireQuota(bytes int64, allowOversize bool) bool {
	share, node := r.share, r.share.parent
	node.mu.Lock()
	defer node.mu.Unlock()
	// A tenant acquires no more of the node's quota than it leaves free.
	quota := min(share.Limit()/4, node.Limit()/2-node.buffers.regular-bytes)
	isOversize := r.isOversize || share.buffers.regular+bytes > quota
	if isOversize && !r.isOversize {
		fitsNode := node.buffers.oversize == 0 || node.buffers.oversize+r.charged+bytes <= node.Limit()/4
		if !allowOversize || share.buffers.oversize > 0 || !fitsNode {
			return false
		}
	}
	r.setUsageLocked(r.charged+bytes, isOversize)
	return true
}

func (r *Reservation) setUsage(charged int64, isOversize bool) {
	r.share.parent.mu.Lock()
	defer r.share.parent.mu.Unlock()
	r.setUsageLocked(charged, isOversize)
}

// setUsageLocked requires the mu of the node's budget.
func (r *Reservation) setUsageLocked(charged int64, isOversize bool) {
	for _, usage := range [...]*bufferUsage{&r.share.buffers, &r.share.parent.buffers} {
		usage.add(-r.charged, r.isOversize)
		usage.add(charged, isOversize)
	}
	r.charged, r.isOversize = charged, isOversize
}

func (u *bufferUsage) add(bytes int64, isOversize bool) {
	if isOversize {
		u.oversize += bytes
	} else {
		u.regular += bytes
	}
}

// Resize sets the reservation to bytes that are allocated already, even past the limits.
// The tenant's later requests and runs then wait until the excess is released.
func (r *Reservation) Resize(bytes int64) {
	if r == nil {
		return
	}
	r.size = bytes
	if bytes <= UnchargedBytes {
		bytes = 0
	}
	if change := bytes - r.charged; change != 0 {
		r.setUsage(bytes, r.isOversize && bytes > 0)
		r.share.Charge(change)
	}
}

// Release frees all that is reserved. The reservation may grow again.
func (r *Reservation) Release() { r.Resize(0) }

const initialBufferBytes = 4 << 10

// ReadAll reads source until it ends or has yielded maxBytes, and reserves each buffer before it allocates it.
// expectedBytes is the length of source, or -1 if that is unknown. Data that could never
// fit in the tenant's memory is refused with model.ErrTooLarge.
func (r *Reservation) ReadAll(source io.Reader, expectedBytes, maxBytes int64) ([]byte, error) {
	available := int64(math.MaxInt64)
	if r != nil {
		available = r.share.Limit() - r.size
	}
	capacity := min(initialBufferBytes, maxBytes)
	if expectedBytes >= 0 {
		// One more byte lets the read that finds the end use the same buffer.
		capacity = min(expectedBytes+1, maxBytes)
	}
	var data []byte
	for {
		if err := r.GrowWithinLimit(capacity - int64(cap(data))); err != nil {
			return nil, err
		}
		data = append(make([]byte, 0, capacity), data...)
		for len(data) < cap(data) {
			count, err := source.Read(data[len(data):cap(data)])
			data = data[:len(data)+count]
			if errors.Is(err, io.EOF) {
				return data, nil
			}
			if err != nil {
				return nil, err
			}
		}
		if capacity == maxBytes {
			return data, nil
		}
		capacity = getNextCapacity(capacity, min(maxBytes, available))
	}
}

// getNextCapacity doubles capacity, but goes straight to ceiling from within a factor of three,
// since a maxBytes is typically a power of two plus one. It exceeds ceiling only from ceiling itself.
func getNextCapacity(capacity, ceiling int64) int64 {
	if capacity < ceiling && capacity > ceiling/3 {
		return ceiling
	}
	return 2 * capacity
}
