package storage

import (
	"context"
	"slices"
	"strconv"

	"github.com/sluice/sluice/runtime/model"
)

// ResultsFileContentType is the content type of Outcome.ResultsFile.
const ResultsFileContentType = "text/csv; charset=utf-8"

// FileProgress is the cumulative result of the committed batches of a record file.
type FileProgress struct {
	// Position tells the processor where to resume. It is opaque to this package.
	Position []byte `json:"position"`
	model.Progress
	Output      Payload `json:"output,omitzero"`
	ResultsFile Payload `json:"results,omitzero"`
}

// AppendOutput adds writes to batch that append data to output, the chunked output of the message with this id.
// It returns the extended payload. batch must include ExpectOwnership for the message.
func (s *TenantStore) AppendOutput(ctx context.Context, batch *Batch, id ID, output Payload, data []byte) (Payload, error) {
	return s.appendToPayload(ctx, batch, id, outputPrefix, output, data)
}

// AppendResultsFile is AppendOutput for the results file.
func (s *TenantStore) AppendResultsFile(ctx context.Context, batch *Batch, id ID, resultsFile Payload, data []byte) (Payload, error) {
	return s.appendToPayload(ctx, batch, id, resultsFilePrefix, resultsFile, data)
}

// appendToPayload overwrites the last chunk, so it must not stage its chunks: staging does not check the batch's lease guard.
func (s *TenantStore) appendToPayload(ctx context.Context, batch *Batch, id ID, keyPrefix string, payload Payload, data []byte) (Payload, error) {
	if len(data) == 0 {
		return payload, nil
	}
	if payload.Prefix == "" {
		payload = newChunkedPayload(id.AttachmentPrefix() + keyPrefix)
	}
	if partialBytes := payload.ChunkedBytes % chunkSize; partialBytes > 0 {
		chunks, err := s.readChunks(ctx, payload, payload.ChunkedBytes/chunkSize, 1)
		if err != nil {
			return payload, err
		}
		data = slices.Concat(chunks[0].Value, data)
		payload.ChunkedBytes -= partialBytes
	}
	batch.commit.Sets = payload.appendChunks(batch.commit.Sets, data)
	return payload, nil
}

// AcceptedRecords holds the records that a record file had accepted before it was redriven to run its rejected records.
type AcceptedRecords struct {
	Count int64 `json:"count"`
	// Output is those records as JSON Lines. It is never inline, and later batches append to the same chunks.
	Output Payload `json:"output,omitzero"`
}

// retainAcceptedRecords returns the records that a redrive of entry must keep, or nil.
// A restart keeps them too, because by then the entry's input is only the rejected records.
func (b *Batch) retainAcceptedRecords(entry *Entry) *AcceptedRecords {
	outcome := &entry.Outcome
	if !outcome.IsSuccess() {
		return entry.Progress.Accepted
	}
	count, err := strconv.ParseInt(outcome.ReturnedRegisters[model.AcceptedRegister], 10, 64)
	if err != nil {
		return nil
	}
	accepted := &AcceptedRecords{Count: count}
	switch {
	case outcome.ContentType != model.TypeJSONLines:
	case len(outcome.Document.Inline) > 0:
		accepted.Output = b.AddChunks(entry.ID.AttachmentPrefix()+outputPrefix, outcome.Document.Inline)
	default:
		accepted.Output = outcome.Document
	}
	return accepted
}

// GetAccepted returns Progress.Accepted, or the zero value if that is nil.
func (e *Entry) GetAccepted() AcceptedRecords {
	if e.Progress.Accepted == nil {
		return AcceptedRecords{}
	}
	return *e.Progress.Accepted
}
