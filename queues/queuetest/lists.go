package queuetest

import (
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
)

var listCases = testCases{
	"entries stay in order, unclaimed": func(f *fixture) {
		items := newKeyedItems(listQueue, "k", "k", "")
		items[0].NotBefore, items[2].Priority = f.now().Add(longDuration), queues.MaxPriority
		f.put(items...)
		f.commit(queues.Commit{
			MetadataUpdates: []queues.MetadataUpdate{{ID: items[0].ID, Metadata: []byte("metadata"), AttachedBytes: 5}},
			Reschedules:     []queues.Reschedule{{ID: items[1].ID}}, Expedites: collectIDs(items),
		})
		f.requireClaim()
		f.requireListed(listQueue, items...)
		f.requireEqual("BlockedBy", f.find(items[1]).BlockedBy, queues.ID{})
		f.requireEqual("Delayed", f.measureQueue(listQueue).Delayed, 0)
		f.requireClaim(f.move(workQueue, items[1])...)
		f.requireListed(listQueue, items[0], items[2])
	},
	"Trim by entries": func(f *fixture) {
		items, other := f.put(newItems(listQueue, 300)...), f.put(newItems(otherListQueue, 2)...)
		f.trim(queues.Trim{})
		f.trim(queues.Trim{MaxEntries: 300})
		f.requireListed(listQueue, items...)
		f.remove(items[1], items[298])
		f.trim(queues.Trim{MaxEntries: 3})
		f.requireListed(listQueue, items[296], items[297], items[299])
		f.requireNotFound(items[:296]...)
		f.requireListed(otherListQueue, other...)
		f.requireEqual("bytes", f.measureTenant().Bytes, 5*bodySize)
	},
	"Trim by bytes": func(f *fixture) {
		items := newItems(listQueue, 5)
		items[2].AttachedBytes = 1000
		f.put(items...)
		f.trim(queues.Trim{MaxBytes: 4*bodySize + 1000})
		f.requireListed(listQueue, items[1:]...)
		f.trim(queues.Trim{MaxBytes: 1000, MaxEntries: 4})
		f.requireListed(listQueue, items[3:]...)
		f.trim(queues.Trim{MaxBytes: 1})
		f.requireEmptyTenant()
	},
	"Trim by age": func(f *fixture) {
		old := f.put(newKeyedItems(listQueue, "k", "k", "")...)
		f.sleep(shortDuration)
		recent := f.move(listQueue, old[0])
		f.trim(queues.Trim{AddedBefore: f.find(recent[0]).Added})
		f.requireListed(listQueue, recent...)
		f.trim(queues.Trim{AddedBefore: f.now().Add(time.Millisecond)})
		f.commit(queues.Commit{EmptyGuards: []queues.EmptyGuard{{Queue: listQueue, Key: "k"}}})
		f.requireEmptyTenant()
	},
	"one Trim is bounded": func(f *fixture) {
		items := newItems(listQueue, 2*queues.MaxTrimEntries)
		for chunk := range slices.Chunk(items, 512) {
			f.put(chunk...)
		}
		for remaining := int64(len(items)); remaining > 1; {
			f.trim(queues.Trim{MaxEntries: 1})
			removed := remaining - f.measureQueue(listQueue).Entries
			f.require(removed > 0 && removed <= queues.MaxTrimEntries*5/4, "one Trim removed %d of %d entries", removed, remaining)
			remaining -= removed
		}
		f.requireListed(listQueue, items[len(items)-1])
	},
	"a removal or a trim deletes attachments, and a move keeps them": func(f *fixture) {
		items := newItems(workQueue, 4)
		items[0].AttachedBytes, items[1].AttachedBytes = 10, 10
		var keys []string
		for _, item := range items {
			keys = append(keys, item.ID.AttachmentPrefix()+"1", item.ID.AttachmentPrefix()+"2")
		}
		f.commit(queues.Commit{
			Puts: items, Sets: newRecords(keys...), MetadataUpdates: []queues.MetadataUpdate{{ID: items[2].ID, AttachedBytes: 10}},
		})
		f.move(listQueue, items[:2]...)
		f.requireStoredKeys("@", keys...)
		f.trim(queues.Trim{MaxEntries: 1})
		f.requireStoredKeys("@", keys[2:]...)
		f.remove(items[1:]...)
		f.requireStoredKeys("@", keys[6:]...) // the last entry never owned its records
		f.commit(queues.Commit{Deletes: keys[6:]})
		f.requireEmptyTenant()
	},
}

func (f *fixture) trim(trim queues.Trim) {
	f.Helper()
	trim.Queue = listQueue
	f.commit(queues.Commit{Trims: []queues.Trim{trim}})
}
