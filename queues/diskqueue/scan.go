package diskqueue

import (
	"bytes"
	"iter"
	"strings"

	bolt "go.etcd.io/bbolt"
)

// fileIterator reads the verified keys of one bucket of the file that have a prefix.
type fileIterator struct {
	tx        *readTx
	bucket    int
	prefix    []byte
	cursor    *bolt.Cursor
	isReverse bool
	// key is nil after the last key.
	key, value []byte
}

func (it *fileIterator) setPosition(key, value []byte) {
	if !bytes.HasPrefix(key, it.prefix) {
		key = nil
	}
	it.key, it.value = key, value
}

func (it *fileIterator) advance() {
	move := it.cursor.Next
	if it.isReverse {
		move = it.cursor.Prev
	}
	key, stored := move()
	it.setPosition(it.tx.verifyValue(it.bucket, key, stored))
}

// precedes reports whether the iterator's key is visited before key.
func (it *fileIterator) precedes(key string) bool {
	return it.key != nil && string(it.key) != key && (string(it.key) < key) != it.isReverse
}

// merge yields the iterator's keys together with the overlay's, which replace or delete equal ones. It skips excludedKey.
func (it *fileIterator) merge(from, excludedKey string, yield func(key, value []byte) bool) {
	isActive := true
	visit := func(key string, c change) bool {
		if key == excludedKey {
			return true
		}
		if !strings.HasPrefix(key, viewString(it.prefix)) {
			return false
		}
		for isActive && it.precedes(key) {
			isActive = yield(it.key, it.value)
			it.advance()
		}
		if string(it.key) == key {
			it.advance()
		}
		isActive = isActive && (c.stored == nil || yield(viewBytes(key), c.getValue()))
		return isActive
	}
	if changes := it.tx.overlay.buckets[it.bucket]; it.isReverse {
		changes.Descend(from, visit)
	} else {
		changes.Ascend(from, visit)
	}
	for isActive && it.key != nil && yield(it.key, it.value) {
		it.advance()
	}
}

// scan yields the keys under prefix, starting at from. The bucket must not change during the iteration.
func (tx *readTx) scan(bucket int, prefix, from []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		it := fileIterator{tx: tx, bucket: bucket, prefix: prefix, cursor: tx.getBucket(bucket).Cursor()}
		key, value, previous := tx.seekInFile(bucket, it.cursor, from)
		it.setPosition(key, value)
		if previous != nil {
			it.cursor.Next()
		} else if it.key != nil && !bytes.Equal(key, from) {
			it.cursor.Seek(from)
		}
		it.merge(viewString(from), "", yield)
	}
}

// scanReverse yields the keys under prefix that sort before end, in descending order.
func (tx *readTx) scanReverse(bucket int, prefix, end []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		it := fileIterator{tx: tx, bucket: bucket, prefix: prefix, cursor: tx.getBucket(bucket).Cursor(), isReverse: true}
		it.cursor.Seek(end)
		it.advance()
		it.merge(viewString(end), viewString(end), yield)
	}
}

func (tx *readTx) scanPrefix(bucket int, prefix []byte) iter.Seq2[[]byte, []byte] {
	return tx.scan(bucket, prefix, prefix)
}
