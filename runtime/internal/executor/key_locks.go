package executor

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
)

// hotKeyDuration is how long a key is locked on reads after its last read-modify-write.
const hotKeyDuration = 10 * time.Second

var keyHashSeed = maphash.MakeSeed()

// keyLocks serializes one tenant's runs on this node that read and then write the same state key. It only avoids
// restarts: the commit's guards prevent lost updates. The zero value is ready to use.
type keyLocks struct {
	// lastUpdates holds the Unix time of each key's last read-modify-write, indexed by the key's hash.
	lastUpdates [256]atomic.Int64

	mu    sync.Mutex
	locks map[string]*keyLock
}

type keyLock struct {
	semaphore chan struct{}
	// holder is the message that holds the lock. refCount counts it and the waiters.
	holder   storage.ID
	refCount int
}

func (k *keyLocks) getLastUpdate(key string) *atomic.Int64 {
	return &k.lastUpdates[maphash.String(keyHashSeed, key)%uint64(len(k.lastUpdates))]
}

// markUpdated records that a run has written key after reading it.
func (k *keyLocks) markUpdated(key string) { k.getLastUpdate(key).Store(time.Now().Unix()) }

// isHot reports whether a run has recently written key, or a key with the same hash, after reading it.
func (k *keyLocks) isHot(key string) bool {
	return time.Since(time.Unix(k.getLastUpdate(key).Load(), 0)) <= hotKeyDuration
}

// acquire locks key for the message id, and returns the function that unlocks it. It returns nil if key is not hot,
// if id already holds the lock, or if timeout or ctx expires. Any blocking happens inside runBlocking.
func (k *keyLocks) acquire(ctx context.Context, key string, id storage.ID, timeout time.Duration, runBlocking func(wait func())) (unlock func()) {
	if !k.isHot(key) {
		return nil
	}
	lock := k.addReference(key, id)
	if lock == nil {
		return nil
	}
	isAcquired := true
	select {
	case lock.semaphore <- struct{}{}:
	default:
		runBlocking(func() {
			select {
			case lock.semaphore <- struct{}{}:
				return
			case <-ctx.Done():
			case <-time.After(timeout):
			}
			isAcquired = false
		})
	}
	if !isAcquired {
		k.removeReference(key, lock, false)
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	lock.holder = id
	return func() { k.removeReference(key, lock, true) }
}

// addReference returns the lock for key, which it creates if necessary, or nil if id already holds it.
func (k *keyLocks) addReference(key string, id storage.ID) *keyLock {
	k.mu.Lock()
	defer k.mu.Unlock()
	lock := k.locks[key]
	switch {
	case lock == nil:
		lock = &keyLock{semaphore: make(chan struct{}, 1)}
		if k.locks == nil {
			k.locks = map[string]*keyLock{}
		}
		k.locks[key] = lock
	case lock.holder == id:
		return nil
	}
	lock.refCount++
	return lock
}

func (k *keyLocks) removeReference(key string, lock *keyLock, isHolder bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	lock.refCount--
	if lock.refCount == 0 {
		delete(k.locks, key)
	}
	if isHolder {
		lock.holder = storage.ID{}
		<-lock.semaphore
	}
}
