package messaging

import (
	"bytes"
	"context"
	"crypto/sha256"
	"io"

	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// streamingThresholdBytes is the size above which a record file is stored while it is read, instead of being buffered.
const streamingThresholdBytes = 1 << 20

// SubmitStream is Submit for one message whose document is read from a stream of size bytes. size is -1 if it is unknown.
func (p *Producer) SubmitStream(ctx context.Context, sender Sender, s Submission, document io.Reader, size int64) (storage.ID, error) {
	return p.ReadAndSubmit(ctx, s, document, size, func(submissions []Submission) error {
		return p.Submit(ctx, sender, s.Options.IdempotencyKey, submissions)
	})
}

// ReadAndSubmit gives s an ID and its document, which it buffers or uploads, and then calls submit with it.
func (p *Producer) ReadAndSubmit(ctx context.Context, s Submission, document io.Reader, size int64, submit func([]Submission) error) (storage.ID, error) {
	limitName, limit, maxBufferedBytes := "document", p.Limits.Document, int64(p.Limits.Document)
	if channel, _ := p.Catalog.Lookup(ctx, s.Channel); channel != nil && model.ReadsRecords(channel.Settings.Processor) {
		limitName, limit, maxBufferedBytes = "record file", p.Limits.RecordFile, streamingThresholdBytes
	}
	if err := model.CheckSize(limitName, size, limit); err != nil {
		return storage.ID{}, err
	}
	document = &limitedReader{Reader: document, limitName: limitName, limit: limit}
	reservation := budget.GetReservation(ctx)
	buffered, err := reservation.ReadAll(document, size, maxBufferedBytes+1)
	if err != nil {
		return storage.ID{}, err
	}
	s.ID, s.Message.Document = storage.NewID(), buffered
	submissions := []Submission{s}
	if int64(len(buffered)) > maxBufferedBytes {
		if err := reservation.Grow(storage.UploadBufferBytes); err != nil {
			return storage.ID{}, err
		}
		err = p.uploadAndSubmit(ctx, submissions, io.MultiReader(bytes.NewReader(buffered), document), submit)
	} else {
		err = submit(submissions)
	}
	return submissions[0].ID, err
}

// uploadAndSubmit stores document in chunks and submits the one element of submissions. It deletes the chunks if no message refers to them.
func (p *Producer) uploadAndSubmit(ctx context.Context, submissions []Submission, document io.Reader, submit func([]Submission) error) (err error) {
	s, digest := &submissions[0], sha256.New()
	uploadID := s.ID
	if s.Options.IdempotencyKey != "" {
		document = io.TeeReader(document, digest)
	}
	s.uploadedDocument, err = p.Store.UploadDocument(ctx, uploadID, document)
	isOrphaned := err != nil
	if err == nil {
		s.documentDigest = digest.Sum(nil)
		err = submit(submissions)
		// After an outage, a shutdown or an error with no code, the message may have been stored.
		code := model.CodeOf(err)
		isOrphaned = s.ID != uploadID || (code != "" && code != model.ErrUnavailable && code != model.ErrClosed)
	}
	if isOrphaned {
		var batch storage.Batch
		batch.DeletePrefix(uploadID.AttachmentPrefix())
		batch.MarkDraining()
		_ = p.Store.Commit(context.WithoutCancel(ctx), &batch) // If this fails, the chunks expire.
	}
	return err
}

// limitedReader returns ErrTooLarge once more than limit bytes have been read.
type limitedReader struct {
	io.Reader
	limitName string
	limit     model.Size
	bytesRead int64
}

func (r *limitedReader) Read(p []byte) (n int, err error) {
	n, err = r.Reader.Read(p)
	r.bytesRead += int64(n)
	if r.bytesRead > int64(r.limit) {
		return 0, model.ErrTooLarge.Errorf("the stream is past the %s limit of %s: send less, or raise the limit", r.limitName, r.limit)
	}
	return n, err
}
