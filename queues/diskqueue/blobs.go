package diskqueue

import "bytes"

const (
	maxInlineBodyBytes  = 128
	maxInlineValueBytes = 1024
	// maxBlobBytes bounds a shared blob, and so the space that one long-lived entry can pin.
	maxBlobBytes = 64 << 10
)

// blobBuilder accumulates the bodies that share one blob.
type blobBuilder struct {
	blobID uint64
	parts  [][]byte
	size   int
}

// storeBody returns a small body inline, and appends a larger one to builder.
func (tx *writeTx) storeBody(builder *blobBuilder, body []byte) payload {
	if len(body) <= maxInlineBodyBytes {
		return payload{size: uint64(len(body)), inline: body}
	}
	if builder.size+len(body) > maxBlobBytes {
		tx.flushBlob(builder)
	}
	if builder.size == 0 {
		builder.blobID = tx.nextSequence()
	}
	packed := payload{size: uint64(len(body)), blobID: builder.blobID, offset: uint64(builder.size)}
	builder.parts = append(builder.parts, body)
	builder.size += len(body)
	tx.blobRefDeltas[builder.blobID]++
	return packed
}

// storeValue returns a small record value inline, and writes a larger one to a blob of its own.
func (tx *writeTx) storeValue(value []byte) payload {
	if len(value) <= maxInlineValueBytes {
		return payload{size: uint64(len(value)), inline: value}
	}
	var builder blobBuilder
	packed := tx.storeBody(&builder, value)
	tx.flushBlob(&builder)
	return packed
}

// flushBlob writes the blob in builder, if it has one, and resets builder.
func (tx *writeTx) flushBlob(builder *blobBuilder) {
	if builder.size == 0 {
		return
	}
	content := builder.parts[0]
	// A transaction that is not logged is written to the file before its caller can reuse the bytes.
	if isLogged := tx.logRecord != nil && builder.size <= maxLogRecordBytes; isLogged || len(builder.parts) > 1 {
		content = bytes.Join(builder.parts, nil)
	}
	tx.setChange(blobsBucket, numberKey(builder.blobID), change{stored: content, isNew: true})
	*builder = blobBuilder{parts: builder.parts[:0]}
}

func (tx *writeTx) releasePayload(p payload) {
	if p.blobID != 0 {
		tx.blobRefDeltas[p.blobID]--
	}
}

// saveBlobRefCounts stores the changed reference counts, and deletes the unreferenced blobs.
func (tx *writeTx) saveBlobRefCounts() {
	for blob, delta := range tx.blobRefDeltas {
		key := refCountKey(blob)
		d := decoder{rest: tx.get(blobsBucket, key)}
		if refCount := d.readInt() + delta; refCount > 0 {
			tx.put(blobsBucket, key, appendUvarints(nil, uint64(refCount)))
			continue
		}
		tx.delete(blobsBucket, key)
		tx.deleteChange(blobsBucket, numberKey(blob))
	}
}
