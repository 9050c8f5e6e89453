package queuetest

import (
	"slices"

	"github.com/sluice/sluice/queues"
)

var writeCases = testCases{
	"every field is stored": func(f *fixture) {
		item := queues.Item{
			ID: queues.NewID(), Queue: workQueue, Body: generateBytes(1, 300), Metadata: generateBytes(2, 40), Key: "key",
			Priority: queues.MaxPriority, NotBefore: f.now().Add(longDuration), AttachedBytes: 1 << 40,
		}
		before := f.now()
		f.put(item)
		f.requireFound(item)
		f.requireListed(workQueue, item)
		got := f.find(item)
		f.requireTimeBetween("Added", got.Added, before, f.now())
		f.requireTimeBetween("NotBefore", got.NotBefore, item.NotBefore, item.NotBefore)
		f.require(!got.Leased && !got.Reclaimed && got.BlockedBy.IsZero(), "a new entry is %+v", got)
		f.commit(queues.Commit{Expedites: []queues.ID{item.ID}})
		f.requireTimeBetween("Added when claimed", f.requireClaim(item).Entries[0].Added, got.Added, got.Added)
	},
	"bodies of any size": func(f *fixture) {
		var items []queues.Item
		for i, size := range []int{0, 1, 127, 128, 129, 1024, 32 << 10, 64<<10 + 1, 3 << 20, 0, 5} {
			items = append(items, queues.Item{ID: queues.NewID(), Queue: workQueue, Body: generateBytes(i, size)})
		}
		f.requireFound(f.put(items...)...)
		f.requireClaim(items...)
		f.requireListed(listQueue, f.move(listQueue, items...)...)
		f.remove(items...)
		f.requireEmptyTenant()
	},
	"ids in any order": func(f *fixture) {
		items := newItems(workQueue, 300)
		slices.Reverse(items[100:200])
		items[7].ID, items[8].ID = queues.ID(generateBytes(1, 16)), queues.ID(generateBytes(2, 16))
		f.requireFound(f.put(items...)...)
		f.requireClaim(items...)
		slices.Reverse(items)
		f.requireListed(listQueue, f.move(listQueue, items...)...)
	},
	"companion ids are separate entries": func(f *fixture) {
		items, companions := newItems(workQueue, 3), newItems(listQueue, 3)
		for i := range companions {
			companions[i].ID = items[i].ID.CompanionID()
		}
		f.put(items...)
		f.requireNotFound(companions...)
		f.put(companions...)
		f.requireClaim(items...)
		f.remove(items[0], companions[1])
		f.requireNotFound(items[0], companions[1])
		f.requireFound(companions[0], items[1], items[2], companions[2])
	},
	"a removed id can be put again": func(f *fixture) {
		item := newItem(workQueue)
		item.Metadata, item.Key = []byte("old"), "k"
		f.put(item)
		token := f.requireClaim(item).token
		replacement := queues.Item{ID: item.ID, Queue: workQueue, Body: []byte("new")}
		f.commit(queues.Commit{Removes: []queues.ID{item.ID}, Puts: []queues.Item{replacement}})
		f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(token, item)}, queues.GuardLease, 0)
		f.require(!f.requireClaim(replacement).Entries[0].Reclaimed, "the new entry is Reclaimed")
	},
	"a write to an absent target does nothing": func(f *fixture) {
		absent := newItem(workQueue)
		f.commit(queues.Commit{})
		f.commit(queues.Commit{
			Removes: []queues.ID{absent.ID}, Deletes: []string{"a"}, Clears: []string{"b"}, Persists: []string{"c"},
			MetadataUpdates: []queues.MetadataUpdate{{ID: absent.ID, Metadata: []byte("metadata"), AttachedBytes: 9}},
			Reschedules:     []queues.Reschedule{{ID: absent.ID}}, Expedites: []queues.ID{absent.ID},
			Renewals: []queues.Renewal{{Token: "unknown", LeaseDuration: longDuration}}, Trims: []queues.Trim{{Queue: listQueue, MaxEntries: 1}},
			Draining: true,
		})
		f.requireEmptyTenant()
		f.requireFound(f.put(absent)...)
		f.remove(absent, absent)
		f.requireEmptyTenant()
	},
	"Removes deletes an entry in any state": func(f *fixture) {
		items := append(newKeyedItems(workQueue, "k", "k", "", ""), newItem(listQueue))
		items[2].NotBefore = f.now().Add(longDuration)
		f.put(items...)
		f.claim(1, longDuration)
		f.remove(items...)
		f.requireNotFound(items...)
		f.requireClaim()
		f.requireEmptyTenant()
	},
	"Moves replaces the entry, at the tail": func(f *fixture) {
		items := newItems(workQueue, 3)
		items[0].Metadata, items[0].Key = []byte("old"), "old"
		f.put(items...)
		f.sleep(shortDuration)
		before := f.now()
		replaced := queues.Item{ID: items[0].ID, Queue: workQueue, Body: []byte("new")}
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(f.claim(1, longDuration).token, items[0]), Moves: []queues.Item{replaced}})
		f.requireTimeBetween("Added", f.find(replaced).Added, before, f.now())
		f.requireClaim(items[1], items[2], replaced)
		moved := f.move(otherWorkQueue, items[2], items[1])
		f.requireEntries(f.claimQueue(queues.ClaimRequest{Queue: otherWorkQueue.Name, MaxEntries: 9}, longDuration).Entries, moved...)
		f.requireListed(workQueue, replaced)
	},
	"MetadataUpdates": func(f *fixture) {
		items := f.put(newItems(workQueue, 3)...)
		token := f.claim(2, longDuration).token
		for _, step := range []struct {
			metadata                string
			attached, expectedBytes int64
		}{{"first", 50, 50}, {"", 10, 50}, {"third", 70, 70}} {
			f.commit(queues.Commit{MetadataUpdates: []queues.MetadataUpdate{{ID: items[1].ID, Metadata: []byte(step.metadata), AttachedBytes: step.attached}}})
			items[1].Metadata, items[1].AttachedBytes = []byte(step.metadata), step.expectedBytes
			f.requireFound(items...)
			f.requireEqual("bytes", f.measureQueue(workQueue).Bytes, 3*bodySize+step.expectedBytes)
		}
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(token, items[:2]...), Reschedules: []queues.Reschedule{{ID: items[1].ID}}})
		f.requireClaim(items[2], items[1])
		f.remove(items...)
		f.requireEmptyTenant()
	},
	"records are written in field order": func(f *fixture) {
		owner := newItem(listQueue)
		owner.AttachedBytes = 1
		f.put(owner)
		attachment := owner.ID.AttachmentPrefix() + "a"
		f.commit(queues.Commit{
			Removes: []queues.ID{owner.ID}, Deletes: []string{"a"}, Clears: []string{"b"}, Persists: []string{"c"},
			Sets: append(newRecords(attachment, "a", "b", "d"),
				queues.Record{Key: "c", Expires: f.now().Add(longDuration)}, queues.Record{Key: "d", Value: []byte("last")}),
		})
		f.requireStoredKeys("", attachment, "a", "b", "c", "d")
		f.require(f.getRecord("c").Expires.IsZero(), "Persists was applied before Sets")
		f.requireEqual("value", string(f.getRecord("d").Value), "last")
	},
	"entries are written in field order": func(f *fixture) {
		old := f.put(newItems(listQueue, 2)...)
		added, moved := newItem(listQueue), old[0]
		present := []queues.PresenceGuard{{ID: moved.ID, Queue: listQueue}}
		f.commit(queues.Commit{
			PresenceGuards: present, Puts: []queues.Item{added}, Moves: []queues.Item{moved},
			Trims: []queues.Trim{{Queue: listQueue, MaxEntries: 2}},
		})
		f.requireListed(listQueue, added, moved)

		moved.Queue = workQueue
		f.commit(queues.Commit{
			PresenceGuards: present, Moves: []queues.Item{moved}, MetadataUpdates: []queues.MetadataUpdate{{ID: moved.ID, Metadata: []byte("metadata")}},
			Reschedules: []queues.Reschedule{{ID: moved.ID, NotBefore: f.now().Add(longDuration)}}, Expedites: []queues.ID{moved.ID},
		})
		moved.Metadata = []byte("metadata")
		token := f.requireClaim(moved).token
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(token, moved), Removes: []queues.ID{moved.ID}, Moves: []queues.Item{moved}})
		f.requireNotFound(moved)
	},
}
