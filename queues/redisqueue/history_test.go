package redisqueue_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues/redisqueue"
)

func openWithHistory(t *testing.T, server *redistest.Server, path string) storeFixture {
	t.Helper()
	store, err := redisqueue.OpenWith(background, server.URL(), redisqueue.Options{HistoryFile: path})
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, store.Close()) })
	return storeFixture{store, t}
}

func waitForDataLoss(store storeFixture) {
	store.t.Helper()
	waitUntil(store.t, "Health to report DataLoss", func() bool { return getHealth(store).DataLoss != "" })
}

func TestRunningStoreDetectsLostCommits(t *testing.T) {
	t.Parallel()
	testLoss := func(loseCommit func(*redistest.Server, storeFixture)) func(*testing.T) {
		return func(t *testing.T) {
			t.Helper()
			server := redistest.Start(t)
			store := openStore(t, server.URL())
			store.put(1, smallBody)
			requireNoError(t, server.AdminClient().Save(background).Err())
			store.put(1, smallBody)
			requireEqual(t, "DataLoss before the loss", getHealth(store).DataLoss, "")
			loseCommit(server, store)
			waitForDataLoss(store)
		}
	}
	runConcurrently(t, map[string]func(*testing.T){
		"restart, idle": testLoss(func(server *redistest.Server, _ storeFixture) { server.Restart() }),
		"restart, then commits": testLoss(func(server *redistest.Server, store storeFixture) {
			server.Restart()
			openStore(store.t, server.URL()).put(5, smallBody)
			store.put(5, smallBody)
		}),
		"flush": testLoss(func(server *redistest.Server, store storeFixture) {
			requireNoError(store.t, server.AdminClient().FlushAll(background).Err())
		}),
	})
}

func TestHistoryFileDetectsLossAcrossRestarts(t *testing.T) {
	t.Parallel()
	server, path := redistest.Start(t), filepath.Join(t.TempDir(), "history")
	commitAndClose := func() {
		store := openWithHistory(t, server, path)
		requireEqual(t, "DataLoss before the loss", getHealth(store).DataLoss, "")
		requireNoError(t, putOne(store, "not UTF-8 \xff"))
		requireNoError(t, store.Close())
	}
	commitAndClose()
	requireNoError(t, server.AdminClient().Save(background).Err())
	server.Restart()
	commitAndClose()
	requireEqual(t, "DataLoss on another server", getHealth(openWithHistory(t, redistest.Start(t), path)).DataLoss, "")
	server.Restart()
	for range 2 {
		store := openWithHistory(t, server, path)
		expectSubstrings(t, getHealth(store).DataLoss, "lost acknowledged commits")
		requireNoError(t, store.Close())
	}
}

func TestExpiredReceiptIsNotReportedAsLoss(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store, admin := openStore(t, server.URL()), server.AdminClient()
	store.put(1, smallBody)
	// This is what a session that registers two hours later leaves.
	field := admin.ZPopMin(background, tenantKey+":sessions").Val()[0].Member.(string)
	requireNoError(t, admin.HDel(background, tenantKey+":state", field).Err())
	requireNoError(t, admin.ZAdd(background, tenantKey+":sessions", redis.Z{Member: "rlater", Score: float64(time.Now().Add(2 * time.Hour).UnixMilli())}).Err())
	store.put(1, smallBody)
	requireEqual(t, "DataLoss", getHealth(store).DataLoss, "")
}
