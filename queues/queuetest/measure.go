package queuetest

import (
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
)

var measureCases = testCases{
	"counts and bytes": func(f *fixture) {
		items := append(newKeyedItems(workQueue, "k", "k", "", "", ""), newItem(listQueue))
		items[2].NotBefore, items[3].AttachedBytes, items[4].Metadata = f.now().Add(longDuration), 500, []byte("not counted")
		f.commit(queues.Commit{Puts: items, Sets: []queues.Record{{Key: "key", Value: generateBytes(1, 5000)}}})
		f.claim(2, longDuration)
		usage := f.measureTenant(listQueue, otherWorkQueue, workQueue)
		f.requireEqual("bytes", usage.Bytes, 6*bodySize+5000)
		for i, expected := range []queues.QueueUsage{
			{Queue: listQueue, Entries: 1, Bytes: bodySize},
			{Queue: otherWorkQueue},
			{Queue: workQueue, Entries: 5, Leased: 2, Delayed: 1, Bytes: 5*bodySize + 500},
		} {
			got := usage.Queues[i]
			f.require(got.Oldest.IsZero() == (expected.Entries == 0), "Oldest is %v with %d entries", got.Oldest, expected.Entries)
			got.Oldest = time.Time{}
			f.requireEqual("usage", got, expected)
		}
		f.commit(queues.Commit{Removes: collectIDs(items), Sets: []queues.Record{{Key: "key", Value: []byte("v")}}})
		f.requireEqual("bytes", f.measureTenant().Bytes, 1)
	},
	"every queue that holds an entry": func(f *fixture) {
		f.requireEmptyTenant()
		items := f.put(newItem(workQueue), newItem(listQueue), newItem(otherWorkQueue), newItem(otherListQueue))
		f.remove(items[2])
		got := f.measureTenant().Queues
		f.requireEqual("queues", len(got), 3)
		for _, queue := range []queues.Queue{workQueue, listQueue, otherListQueue} {
			listed := func(q queues.QueueUsage) bool { return q.Queue == queue && q.Entries == 1 }
			f.require(slices.ContainsFunc(got, listed), "%v is not in %+v", queue, got)
		}
	},
	"an entry that is due is not delayed": func(f *fixture) {
		items, now := newItems(workQueue, 2), f.now()
		items[0].NotBefore, items[1].NotBefore = now.Add(shortDuration), now.Add(longDuration)
		f.put(items...)
		put := f.now()
		f.sleep(shortDuration)
		got := f.measureQueue(workQueue)
		f.requireEqual("Delayed", got.Delayed, 1)
		f.requireTimeBetween("Oldest", got.Oldest, items[0].NotBefore, put.Add(shortDuration))
		f.requireClaim(items[0])
		got = f.measureQueue(workQueue)
		f.require(got.Delayed == 1 && got.Oldest.IsZero(), "with nothing ready: %+v", got)
	},
	"Oldest": func(f *fixture) {
		for _, queue := range []queues.Queue{listQueue, workQueue} {
			items := newItems(queue, 3)
			items[1].Priority, items[2].Priority = 5, 2
			for _, item := range items {
				f.put(item)
				f.sleep(time.Millisecond)
			}
			requireOldest := func(item queues.Item) {
				f.Helper()
				added := f.find(item).Added
				f.requireTimeBetween("Oldest", f.measureQueue(queue).Oldest, added, added)
			}
			requireOldest(items[0])
			f.remove(items[0])
			requireOldest(items[1])
			if queue == workQueue {
				f.claim(1, longDuration)
				requireOldest(items[2])
			}
		}
	},
}
