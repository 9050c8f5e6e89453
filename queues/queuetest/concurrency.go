package queuetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/queues"
)

var concurrencyCases = testCases{
	"concurrent claims return each entry once, in key order": testConcurrentClaims,
	"guards serialize concurrent commits": func(f *fixture) {
		item := f.put(newItem(workQueue))[0]
		token := f.requireClaim(item).token
		listed := f.put(newItem(otherListQueue))[0]
		for name, race := range map[string]struct {
			expectedCount int64
			commit        func() queues.Commit
		}{
			"LeaseGuards": {1, func() queues.Commit {
				return queues.Commit{LeaseGuards: newLeaseGuards(token, item), Removes: []queues.ID{item.ID}}
			}},
			"PresenceGuards": {1, func() queues.Commit {
				return queues.Commit{PresenceGuards: []queues.PresenceGuard{{ID: listed.ID, Queue: otherListQueue}}, Removes: []queues.ID{listed.ID}}
			}},
			"VersionGuards": {1, func() queues.Commit {
				return queues.Commit{VersionGuards: []queues.VersionGuard{{Key: "k"}}, Sets: newRecords("k")}
			}},
			"EmptyGuards": {1, func() queues.Commit {
				return queues.Commit{EmptyGuards: []queues.EmptyGuard{{Queue: listQueue, Key: "k"}}, Puts: newKeyedItems(listQueue, "k")}
			}},
			"DepthGuards": {10, func() queues.Commit {
				return queues.Commit{DepthGuards: []queues.DepthGuard{{Queues: []queues.Queue{otherWorkQueue}, MaxEntries: 9}}, Puts: newItems(otherWorkQueue, 1)}
			}},
		} {
			f.requireEqual("commits applied under "+name, f.countAppliedCommits(race.commit), race.expectedCount)
		}
		f.requireEqual("entries", f.measureQueue(otherWorkQueue).Entries, 10)
		limit := f.measureTenant().Bytes + 5*bodySize
		f.requireEqual("commits applied under MaxBytes", f.countAppliedCommits(func() queues.Commit { return queues.Commit{MaxBytes: limit, Puts: newItems(workQueue, 1)} }), 5)
	},
	"Get is a consistent read, and no update is lost": func(f *fixture) {
		const workers, updatesPerWorker = 4, 15
		f.runConcurrently(workers, func(ctx context.Context, _ int) error {
			for done := 0; done < updatesPerWorker; {
				got, err := f.store.Get(ctx, f.tenant, "a", "b")
				if err != nil {
					return err
				}
				if !bytes.Equal(got[0].Value, got[1].Value) {
					return fmt.Errorf("a partial commit is visible: %+v", got)
				}
				next := append(bytes.Clone(got[0].Value), '+')
				err = f.tryCommit(queues.Commit{
					VersionGuards: []queues.VersionGuard{{Key: "a", Version: got[0].Version}},
					Sets:          []queues.Record{{Key: "a", Value: next}, {Key: "b", Value: next}},
				})
				if err == nil {
					done++
				} else if queues.AsConflict(err) == nil {
					return err
				}
			}
			return nil
		})
		f.requireEqual("updates", len(f.getRecord("b").Value), workers*updatesPerWorker)
	},
}

func (f *fixture) runConcurrently(workers int, run func(ctx context.Context, worker int) error) {
	f.Helper()
	ctx, cancel := context.WithTimeout(f.t.Context(), waitTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for worker := range workers {
		group.Go(func() error { return run(ctx, worker) })
	}
	f.requireNoError(group.Wait())
}

// countAppliedCommits counts how many of 32 concurrent commits are applied.
func (f *fixture) countAppliedCommits(commit func() queues.Commit) int64 {
	f.Helper()
	var applied atomic.Int64
	f.runConcurrently(32, func(context.Context, int) error {
		err := f.tryCommit(commit())
		if err == nil {
			applied.Add(1)
		} else if queues.AsConflict(err) == nil {
			return err
		}
		return nil
	})
	return applied.Load()
}

func testConcurrentClaims(f *fixture) {
	const producers, consumers, rounds, perRound = 8, 4, 20, 4
	var finished atomic.Int64
	var seen sync.Map
	var nextRound [producers]atomic.Int64
	produce := func(ctx context.Context, producer int) error {
		for round := range rounds {
			items := newItems(workQueue, perRound)
			items[0].Key, items[0].Body = strconv.Itoa(producer), []byte{byte(producer), byte(round)}
			if err := f.store.Commit(ctx, f.tenant, &queues.Commit{Puts: items}); err != nil {
				return err
			}
		}
		return nil
	}
	consume := func(ctx context.Context, limit int) error {
		claimed, err := f.store.Claim(ctx, f.tenant, queues.Claim{Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: limit}}, LeaseDuration: longDuration})
		if err != nil || claimed.Token == "" {
			time.Sleep(time.Millisecond)
			return err
		}
		var finish queues.Commit
		for _, e := range claimed.Results[0].Entries {
			if _, isDuplicate := seen.LoadOrStore(e.ID, true); isDuplicate {
				return errors.New("claimed twice: " + formatItem(e.Item))
			}
			if e.Key != "" && nextRound[e.Body[0]].Add(1) != int64(e.Body[1])+1 {
				return errors.New("claimed out of order: " + formatItem(e.Item))
			}
			finish.LeaseGuards = append(finish.LeaseGuards, newLeaseGuards(claimed.Token, e.Item)...)
			finish.Moves = append(finish.Moves, queues.Item{ID: e.ID, Queue: listQueue})
		}
		defer finished.Add(int64(len(finish.Moves)))
		return f.store.Commit(ctx, f.tenant, &finish)
	}
	f.runConcurrently(producers+consumers, func(ctx context.Context, worker int) (err error) {
		if worker < producers {
			return produce(ctx, worker)
		}
		for err == nil && finished.Load() < producers*rounds*perRound {
			err = consume(ctx, 1+5*(worker-producers))
		}
		return err
	})
	f.requireEqual("entries left", f.measureQueue(workQueue).Entries, 0)
	f.requireEqual("entries finished", f.measureQueue(listQueue).Entries, producers*rounds*perRound)
}
