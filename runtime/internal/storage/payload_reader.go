package storage

import (
	"context"
	"io"

	"github.com/sluice/sluice/runtime/internal/budget"
)

// OpenPayload returns a reader that fetches the chunks of payload on demand, or nil if payload is inline.
func (s *TenantStore) OpenPayload(ctx context.Context, payload Payload) *io.SectionReader {
	if payload.Prefix == "" {
		return nil
	}
	return io.NewSectionReader(&chunkReader{ctx: ctx, store: s, payload: payload}, 0, payload.ChunkedBytes)
}

// LoadPayload returns the whole content of payload, which must not be modified.
// It is charged to the budget.Reservation of ctx, if there is one.
func (s *TenantStore) LoadPayload(ctx context.Context, payload Payload) ([]byte, error) {
	if payload.Size() > budget.UnchargedBytes {
		if err := budget.GetReservation(ctx).Grow(payload.Size()); err != nil {
			return nil, err
		}
	}
	if payload.Prefix == "" {
		return payload.Inline, nil
	}
	// The cap keeps a damaged ChunkedBytes from causing a huge allocation.
	const maxPreallocatedBytes = 64 << 20
	content := make([]byte, 0, min(payload.ChunkedBytes, maxPreallocatedBytes))
	for int64(len(content)) < payload.ChunkedBytes {
		chunks, err := s.readChunks(ctx, payload, int64(len(content))/chunkSize, chunksPerRoundTrip)
		if err != nil {
			return nil, err
		}
		for _, chunk := range chunks {
			content = append(content, chunk.Value...)
		}
	}
	return content, nil
}

// readChunks returns up to maxCount chunks of payload, starting at firstIndex.
func (s *TenantStore) readChunks(ctx context.Context, payload Payload, firstIndex, maxCount int64) ([]Record, error) {
	var keys []string
	for index := firstIndex; index < firstIndex+maxCount && index*chunkSize < payload.ChunkedBytes; index++ {
		keys = append(keys, payload.formatChunkKey(index))
	}
	chunks, err := s.GetRecords(ctx, keys...)
	if err != nil {
		return nil, err
	}
	for i, chunk := range chunks {
		// The last chunk is longer than expected if a commit has appended to the payload since its size was read.
		expectedSize := min(chunkSize, payload.ChunkedBytes-(firstIndex+int64(i))*chunkSize)
		if int64(len(chunk.Value)) < expectedSize {
			return nil, ErrPayloadDeleted
		}
		chunks[i].Value = chunk.Value[:expectedSize]
	}
	return chunks, nil
}

// chunkReader caches the chunks that it last fetched, so that small sequential reads are cheap. It is not safe for concurrent use.
type chunkReader struct {
	ctx     context.Context
	store   *TenantStore
	payload Payload
	// firstIndex is the index in payload of cached[0].
	firstIndex int64
	cached     []Record
}

func (r *chunkReader) ReadAt(buffer []byte, offset int64) (n int, err error) {
	for n < len(buffer) {
		if offset >= r.payload.ChunkedBytes {
			return n, io.EOF
		}
		index := offset / chunkSize
		if index < r.firstIndex || index >= r.firstIndex+int64(len(r.cached)) {
			chunkCount := min(int64(len(buffer)-n)/chunkSize+1, chunksPerRoundTrip)
			r.firstIndex = index
			r.cached, err = r.store.readChunks(r.ctx, r.payload, index, chunkCount)
			if err != nil {
				return n, err
			}
		}
		copiedBytes := copy(buffer[n:], r.cached[index-r.firstIndex].Value[offset%chunkSize:])
		n += copiedBytes
		offset += int64(copiedBytes)
	}
	return n, nil
}
