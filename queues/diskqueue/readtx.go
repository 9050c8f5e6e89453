package diskqueue

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"

	bolt "go.etcd.io/bbolt"

	"github.com/sluice/sluice/queues"
)

var bucketNames = [...]string{"meta", "entries", "order", "lines", "records", "expiry", "leases", "blobs", "damaged"}

// Indexes of bucketNames.
const (
	metaBucket = iota
	entriesBucket
	orderBucket
	keyIndexBucket
	recordsBucket
	expiryBucket
	leasesBucket
	blobsBucket
	damagedBucket
)

// readTx reads the overlay, and beneath it a read-only bbolt transaction. It keeps its first error in err, which fails the whole transaction.
type readTx struct {
	checksummer
	store   *Store
	boltTx  *bolt.Tx
	overlay *overlay
	now     int64
	err     error
	buckets [len(bucketNames)]*bolt.Bucket
	cursors [len(bucketNames)]*bolt.Cursor

	cachedBlobID uint64
	cachedBlob   []byte
}

func (tx *readTx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

// failKey reports that the value at key is corrupt, or that it is missing although another refers to it.
func (tx *readTx) failKey(bucket int, key []byte) {
	tx.fail(tx.store.markDamaged(newKeyError(bucket, bytes.Clone(key))))
}

func (tx *readTx) getBucket(bucket int) *bolt.Bucket {
	if tx.buckets[bucket] == nil {
		tx.buckets[bucket] = tx.boltTx.Bucket([]byte(bucketNames[bucket]))
	}
	return tx.buckets[bucket]
}

// getCursor returns a cached cursor, because Bucket.Get and Bucket.Delete allocate one for each call.
func (tx *readTx) getCursor(bucket int) *bolt.Cursor {
	if tx.cursors[bucket] == nil {
		tx.cursors[bucket] = tx.getBucket(bucket).Cursor()
	}
	return tx.cursors[bucket]
}

// verifyValue returns stored without its trailer. It fails the transaction, and returns a nil key, if the checksum does not match.
func (tx *readTx) verifyValue(bucket int, key, stored []byte) (validKey, value []byte) {
	if key == nil || isBlobKey(bucket, key) || isExemptFromDigest(bucket, key) {
		return key, stored
	}
	value, valid := tx.verifyTrailer(bucket, key, stored)
	if !valid {
		tx.failKey(bucket, key)
		return nil, nil
	}
	return key, value
}

// seekInFile returns the file's first key at or after from. If that is not from itself, it also verifies the previous
// key and leaves the cursor there: two valid neighbours prove that from is absent, and not merely corrupt.
func (tx *readTx) seekInFile(bucket int, cursor *bolt.Cursor, from []byte) (key, value, previous []byte) {
	key, value = cursor.Seek(from)
	key, value = tx.verifyValue(bucket, key, value)
	if key != nil && bytes.Equal(key, from) {
		return key, value, nil
	}
	previous, stored := cursor.Prev()
	previous, _ = tx.verifyValue(bucket, previous, stored)
	if (key != nil && bytes.Compare(key, from) < 0) || (previous != nil && bytes.Compare(previous, from) >= 0) {
		tx.failKey(bucket, from)
		return nil, nil, nil
	}
	return key, value, previous
}

func (tx *readTx) seek(bucket int, key []byte) (value []byte, found bool) {
	if c, isChanged := tx.overlay.buckets[bucket].Get(viewString(key)); isChanged && c.stored == nil {
		return nil, false
	} else if isChanged {
		return c.getValue(), true
	}
	cursor := tx.getCursor(bucket)
	// A claim or a page mostly reads consecutive entries.
	if bucket == entriesBucket {
		if at, stored := cursor.Next(); bytes.Equal(at, key) {
			at, value = tx.verifyValue(bucket, at, stored)
			return value, at != nil
		}
	}
	at, value, _ := tx.seekInFile(bucket, cursor, key)
	if !bytes.Equal(at, key) {
		return nil, false
	}
	return value, true
}

func (tx *readTx) get(bucket int, key []byte) []byte {
	value, _ := tx.seek(bucket, key)
	return value
}

// orderEntry is a decoded element of orderBucket.
type orderEntry struct {
	id       queues.ID
	position position
	bodySize int
}

// scanBand yields the entries of one band in order, starting at from.
func (tx *readTx) scanBand(queue uint64, band uint8, from position) iter.Seq[orderEntry] {
	return func(yield func(orderEntry) bool) {
		start := orderKey(queue, band, from)
		for key, value := range tx.scan(orderBucket, start[:9], start) {
			if len(key) != orderKeyLen {
				continue
			}
			d := decoder{rest: value}
			id := decodeID(d.readBytes(uint64(len(queues.ID{}))))
			at := position{int64(binary.BigEndian.Uint64(key[9:])), binary.BigEndian.Uint64(key[17:])}
			if !yield(orderEntry{id, at, int(d.readUint())}) {
				return
			}
		}
	}
}

// scanUsedBands yields the priority bands that hold an entry, with one seek for each.
func (tx *readTx) scanUsedBands(queue uint64) iter.Seq[uint8] {
	return func(yield func(uint8) bool) {
		from := append(numberKey(queue), 0)
		for hasMore := true; hasMore; {
			hasMore = false
			for key := range tx.scan(orderBucket, from[:8], from) {
				if len(key) >= len(from) && key[8] < priorityBandCount {
					from[8], hasMore = key[8]+1, yield(key[8])
				}
				break
			}
		}
	}
}

// findOldestWithKey returns the oldest entry with the ordering key.
func (tx *readTx) findOldestWithKey(queue uint64, key string) (queues.ID, bool) {
	for _, value := range tx.scanPrefix(keyIndexBucket, keyIndexPrefix(queue, key)) {
		return decodeID(value), true
	}
	return queues.ID{}, false
}

// readTenantStats returns id 0, under which nothing is stored, for an unknown tenant.
func (tx *readTx) readTenantStats(name string) (id uint64, size int64) {
	raw := tx.get(metaBucket, tenantKey(name))
	if raw == nil {
		return 0, 0
	}
	d := decoder{rest: raw}
	id, size = d.readUint(), d.readInt()
	if !d.isComplete() {
		tx.failKey(metaBucket, tenantKey(name))
	}
	return id, size
}

func (tx *readTx) readQueueStats(tenant uint64, queue queues.Queue) queueStats {
	raw := tx.get(metaBucket, queueKey(tenant, queue))
	if raw == nil {
		return queueStats{}
	}
	stats, ok := decodeQueueStats(raw)
	if !ok {
		tx.failKey(metaBucket, queueKey(tenant, queue))
	}
	return stats
}

func (tx *readTx) listQueues(tenant uint64) (all []queues.Queue) {
	prefix := queuesPrefix(tenant)
	for key := range tx.scanPrefix(metaBucket, prefix) {
		if rest := key[len(prefix):]; len(rest) > 0 {
			all = append(all, queues.Queue{Kind: queues.Kind(rest[0]), Name: string(rest[1:])})
		}
	}
	return all
}

// updateDelayedCount advances stats.countedAt to now, and returns how many entries became due.
func (tx *readTx) updateDelayedCount(stats *queueStats) int64 {
	previousCount := stats.delayedCount
	if stats.delayedCount > 0 && stats.nextDue <= tx.now {
		stats.nextDue = math.MaxInt64
		for band := range tx.scanUsedBands(stats.id) {
			for s := range tx.scanBand(stats.id, band, position{readyAt: stats.countedAt + 1}) {
				if s.position.readyAt > tx.now {
					stats.nextDue = min(stats.nextDue, s.position.readyAt)
					break
				}
				stats.delayedCount--
			}
		}
	}
	stats.countedAt = max(stats.countedAt, tx.now)
	return previousCount - stats.delayedCount
}

// copyPayload returns bytes that outlive the transaction.
func (tx *readTx) copyPayload(p payload) []byte {
	if p.size == 0 {
		return nil
	}
	if p.blobID == 0 {
		return bytes.Clone(p.inline)
	}
	if tx.cachedBlobID != p.blobID {
		tx.cachedBlobID, tx.cachedBlob = p.blobID, tx.readBlob(numberKey(p.blobID))
	}
	part, valid := p.sliceBlob(tx.cachedBlob)
	if !valid {
		tx.failKey(blobsBucket, numberKey(p.blobID))
	}
	return bytes.Clone(part)
}

// readBlob returns nil if there is no blob with this key.
func (tx *readTx) readBlob(key []byte) []byte {
	if c, isChanged := tx.overlay.buckets[blobsBucket].Get(viewString(key)); isChanged {
		return c.stored
	}
	if blob := tx.getBucket(blobsBucket).Bucket(key); blob != nil {
		return blob.Get(blobKey)
	}
	return nil
}

// findRow reads the row of an entry, if it exists.
func (tx *readTx) findRow(tenant uint64, id queues.ID) (r row, found bool) {
	raw, found := tx.seek(entriesBucket, entryKey(tenant, id))
	if !found {
		return r, false
	}
	r, found = decodeRow(id, raw)
	if !found {
		tx.failKey(entriesBucket, entryKey(tenant, id))
	}
	r.checksum = getChecksum(raw)
	return r, found
}

// requireRow is findRow for an id from an index, whose row must exist.
func (tx *readTx) requireRow(tenant uint64, id queues.ID) (r row, found bool) {
	r, found = tx.findRow(tenant, id)
	if !found {
		tx.failKey(entriesBucket, entryKey(tenant, id))
	}
	return r, found
}

// copyEntry returns an entry that outlives the transaction.
func (tx *readTx) copyEntry(r *row) queues.Entry {
	e := r.toEntry()
	e.Body = tx.copyPayload(r.body)
	return e
}
