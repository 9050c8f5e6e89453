package diskqueue

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/sluice/sluice/queues"
)

const (
	maxNameBytes        = 32000
	maxUnhashedKeyBytes = 64

	priorityBandCount = queues.MaxPriority + 1
	blockedBand       = priorityBandCount
)

var (
	formatKey = []byte("format")
	stateKey  = []byte("state")
	openKey   = []byte("open")
	blobKey   = []byte("b")
)

// position is the sort key of an entry within a band of the order index.
type position struct {
	readyAt  int64
	sequence uint64
}

func (p position) isBefore(other position) bool {
	return cmp.Or(cmp.Compare(p.readyAt, other.readyAt), cmp.Compare(p.sequence, other.sequence)) < 0
}

func numberKey(n uint64) []byte { return binary.BigEndian.AppendUint64(make([]byte, 0, 32), n) }

func tenantKey(name string) []byte { return append([]byte{'t'}, name...) }

func queuesPrefix(tenant uint64) []byte {
	return binary.BigEndian.AppendUint64(append(make([]byte, 0, 48), 'q'), tenant)
}

func queueKey(tenant uint64, queue queues.Queue) []byte {
	return append(append(queuesPrefix(tenant), byte(queue.Kind)), queue.Name...)
}

func entryKey(tenant uint64, id queues.ID) []byte { return append(numberKey(tenant), id[:]...) }

func recordKey(tenant uint64, key string) []byte { return append(numberKey(tenant), key...) }

func expiryKey(expires int64, record []byte) []byte {
	return append(numberKey(uint64(expires)), record...)
}

// isBlobKey reports whether key names a blob, which is a nested bucket and so has no trailer.
func isBlobKey(bucket int, key []byte) bool { return bucket == blobsBucket && len(key) == 8 }

func refCountKey(blob uint64) []byte { return append(numberKey(blob), 'n') }

const orderKeyLen = 25

func orderKey(queue uint64, band uint8, at position) []byte {
	key := binary.BigEndian.AppendUint64(append(numberKey(queue), band), uint64(at.readyAt))
	return binary.BigEndian.AppendUint64(key, at.sequence)
}

// keyIndexPrefix does not hash a short key, so that increasing keys share pages.
func keyIndexPrefix(queue uint64, key string) []byte {
	if len(key) <= maxUnhashedKeyBytes {
		return append(append(numberKey(queue), byte(len(key))), key...)
	}
	sum := sha256.Sum256([]byte(key))
	return append(append(numberKey(queue), maxUnhashedKeyBytes+1), sum[:]...)
}

func keyIndexKey(queue uint64, key string, arrival uint64) []byte {
	return binary.BigEndian.AppendUint64(keyIndexPrefix(queue, key), arrival)
}

// decodeID reads the id that starts a value of orderBucket or keyIndexBucket.
func decodeID(value []byte) (id queues.ID) {
	copy(id[:], value)
	return id
}

// nextKey returns the smallest key that sorts after key.
func nextKey(key []byte) []byte { return append(bytes.Clone(key), 0) }

// toMillis returns 0 only for the zero time.
func toMillis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return max(t.UnixMilli(), 1)
}

func fromMillis(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}
