package executor

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/storage"
)

const (
	// warmInstanceTimeout frees the instance of a message that waits for long, or that ended on another node.
	warmInstanceTimeout = 5 * time.Minute
	maxWarmInstances    = 1024
	// Past replaceWarmFraction of the memory budget, a new instance replaces the oldest. Past a half, none is kept.
	replaceWarmFraction = 0.25
)

// warmInstances holds the suspended instances of one tenant, by message. Whoever removes one must continue or discard it.
type warmInstances struct {
	mu        sync.Mutex
	instances map[storage.ID]*warmInstance
}

// take returns nil if there is no instance for id.
func (c *warmInstances) take(id storage.ID) *warmInstance {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.removeLocked(id)
}

func (c *warmInstances) removeLocked(id storage.ID) *warmInstance {
	w := c.instances[id]
	if w != nil {
		delete(c.instances, id)
		w.stopWatching()
	}
	return w
}

// keep holds w until its message resumes, its timeout passes, memory comes under pressure, or ctx ends.
func (c *warmInstances) keep(ctx context.Context, id storage.ID, w *warmInstance, memory *budget.Budget) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(id).discard()
	if len(c.instances) >= maxWarmInstances || memory.GetUsedFraction() > replaceWarmFraction {
		c.discardOldestLocked()
	}
	if memory.GetUsedFraction() > 0.5 {
		w.discard()
		return
	}
	evict := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.instances[id] == w {
			c.removeLocked(id).discard()
		}
	}
	timer, stopWatchingContext, stopWatchingMemory := time.AfterFunc(warmInstanceTimeout, evict), context.AfterFunc(ctx, evict), memory.AfterPressure(evict)
	w.suspendedAt, w.stopWatching = time.Now(), func() {
		timer.Stop()
		stopWatchingContext()
		stopWatchingMemory()
	}
	if c.instances == nil {
		c.instances = map[storage.ID]*warmInstance{}
	}
	c.instances[id] = w
}

func (c *warmInstances) discardOldestLocked() {
	if len(c.instances) > 0 {
		c.removeLocked(slices.MinFunc(slices.Collect(maps.Keys(c.instances)), func(a, b storage.ID) int {
			return c.instances[a].suspendedAt.Compare(c.instances[b].suspendedAt)
		})).discard()
	}
}
