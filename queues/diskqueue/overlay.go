package diskqueue

import (
	"bytes"
	"unsafe"

	"github.com/tidwall/btree"
	bolt "go.etcd.io/bbolt"
)

// overlayDegree keeps the nodes small, since each transaction copies those that it changes.
const overlayDegree = 12

// overlay holds the changes that are newer than the bbolt file, by bucket and key. A published overlay never changes.
type overlay struct {
	buckets [len(bucketNames)]*btree.Map[string, change]
	// fileTransactionID is the bbolt transaction to which the changes apply.
	fileTransactionID int
	// state includes the changes.
	state fileState
}

// change is the new value of one key.
type change struct {
	// stored includes the trailer. It is nil for a deleted key.
	stored []byte
	// isNew is true only if the file lacks the key, so that deleting it needs no tombstone.
	isNew bool
}

func newOverlay(fileTransactionID int, state fileState) *overlay {
	o := &overlay{fileTransactionID: fileTransactionID, state: state}
	for bucket := range o.buckets {
		o.buckets[bucket] = btree.NewMap[string, change](overlayDegree)
	}
	return o
}

func (o *overlay) countChanges() (count int) {
	for _, changes := range o.buckets {
		count += changes.Len()
	}
	return count
}

// viewString returns key, which must not change while the result is in use, without copying it.
func viewString(key []byte) string { return unsafe.String(unsafe.SliceData(key), len(key)) }

// viewBytes returns key without copying it. The result must not be modified.
func viewBytes(key string) []byte { return unsafe.Slice(unsafe.StringData(key), len(key)) }

// getValue returns the value without its trailer. The key must not be deleted.
func (c change) getValue() []byte { return c.stored[:len(c.stored)-trailerSize] }

// modifyChanges returns the transaction's private copy of a bucket's changes.
func (tx *writeTx) modifyChanges(bucket int) *btree.Map[string, change] {
	if !tx.isCopied[bucket] {
		tx.isCopied[bucket], tx.overlay.buckets[bucket] = true, tx.overlay.buckets[bucket].Copy()
	}
	tx.changed = true
	return tx.overlay.buckets[bucket]
}

// setChange stores c under a copy of key. It retains c.stored.
func (tx *writeTx) setChange(bucket int, key []byte, c change) {
	changes, retainedKey := tx.modifyChanges(bucket), viewString(tx.retainScratch(append(tx.getScratch(), key...)))
	if previous, found := changes.Set(retainedKey, c); found && c.isNew && !previous.isNew {
		changes.Set(retainedKey, change{stored: c.stored})
	}
	tx.logRecord.appendChange(bucket, key, c.stored)
}

// deleteChange deletes key, whether it is in the overlay or in the file.
func (tx *writeTx) deleteChange(bucket int, key []byte) {
	if previous, _ := tx.overlay.buckets[bucket].Get(viewString(key)); !previous.isNew {
		tx.setChange(bucket, key, change{})
		return
	}
	tx.modifyChanges(bucket).Delete(viewString(key))
	tx.logRecord.appendChange(bucket, key, nil)
}

// writeTo applies the changes and the state to the file.
func (o *overlay) writeTo(boltTx *bolt.Tx) (err error) {
	for index, changes := range o.buckets {
		bucket := boltTx.Bucket([]byte(bucketNames[index]))
		if index != recordsBucket && index != keyIndexBucket {
			bucket.FillPercent = 0.95 // keys are mostly appended
		}
		changes.Scan(func(key string, c change) bool {
			switch {
			case isBlobKey(index, viewBytes(key)):
				err = writeBlob(bucket, viewBytes(key), c.stored)
			case c.stored == nil:
				err = bucket.Delete(viewBytes(key))
			default:
				err = bucket.Put(viewBytes(key), c.stored)
			}
			return err == nil
		})
		if err != nil {
			return err
		}
	}
	o.state.transactionID = uint64(boltTx.ID())
	stored := new(checksummer).appendTrailer(o.state.appendTo(nil), metaBucket, stateKey, 0)
	return boltTx.Bucket([]byte(bucketNames[metaBucket])).Put(stateKey, stored)
}

// writeBlob creates a blob or, if content is nil, deletes it.
func writeBlob(blobs *bolt.Bucket, key, content []byte) error {
	if content == nil {
		if found, _ := blobs.Cursor().Seek(key); !bytes.Equal(found, key) {
			return nil
		}
		return blobs.DeleteBucket(key)
	}
	blob, err := blobs.CreateBucket(key)
	if err != nil {
		return err
	}
	return blob.Put(blobKey, content)
}
