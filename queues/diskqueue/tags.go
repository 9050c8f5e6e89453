package diskqueue

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/tidwall/btree"

	"github.com/sluice/sluice/queues"
)

const (
	// maxBufferedTags is the size, about 12 MB, from which a tagBuffer spills its older half to the file.
	maxBufferedTags = 1 << 18
	// spillStepsPerTag is how many elements a spill examines for each tag that is added meanwhile.
	spillStepsPerTag = 4
	tagBytes         = 8
)

// tagBoundsKey is present once the store has had a tag.
var tagBoundsKey = []byte("index")

var _ queues.TagFinder = (*Store)(nil)

// taggedEntry is one element of the tag index.
type taggedEntry struct {
	tenantID uint64
	tag      queues.Tag
	id       queues.ID
}

func (e taggedEntry) isBefore(other taggedEntry) bool {
	if e.tenantID != other.tenantID {
		return e.tenantID < other.tenantID
	} else if e.tag != other.tag {
		return e.tag < other.tag
	}
	return e.id.Compare(other.id) < 0
}

// encodeKey returns the element's key in keyIndexBucket.
func (e taggedEntry) encodeKey() []byte {
	return append(binary.BigEndian.AppendUint64(numberKey(e.tenantID), uint64(e.tag)), e.id[:]...)
}

// getIDPrefix returns the first 8 bytes of id, which increase with time.
func getIDPrefix(id queues.ID) uint64 { return binary.BigEndian.Uint64(id[:]) }

// tagBounds divides the tag index by getIDPrefix. The file has every element below saved, and the buffer every element from
// spilling. A spill is in progress while they differ, and an element between them is in either or both.
type tagBounds struct{ saved, spilling uint64 }

// tagBuffer is the part of the tag index that is only in memory. Writing it requires both Store.writeLock and mu.
type tagBuffer struct {
	mu       sync.RWMutex
	elements *btree.BTreeG[taggedEntry]
	maxCount int
	// nextToSpill is the position of a spill in elements, and addedCount the number of tags that the last transaction added.
	nextToSpill taggedEntry
	addedCount  int
}

func newTagElements() *btree.BTreeG[taggedEntry] {
	return btree.NewBTreeGOptions(taggedEntry.isBefore, btree.Options{NoLocks: true})
}

// tagChanges holds a transaction's changes to the tagBuffer until it has committed.
type tagChanges struct {
	updates []tagUpdate
	// bounds is nil until it is read, and nextToSpill unless the transaction has advanced a spill.
	bounds      *tagBounds
	nextToSpill *taggedEntry
	addedCount  int
}

type tagUpdate struct {
	taggedEntry
	isDeletion bool
}

func (b *tagBuffer) applyChanges(changes *tagChanges) {
	if len(changes.updates) == 0 && changes.addedCount == 0 && changes.nextToSpill == nil {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, update := range changes.updates {
		if update.isDeletion {
			b.elements.Delete(update.taggedEntry)
		} else {
			b.elements.Set(update.taggedEntry)
		}
	}
	b.nextToSpill, b.addedCount = *cmp.Or(changes.nextToSpill, &b.nextToSpill), changes.addedCount
}

func (tx *writeTx) getTagBounds() tagBounds {
	if tx.tags.bounds == nil {
		stored := tx.get(metaBucket, tagBoundsKey)
		d := decoder{rest: stored}
		if tx.tags.bounds = (&tagBounds{d.readUint(), d.readUint()}); stored == nil {
			tx.setTagBounds(tagBounds{})
		}
	}
	return *tx.tags.bounds
}

func (tx *writeTx) setTagBounds(bounds tagBounds) {
	tx.tags.bounds = &bounds
	tx.put(metaBucket, tagBoundsKey, appendUvarints(nil, bounds.saved, bounds.spilling))
}

func encodeTags(tags []queues.Tag) (encoded []byte) {
	for _, tag := range tags {
		encoded = binary.BigEndian.AppendUint64(encoded, uint64(tag))
	}
	return encoded
}

// visitTags calls visit with the element for each tag of r.
func visitTags(tenantID uint64, r *row, visit func(taggedEntry)) {
	for tags := r.tags; len(tags) >= tagBytes; tags = tags[tagBytes:] {
		visit(taggedEntry{tenantID, queues.Tag(binary.BigEndian.Uint64(tags)), r.id})
	}
}

func (tx *writeTx) addTag(element taggedEntry) {
	tx.tags.addedCount++
	if getIDPrefix(element.id) < tx.getTagBounds().spilling {
		tx.put(keyIndexBucket, element.encodeKey(), nil)
	} else {
		tx.tags.updates = append(tx.tags.updates, tagUpdate{element, false})
	}
}

func (tx *writeTx) deleteTag(element taggedEntry) {
	if getIDPrefix(element.id) < tx.getTagBounds().spilling {
		tx.delete(keyIndexBucket, element.encodeKey())
	}
	tx.tags.updates = append(tx.tags.updates, tagUpdate{element, true})
}

// spillTags moves some elements from an overfull buffer to the file. It goes in key order, so that they share pages.
// It must precede the transaction's other changes to tags.
func (tx *writeTx) spillTags() {
	buffer := &tx.store.tags
	if buffer.addedCount == 0 {
		return
	}
	bounds := tx.getTagBounds()
	if bounds.saved == bounds.spilling {
		if buffer.elements.Len() <= buffer.maxCount {
			return
		}
		bounds.spilling = buffer.findMedianIDPrefix() + 1
		tx.setTagBounds(bounds)
	}
	remainingSteps, next := spillStepsPerTag*buffer.addedCount, taggedEntry{}
	buffer.elements.Ascend(buffer.nextToSpill, func(element taggedEntry) bool {
		if remainingSteps--; remainingSteps < 0 {
			next = element
		} else if getIDPrefix(element.id) < bounds.spilling {
			tx.put(keyIndexBucket, element.encodeKey(), nil)
			tx.tags.updates = append(tx.tags.updates, tagUpdate{element, true})
		}
		return remainingSteps >= 0
	})
	if tx.tags.nextToSpill = &next; remainingSteps >= 0 {
		tx.setTagBounds(tagBounds{bounds.spilling, bounds.spilling})
	}
}

// findMedianIDPrefix estimates the median from a sample. The buffer must not be empty.
func (b *tagBuffer) findMedianIDPrefix() uint64 {
	const sampleCount = 1001
	prefixes := make([]uint64, sampleCount)
	for i := range prefixes {
		element, _ := b.elements.GetAt(i * b.elements.Len() / sampleCount)
		prefixes[i] = min(getIDPrefix(element.id), 1<<64-2)
	}
	slices.Sort(prefixes)
	return prefixes[sampleCount/2]
}

// restoreTags fills the buffer from the rows whose tags the file's index may lack.
func (tx *writeTx) restoreTags() {
	if tx.get(metaBucket, tagBoundsKey) == nil {
		return
	}
	for tenantID := range tx.listTenantNames() {
		for key, value := range tx.scan(entriesBucket, numberKey(tenantID), binary.BigEndian.AppendUint64(numberKey(tenantID), tx.getTagBounds().saved)) {
			r, _ := decodeRow(decodeID(key[8:]), value)
			visitTags(tenantID, &r, func(element taggedEntry) { tx.store.tags.elements.Set(element) })
		}
	}
}

// FindTagged implements queues.TagFinder.
func (s *Store) FindTagged(ctx context.Context, tenant string, tag queues.Tag, before queues.ID, limit int) (ids []queues.ID, err error) {
	if before.IsZero() {
		before = queues.ID(bytes.Repeat([]byte{0xff}, len(before)))
	}
	// The lock keeps a spill from deleting an element from the buffer that this transaction does not see in the file.
	s.tags.mu.RLock()
	defer s.tags.mu.RUnlock()
	err = s.readTenant(ctx, tenant, func(tx *readTx, tenantID uint64) {
		end := taggedEntry{tenantID, tag, before}
		s.tags.elements.Descend(end, func(element taggedEntry) bool {
			hasTag := element.tenantID == tenantID && element.tag == tag
			if hasTag && element.id != before {
				ids = append(ids, element.id)
			}
			return hasTag && len(ids) < limit
		})
		endKey, maxCount := end.encodeKey(), len(ids)+limit
		for key := range tx.scanReverse(keyIndexBucket, endKey[:8+tagBytes], endKey) {
			if ids = append(ids, decodeID(key[8+tagBytes:])); len(ids) >= maxCount {
				break
			}
		}
	})
	slices.SortFunc(ids, func(a, b queues.ID) int { return b.Compare(a) })
	ids = slices.Compact(ids)
	return ids[:min(len(ids), limit)], err
}
