package diskqueue

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"

	"github.com/sluice/sluice/queues"
)

// salvager collects every valid value of a file, in memory except for the blobs.
type salvager struct {
	verifier
	values [len(bucketNames)]map[string][]byte
	// uncertain has the keys of the values from pages that may have been freed, which may be outdated or deleted.
	uncertain [len(bucketNames)]map[string]bool
	// loggedBlobs has the content of the blobs that are only in the log.
	loggedBlobs map[string][]byte
}

func newSalvager() *salvager {
	s := &salvager{loggedBlobs: map[string][]byte{}}
	for bucket := range bucketNames {
		s.values[bucket], s.uncertain[bucket] = map[string][]byte{}, map[string]bool{}
	}
	s.visit = func(bucket int, key, value []byte) {
		if bucket != keyIndexBucket && bucket != expiryBucket && bucket != leasesBucket {
			s.values[bucket][string(key)] = bytes.Clone(value)
		}
	}
	return s
}

// applyLog adds the commits that a crash left in the log.
func (s *salvager) applyLog(directory string) {
	generation := s.values[metaBucket][string(logKey)]
	if len(generation) != 8 {
		return
	}
	s.report(replayLog(directory, binary.BigEndian.Uint64(generation), new(fileState), func(bucket int, key, stored []byte) {
		delete(s.uncertain[bucket], string(key))
		switch {
		case stored == nil:
			delete(s.values[bucket], string(key))
		case isBlobKey(bucket, key):
			s.loggedBlobs[string(key)] = stored
		default:
			s.values[bucket][string(key)] = change{stored: stored}.getValue()
		}
	}))
}

// scanUnreferencedPages finds the leaves that lost their parent page. A checksum identifies a value's bucket.
func (s *salvager) scanUnreferencedPages() {
	if !slices.ContainsFunc(s.unreadable[:], func(ranges []keyRange) bool { return len(ranges) > 0 }) {
		return
	}
	var page treePage
	for id, use := range s.pages {
		if use != pageInUse && s.readTreePage(uint64(id), &page) == nil && page.flags == leafPageFlag {
			s.scanLeaf(&page, use)
		}
	}
}

func (s *salvager) scanLeaf(page *treePage, use pageUse) {
	for _, e := range page.elements {
		switch {
		case !e.isBucket:
			s.adoptValue(&e, use)
		case slices.Contains(bucketNames[:], string(e.key)):
			if _, inline, err := decodeBucket(e.value); err == nil {
				s.scanLeaf(&inline, use)
			}
		case s.isUnreadable(blobsBucket, e.key) && s.values[blobsBucket][string(e.key)] == nil:
			// A blob never changes or moves, so any copy of its header is valid while a row refers to it.
			s.values[blobsBucket][string(e.key)] = bytes.Clone(e.value)
		}
	}
}

func (s *salvager) isUnreadable(bucket int, key []byte) bool {
	return slices.ContainsFunc(s.unreadable[bucket], func(keys keyRange) bool { return keys.contains(key) })
}

func (s *salvager) adoptValue(e *element, use pageUse) {
	for bucket := range bucketNames {
		if !s.isUnreadable(bucket, e.key) {
			continue
		}
		value, valid := s.verifyTrailer(bucket, e.key, e.value)
		// Of the meta bucket only the tenants' ids are used. They never change, so a copy in a free page is valid.
		if !valid || (s.hasFreelist && use == pageFree && bucket != metaBucket) {
			continue
		}
		key := string(e.key)
		if previous, found := s.values[bucket][key]; !found || (s.uncertain[bucket][key] && getSequence(bucket, value) > getSequence(bucket, previous)) {
			s.values[bucket][key], s.uncertain[bucket][key] = bytes.Clone(value), !s.hasFreelist
		}
	}
}

// getSequence orders the copies of one value: a later one has a higher number.
func getSequence(bucket int, value []byte) uint64 {
	switch bucket {
	case entriesBucket:
		r, _ := decodeRow(queues.ID{}, value)
		return r.position.sequence
	case recordsBucket:
		r, _ := decodeRecord(value)
		return r.version
	default:
		return 0
	}
}

// readPayload returns an error for a blob that is unreadable.
func (s *salvager) readPayload(p payload, cache *blobCache) ([]byte, error) {
	if p.blobID == 0 {
		return p.inline, nil
	}
	if content, isLogged := s.loggedBlobs[string(numberKey(p.blobID))]; isLogged {
		*cache = blobCache{p.blobID, content}
	}
	if cache.blobID != p.blobID {
		rootPage, page, err := decodeBucket(s.values[blobsBucket][string(numberKey(p.blobID))])
		if rootPage != 0 {
			err = s.readTreePage(rootPage, &page)
		}
		if err != nil || len(page.elements) != 1 {
			return nil, fmt.Errorf("blob %x is unreadable", p.blobID)
		}
		*cache = blobCache{p.blobID, page.elements[0].value}
	}
	part, valid := p.sliceBlob(cache.content)
	if !valid {
		return nil, fmt.Errorf("blob %x is too short", p.blobID)
	}
	return part, nil
}

// blobCache keeps the last blob that was read, since consecutive entries share one.
type blobCache struct {
	blobID  uint64
	content []byte
}

// buildTenants groups the values by tenant name, and reports those that are lost or uncertain.
func (s *salvager) buildTenants() map[string]*snapshotTenant {
	byName, byID := map[string]*snapshotTenant{}, map[uint64]*snapshotTenant{}
	for key, value := range s.values[metaBucket] {
		if key[0] == 't' {
			d := decoder{rest: value}
			byName[key[1:]] = newSnapshotTenant(key[1:])
			byID[d.readUint()] = byName[key[1:]]
		}
	}
	// getTenant takes a key that starts with a tenant's id.
	getTenant := func(key string) *snapshotTenant {
		id := binary.BigEndian.Uint64([]byte(key))
		if byID[id] == nil {
			name := fmt.Sprintf("salvaged-%d", id)
			s.report(fmt.Errorf("the name of a tenant is lost, so its content is listed under %q", name))
			byName[name] = newSnapshotTenant(name)
			byID[id] = byName[name]
		}
		return byID[id]
	}
	s.addEntries(getTenant)
	s.addRecords(getTenant)
	for key := range s.values[damagedBucket] {
		s.report(fmt.Errorf("entry %s was set aside as unreadable by an earlier release", decodeID([]byte(key[min(8, len(key)):]))))
	}
	return byName
}

func (s *salvager) addEntries(getTenant func(key string) *snapshotTenant) {
	// The order bucket is an independent list of the current entries. A sequence number is unique in the file.
	idsBySequence := map[uint64]queues.ID{}
	for key, value := range s.values[orderBucket] {
		if len(key) == orderKeyLen && !s.uncertain[orderBucket][key] {
			idsBySequence[binary.BigEndian.Uint64([]byte(key[orderKeyLen-8:]))] = decodeID(value)
		}
	}
	var cache blobCache
	for _, key := range slices.Sorted(maps.Keys(s.values[entriesBucket])) {
		if len(key) != 8+len(queues.ID{}) {
			continue // format 1 has no checksum to reject a corrupt key
		}
		r, _ := decodeRow(decodeID([]byte(key[8:])), s.values[entriesBucket][key])
		isListed, isUncertain := idsBySequence[r.position.sequence] == r.id, s.uncertain[entriesBucket][key]
		if isUncertain && !isListed && len(s.unreadable[orderBucket]) == 0 {
			continue
		}
		delete(idsBySequence, r.position.sequence)
		t := getTenant(key)
		if _, err := s.readPayload(r.body, &cache); err != nil {
			s.report(fmt.Errorf("tenant %q, queue %q: entry %s is lost: %w", t.name, r.queue, r.id, err))
			continue
		}
		if isUncertain {
			s.report(fmt.Errorf("tenant %q, queue %q: entry %s is from an unreferenced page, and may be outdated", t.name, r.queue, r.id))
		}
		t.addRow(&r)
	}
	for _, sequence := range slices.Sorted(maps.Keys(idsBySequence)) {
		s.report(fmt.Errorf("entry %s is lost", idsBySequence[sequence]))
	}
}

func (s *salvager) addRecords(getTenant func(key string) *snapshotTenant) {
	var cache blobCache
	for _, key := range slices.Sorted(maps.Keys(s.values[recordsBucket])) {
		if len(key) < 8 {
			continue
		}
		t := getTenant(key)
		r, _ := decodeRecord(s.values[recordsBucket][key])
		if _, err := s.readPayload(r.value, &cache); err != nil {
			s.report(fmt.Errorf("tenant %q: record %q is lost: %w", t.name, key[8:], err))
			continue
		}
		if s.uncertain[recordsBucket][key] {
			s.report(fmt.Errorf("tenant %q: record %q is from an unreferenced page, and may be outdated or deleted", t.name, key[8:]))
		}
		t.records = append(t.records, keyedRecord{key[8:], r})
	}
}
