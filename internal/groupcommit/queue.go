// Package groupcommit batches writes: the items that arrive during one flush share the next.
// One flush runs at a time, in order of arrival, and no item waits for a timer.
package groupcommit

import (
	"slices"
	"sync"
)

// Limits bounds one batch, which always has at least one item. Zero means no limit.
type Limits struct {
	Count int
	// Size bounds the sum of the sizes of the items.
	Size int
}

// Queue batches items whose producers do not wait for a result. It starts no
// goroutine: the producer that finds it idle becomes the flusher. The zero value has no limits.
type Queue[T any] struct {
	Limits Limits

	mu         sync.Mutex
	pending    []sizedItem[T]
	hasFlusher bool

	// batch is a buffer that only the flusher uses.
	batch []T
}

type sizedItem[T any] struct {
	item T
	size int
}

// Add appends item. If mustFlush is true, the caller has become the flusher and must call Flush.
func (q *Queue[T]) Add(item T, size int) (mustFlush bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.addLocked(item, size)
}

func (q *Queue[T]) addLocked(item T, size int) (mustFlush bool) {
	q.pending = append(q.pending, sizedItem[T]{item, size})
	mustFlush = !q.hasFlusher
	q.hasFlusher = true
	return mustFlush
}

// Flush passes batches to flush until the queue is empty. flush must not retain the slice.
func (q *Queue[T]) Flush(flush func(batch []T)) {
	for hasMore := true; hasMore; {
		hasMore = q.flushBatch(flush)
	}
}

// flushBatch flushes one batch. If hasMore is false, the caller is no longer the flusher.
func (q *Queue[T]) flushBatch(flush func(batch []T)) (hasMore bool) {
	q.takeBatch()
	if len(q.batch) > 0 {
		flush(q.batch)
		clear(q.batch)
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.hasFlusher = len(q.pending) > 0
	return q.hasFlusher
}

// takeBatch moves the oldest pending items that fit in q.Limits to q.batch.
func (q *Queue[T]) takeBatch() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.batch = q.batch[:0]
	totalSize := 0
	for count, next := range q.pending {
		totalSize += next.size
		if count > 0 && (count == q.Limits.Count || (q.Limits.Size > 0 && totalSize > q.Limits.Size)) {
			break
		}
		q.batch = append(q.batch, next.item)
	}
	q.pending = slices.Delete(q.pending, 0, len(q.batch))
}

func (q *Queue[T]) countPending() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.pending)
}
