package queuetest

import (
	"math"
	"slices"

	"github.com/sluice/sluice/queues"
)

// tagCases run only on a store that is a queues.TagFinder.
var tagCases = testCases{
	"FindTagged pages from the highest id": func(f *fixture) {
		items := newItems(listQueue, 300)
		for i := range items {
			items[i].Tags = []queues.Tag{math.MaxUint64, queues.Tag(i), math.MaxUint64}
		}
		items[150].Tags = nil
		f.put(items...)
		f.requireTagged(math.MaxUint64, slices.Concat(items[:150], items[151:])...)
		f.requireTagged(0, items[0])
		f.requireTagged(299, items[299])
		f.requireTagged(150)
		f.withTenant(f.tenant + "other").requireTagged(0)
	},
	"a move keeps or replaces the tags": func(f *fixture) {
		items := newItems(workQueue, 4)
		for i := range items {
			items[i].Tags = []queues.Tag{1, 2}
		}
		f.put(items[:3]...)
		f.commit(queues.Commit{MetadataUpdates: []queues.MetadataUpdate{{ID: items[0].ID, Metadata: []byte("metadata")}}, Reschedules: []queues.Reschedule{{ID: items[0].ID}}})
		items[0].Tags, items[1].Tags, items[2].Tags = nil, []queues.Tag{2, 3}, []queues.Tag{}
		f.commit(queues.Commit{Moves: items})
		f.requireTagged(1, items[0])
		f.requireTagged(2, items[:2]...)
		f.requireTagged(3, items[1])
	},
	"tags are deleted with their entry": func(f *fixture) {
		items := newItems(listQueue, 200)
		for i := range items {
			items[i].Tags = []queues.Tag{1, 2}
		}
		f.put(items...)
		f.remove(items[198])
		f.trim(queues.Trim{MaxEntries: 2})
		f.requireTagged(2, items[197], items[199])
		f.remove(items...)
		f.requireTagged(1)
		f.requireEmptyTenant()
	},
	"a conflict adds no tag": func(f *fixture) {
		items := newItems(workQueue, 1)
		items[0].Tags = []queues.Tag{1}
		f.requireConflict(queues.Commit{VersionGuards: []queues.VersionGuard{{Key: "absent", Version: 1}}, Puts: items}, queues.GuardVersion, 0)
		f.requireTagged(1)
	},
}

// requireTagged reads every page of tag.
func (f *fixture) requireTagged(tag queues.Tag, expected ...queues.Item) {
	f.Helper()
	const pageSize = 7
	var ids []queues.ID
	for before := (queues.ID{}); ; before = ids[len(ids)-1] {
		page, err := f.store.(queues.TagFinder).FindTagged(f.t.Context(), f.tenant, tag, before, pageSize)
		f.requireNoError(err)
		if ids = append(ids, page...); len(page) != pageSize {
			break
		}
	}
	expectedIDs := slices.SortedFunc(slices.Values(collectIDs(expected)), func(a, b queues.ID) int { return b.Compare(a) })
	f.require(slices.Equal(ids, expectedIDs), "tag %d has the entries %v, expected %v", tag, ids, expectedIDs)
}
