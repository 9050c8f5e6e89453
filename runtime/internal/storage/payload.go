package storage

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// maxInlineBytes is the size of the largest document that is stored in its entry's body.
	maxInlineBytes = 256 << 10
	// chunkSize is part of the stored format: changing it requires a new format version.
	chunkSize = 512 << 10
	// chunksPerRoundTrip keeps one large payload from blocking other commits.
	chunksPerRoundTrip = 8
	// stagingTTL is the time after which staged chunks expire, unless a commit persists them.
	stagingTTL = time.Hour
	// UploadBufferBytes is the memory that UploadDocument uses.
	UploadBufferBytes = 4 * chunkSize
)

// These follow a message's attachment prefix in the keys of its chunked payloads.
const (
	inputPrefix       = "in/"
	outputPrefix      = "out/"
	resultsFilePrefix = "results/"
)

// ErrPayloadDeleted means that a payload was deleted, with its message, while it was being read.
var ErrPayloadDeleted = errors.New("the stored document was deleted")

// Payload is a document. It is either Inline, or ChunkedBytes bytes in numbered records whose keys start with Prefix.
type Payload struct {
	Inline       []byte `json:"inline,omitzero"`
	Prefix       string `json:"prefix,omitzero"`
	ChunkedBytes int64  `json:"stored,omitzero"`
}

// Size returns the document's length in bytes.
func (p Payload) Size() int64 { return int64(len(p.Inline)) + p.ChunkedBytes }

func (p Payload) formatChunkKey(index int64) string { return fmt.Sprintf("%s%06d", p.Prefix, index) }

func (p Payload) hasSamePrefix(other Payload) bool { return p.Prefix == other.Prefix }

// newChunkedPayload returns an empty payload under keyPrefix. The nonce keeps
// a node that has lost its lease from overwriting the chunks of the new lease holder.
func newChunkedPayload(keyPrefix string) Payload {
	return Payload{Prefix: keyPrefix + rand.Text()[:13] + "/"}
}

// appendChunks extends p by data, and appends the new chunks to records. p.ChunkedBytes must be a multiple of chunkSize.
func (p *Payload) appendChunks(records []Record, data []byte) []Record {
	for chunk := range slices.Chunk(data, chunkSize) {
		records = append(records, Record{Key: p.formatChunkKey(p.ChunkedBytes / chunkSize), Value: chunk})
		p.ChunkedBytes += int64(len(chunk))
	}
	return records
}

// AddChunks stores data as a new chunked payload under keyPrefix.
func (b *Batch) AddChunks(keyPrefix string, data []byte) Payload {
	payload := newChunkedPayload(keyPrefix)
	b.chunks = payload.appendChunks(b.chunks, data)
	b.chunkPrefixes = append(b.chunkPrefixes, payload.Prefix)
	return payload
}

// chunkIfLarge returns payload, or, if it exceeds maxInlineBytes, a chunked copy attached to the entry with this id.
func (b *Batch) chunkIfLarge(id ID, keyPrefix string, payload Payload) Payload {
	if len(payload.Inline) <= maxInlineBytes {
		return payload
	}
	return b.AddChunks(id.AttachmentPrefix()+keyPrefix, payload.Inline)
}

// stageChunks moves batch.chunks to batch.commit. If they are too many for one
// commit, it writes them in advance with an expiry, which batch.commit then removes.
func (s *TenantStore) stageChunks(ctx context.Context, batch *Batch) error {
	if len(batch.chunks) <= chunksPerRoundTrip {
		batch.commit.Sets = append(batch.commit.Sets, batch.chunks...)
		batch.chunks, batch.chunkPrefixes = nil, nil
		return nil
	}
	expires := s.Now().Add(stagingTTL)
	maxBytes := batch.commit.MaxBytes
	for chunks := range slices.Chunk(batch.chunks, chunksPerRoundTrip) {
		for i := range chunks {
			chunks[i].Expires = expires
		}
		// The guards reject a duplicate, or a message for a full channel, before it is staged.
		if err := s.sendCommit(ctx, &queues.Commit{
			Sets: chunks, Draining: batch.commit.Draining, MaxBytes: maxBytes,
			DepthGuards: batch.commit.DepthGuards, VersionGuards: batch.commit.VersionGuards,
		}); err != nil {
			return err
		}
		// The quota applies to the tenant's size without this batch's own chunks.
		for i := 0; i < len(chunks) && maxBytes > 0; i++ {
			maxBytes += int64(len(chunks[i].Value))
		}
	}
	batch.commit.MaxBytes = maxBytes
	batch.commit.Persists = append(batch.commit.Persists, batch.chunkPrefixes...)
	batch.chunks, batch.chunkPrefixes = nil, nil
	return nil
}

// UploadDocument streams document into staged chunks for the new message with this id. They expire unless EnqueueMessage follows.
func (s *TenantStore) UploadDocument(ctx context.Context, id ID, document io.Reader) (Payload, error) {
	payload := newChunkedPayload(id.AttachmentPrefix() + inputPrefix)
	expires := s.Now().Add(stagingTTL)
	for isEOF := false; !isEOF; {
		// io.ReadFull returns io.ErrUnexpectedEOF both for a short last read and for a truncated stream.
		buffer := bytes.NewBuffer(make([]byte, 0, UploadBufferBytes+bytes.MinRead))
		size, err := buffer.ReadFrom(io.LimitReader(document, UploadBufferBytes))
		if err != nil {
			return payload, err
		}
		isEOF = size < UploadBufferBytes
		chunks := payload.appendChunks(nil, buffer.Bytes())
		for i := range chunks {
			chunks[i].Expires = expires
		}
		if err := s.sendCommit(ctx, &queues.Commit{Sets: chunks, MaxBytes: s.quota.maxBytes.Load()}); err != nil {
			return payload, err
		}
		if expires.Sub(s.Now()) < stagingTTL/2 {
			return payload, model.ErrInvalid.Errorf("the upload has taken more than %s: send a smaller file, or send it faster", model.Duration(stagingTTL/2))
		}
	}
	if payload.ChunkedBytes == 0 {
		return Payload{}, nil
	}
	return payload, nil
}
