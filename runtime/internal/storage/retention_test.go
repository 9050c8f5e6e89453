package storage

import (
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/queues/redisqueue"
)

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// addEntries commits count entries to queue.
func addEntries(t *testing.T, store *TenantStore, queue QueueRef, count int) {
	t.Helper()
	const entriesPerCommit = 5_005
	for ; count > 0; count -= entriesPerCommit {
		var batch Batch
		for range min(count, entriesPerCommit) {
			batch.putEntry(&Entry{ID: NewID(), QueueRef: queue, Created: store.Now(), Outcome: Outcome{Edges: abi.Edges{abi.EdgeFail}}})
		}
		requireNoError(t, store.Commit(t.Context(), &batch))
	}
}

func TestApplyRetentionTrimsByCountAndAge(t *testing.T) {
	for name, openDriver := range map[string]func(*testing.T) (queues.Store, error){
		"disk": func(t *testing.T) (queues.Store, error) { return diskqueue.Open(t.TempDir()) },
		"redis": func(t *testing.T) (queues.Store, error) {
			return redisqueue.Open(t.Context(), redistest.Start(t).URL())
		},
	} {
		t.Run(name, func(t *testing.T) {
			driver, err := openDriver(t)
			requireNoError(t, err)
			client, err := Open(t.Context(), driver)
			requireNoError(t, err)
			defer client.Close()
			store := client.NewTenantStore("t")
			kinds := []QueueKind{QueueSuccess, QueueFailure, QueueFallout, QueueUnread}
			for i, count := range []int{100_010, 10, 10_010, 10_010} {
				addEntries(t, store, kinds[i].Of("c"), count)
			}
			for _, step := range []struct {
				elapsed        time.Duration
				expectedCounts [4]int64
			}{
				{0, [4]int64{100_000, 10, 10_000, 10_010}},
				{25 * time.Hour, [4]int64{0, 10, 10_000, 10_010}},
				{8 * 24 * time.Hour, [4]int64{0, 10, 0, 0}},
			} {
				client.clockSkew.Store(int64(step.elapsed))
				usage, err := store.MeasureUsage(t.Context())
				requireNoError(t, err)
				requireNoError(t, store.ApplyRetention(t.Context(), usage))
				counts, err := store.CountEntries(t.Context())
				requireNoError(t, err)
				for i, kind := range kinds {
					if actual := counts[kind.Of("c")]; actual != step.expectedCounts[i] {
						t.Errorf("after %s, %s has %d entries, expected %d", step.elapsed, kind, actual, step.expectedCounts[i])
					}
				}
			}
		})
	}
}
