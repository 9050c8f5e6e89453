package diskqueue

import (
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/queues"
)

func TestTagsMatchModelAcrossSpillsAndCrashes(t *testing.T) {
	t.Parallel()
	const tagCount, maxCount = 12, 40
	s, random, expected := openLoggingStore(t), rand.New(rand.NewPCG(2, 2)), map[queues.ID][]queues.Tag{}
	listIDs := func() []queues.ID {
		return slices.SortedFunc(maps.Keys(expected), func(a, b queues.ID) int { return b.Compare(a) })
	}
	newItem := func(id queues.ID) queues.Item {
		expected[id] = []queues.Tag{queues.Tag(random.IntN(tagCount)), queues.Tag(random.IntN(tagCount))}
		return queues.Item{ID: id, Queue: workQueue, Tags: expected[id]}
	}
	for step := range 600 {
		if s.tags.maxCount = maxCount; step%50 == 49 {
			s = openLoggingStoreIn(t, copyCrashedStore(t, s))
		}
		ids, commit := listIDs(), new(queues.Commit)
		switch choice := random.IntN(8); {
		case choice == 0 && len(ids) > 0:
			commit.Removes = []queues.ID{ids[random.IntN(len(ids))]}
			delete(expected, commit.Removes[0])
		case choice == 1 && len(ids) > 0:
			commit.Moves = []queues.Item{newItem(ids[random.IntN(len(ids))])}
		default:
			// Some ids are older than the spilled ones, as in a restore.
			id := queues.NewID()
			binary.BigEndian.PutUint64(id[:], uint64(1000+step-random.IntN(2)*random.IntN(30)))
			commit.Puts = []queues.Item{newItem(id)}
		}
		requireNoError(t, s.Commit(t.Context(), tenant, commit))
		tag := queues.Tag(step % tagCount)
		tagged := slices.DeleteFunc(listIDs(), func(id queues.ID) bool { return !slices.Contains(expected[id], tag) })
		if actual := must(s.FindTagged(t.Context(), tenant, tag, queues.ID{}, 1000)); !slices.Equal(actual, tagged) {
			t.Fatalf("step %d: tag %d has the entries %v, expected %v", step, tag, actual, tagged)
		}
		if count := s.tags.elements.Len(); count > 3*maxCount {
			t.Fatalf("step %d: the buffer has %d tags, expected at most %d", step, count, 3*maxCount)
		}
	}
	requireNoError(t, s.Commit(t.Context(), tenant, &queues.Commit{Removes: listIDs()}))
	requireNoError(t, s.runRead(func(tx *readTx) {
		for key := range tx.scanPrefix(keyIndexBucket, nil) {
			t.Errorf("the key %x remains after all entries were removed", key)
		}
	}))
	if count := s.tags.elements.Len(); count > 0 {
		t.Errorf("the buffer has %d tags after all entries were removed", count)
	}
}
