package executor

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
)

func TestKeyLockIsExclusiveOnlyForAHotKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks keyLocks
		acquire := func(id storage.ID) (unlock func(), waited time.Duration) {
			start := time.Now()
			unlock = locks.acquire(t.Context(), "key", id, time.Second, func(wait func()) { wait() })
			return unlock, time.Since(start)
		}
		assertNotAcquired := func(name string, id storage.ID, expectedWait time.Duration) {
			t.Helper()
			if unlock, waited := acquire(id); unlock != nil || waited != expectedWait {
				t.Errorf("%s: got acquired = %t after %v, expected false after %v", name, unlock != nil, waited, expectedWait)
			}
		}
		first, second := storage.NewID(), storage.NewID()
		assertNotAcquired("key that was never updated", first, 0)

		locks.markUpdated("key")
		unlockFirst, _ := acquire(first)
		assertNotAcquired("holder", first, 0)
		assertNotAcquired("other message", second, time.Second)

		time.AfterFunc(time.Millisecond, unlockFirst)
		unlockSecond, waited := acquire(second)
		assertEqual(t, "wait for the holder", waited, time.Millisecond)
		unlockSecond()
		assertEqual(t, "remaining locks", len(locks.locks), 0)
	})
}
