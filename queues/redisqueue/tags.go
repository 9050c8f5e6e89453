package redisqueue

import (
	"context"
	"encoding/binary"

	"github.com/sluice/sluice/queues"
)

var _ queues.TagFinder = (*Store)(nil)

func appendTag(packed []byte, tag queues.Tag) []byte {
	return binary.BigEndian.AppendUint64(packed, uint64(tag))
}

// encodeTags returns the tags of items, whose ids share a block, as addTags in lua/tags.lua takes them.
func encodeTags(items []queues.Item) []byte {
	const bytesPerTag = 9
	packed := make([]byte, 0, bytesPerTag*len(items))
	for i := range items {
		for _, tag := range items[i].Tags {
			packed = append(appendTag(packed, tag), items[i].ID[slotByte])
		}
	}
	return packed
}

// addTagSteps encodes the tags of puts as one step for each id block, and those of moves as one for each entry.
func (e *batchEncoder) addTagSteps(puts, moves []queues.Item) {
	isSameBlock := func(a, b *queues.Item) bool {
		return len(a.Tags) > 0 && len(b.Tags) > 0 && [slotByte]byte(a.ID[:]) == [slotByte]byte(b.ID[:])
	}
	forEachRun(puts, isSameBlock, func(_ int, items []queues.Item) {
		if len(items[0].Tags) > 0 {
			e.addStep(stepTag, items[0].ID[:slotByte], encodeTags(items))
		}
	})
	for i := range moves {
		if moves[i].Tags != nil {
			e.addStep(stepReplaceTags, moves[i].ID[:], encodeTags(moves[i:i+1]))
		}
	}
}

// FindTagged implements queues.TagFinder.
func (s *Store) FindTagged(ctx context.Context, tenant string, tag queues.Tag, before queues.ID, limit int) ([]queues.ID, error) {
	upperBound := "+"
	if !before.IsZero() {
		upperBound = "(" + string(before[:])
	}
	members, err := s.call(ctx, taggedFunction, tenant, appendTag(nil, tag), upperBound, limit)
	ids := make([]queues.ID, len(members))
	for i := range ids {
		copy(ids[i][:], members.getString(i))
	}
	return ids, err
}
