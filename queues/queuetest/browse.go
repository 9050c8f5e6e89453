package queuetest

import (
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
)

var browseCases = testCases{
	"a list, in pages of any size": func(f *fixture) {
		f.requireListed(listQueue)
		items := append(f.put(newItems(listQueue, 140)...), f.put(newKeyedItems(listQueue, "a", "b", "a")...)...)
		for _, limit := range []int{1, 7, 142, 143, 1000} {
			browse := queues.BrowseRequest{Queue: listQueue, Limit: limit}
			f.requireEqual("entries on the first page", len(f.getPage(browse).Entries), min(limit, len(items)))
			f.requireEntries(f.getAllPages(browse), items...)
		}
	},
	"a cursor stays valid after its entry is removed": func(f *fixture) {
		for _, key := range []string{"", "k"} {
			items := f.put(newKeyedItems(listQueue, key, key, key, key, key)...)
			browse := queues.BrowseRequest{Queue: listQueue, Key: key, Limit: 2}
			browse.Cursor = f.getPage(browse).Next
			f.remove(items[:3]...)
			rest := append(items[3:], f.put(newKeyedItems(listQueue, key)...)...)
			f.requireEntries(f.getAllPages(browse), rest...)
			f.remove(rest...)
		}
	},
	"a work queue, in every state": func(f *fixture) {
		items := newKeyedItems(workQueue, "", "k", "", "k", "", "k", "")
		items[2].NotBefore, items[3].Priority, items[5].Priority = f.now().Add(longDuration), 9, 4
		f.put(items...)
		f.claim(1, longDuration)
		f.reschedule(items[1], f.now().Add(longDuration))
		f.reschedule(items[3], time.Time{})
		for _, limit := range []int{1, 3, 100} {
			got := f.getAllPages(queues.BrowseRequest{Queue: workQueue, Limit: limit})
			f.requireUnorderedEntries(got, items...)
			f.requireEntries(slices.DeleteFunc(got, func(e queues.Entry) bool { return e.Key == "" }), items[1], items[3], items[5])
		}
	},
	"in reverse": func(f *fixture) {
		for _, queue := range []queues.Queue{listQueue, workQueue} {
			f.requireEntries(f.getAllPages(queues.BrowseRequest{Queue: queue, Reverse: true, Limit: 1}))
			items := append(f.put(newItems(queue, 140)...), f.put(newKeyedItems(queue, "a", "b", "")...)...)
			f.remove(items[70])
			items = slices.Delete(items, 70, 71)
			slices.Reverse(items)
			for _, limit := range []int{1, 7, 141, 142, 1000} {
				browse := queues.BrowseRequest{Queue: queue, Reverse: true, Limit: limit}
				f.requireEqual("entries on the first page", len(f.getPage(browse).Entries), min(limit, len(items)))
				f.requireEntries(f.getAllPages(browse), items...)
			}
		}
	},
	"in reverse, from the cursor of any entry": func(f *fixture) {
		items := append(f.put(newItems(listQueue, 3)...), f.put(newItems(listQueue, 3)...)...)
		slices.Reverse(items)
		cursors := f.getPage(queues.BrowseRequest{Queue: listQueue, Reverse: true, Limit: 100}).Cursors
		f.requireEqual("cursors", len(cursors), len(items))
		f.put(newItem(listQueue))
		for i, cursor := range cursors {
			f.remove(items[i])
			f.requireEntries(f.getAllPages(queues.BrowseRequest{Queue: listQueue, Reverse: true, Cursor: cursor, Limit: 2}), items[i+1:]...)
		}
	},
	"by key": func(f *fixture) {
		for _, queue := range []queues.Queue{workQueue, listQueue} {
			items := f.put(newKeyedItems(queue, "a", "ab", "", "a", "b", "a")...)
			for _, limit := range []int{1, 2, 100} {
				f.requireEntries(f.getAllPages(queues.BrowseRequest{Queue: queue, Key: "a", Limit: limit}), items[0], items[3], items[5])
				f.requireEntries(f.getAllPages(queues.BrowseRequest{Queue: queue, Key: "c", Limit: limit}))
			}
		}
	},
	"a page's bytes are bounded": func(f *fixture) {
		body := generateBytes(1, queues.MaxPageBytes/8)
		items := newKeyedItems(listQueue, slices.Repeat([]string{"k"}, 12)...)
		for i := range items {
			items[i].Body = body
			f.put(items[i])
		}
		for _, key := range []string{"", "k"} {
			browse := queues.BrowseRequest{Queue: listQueue, Key: key, Limit: 100}
			first := f.getPage(browse)
			f.require(len(first.Entries) >= 1 && len(first.Entries) <= 10, "a page of %d large entries", len(first.Entries))
			browse.Cursor = first.Next
			f.requireEntries(append(first.Entries, f.getAllPages(browse)...), items...)
		}
	},
	"an invalid cursor is an error": func(f *fixture) {
		f.put(newItem(listQueue))
		_, err := f.store.Browse(f.t.Context(), f.tenant, queues.BrowseRequest{Queue: listQueue, Cursor: "not a cursor", Limit: 1})
		f.require(err != nil, "Browse accepted an invalid cursor, expected an error")
	},
}
