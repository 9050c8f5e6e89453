package messaging

import (
	"context"
	"strings"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// A payload reference is a message ID followed by one of these suffixes.
const (
	resultsSuffix  = "-results"
	documentSuffix = "-document"
	inputSuffix    = "-input"
)

// FormatResultsRef returns the payload reference of a message's results file.
func FormatResultsRef(id storage.ID) string { return id.String() + resultsSuffix }

func (o *Outcomes) exceedsDocumentLimit(payload storage.Payload) bool {
	return payload.ChunkedBytes > int64(o.Limits.Document)
}

// LoadDocument reads all of payload. It returns nil if payload exceeds the document limit.
func (o *Outcomes) LoadDocument(ctx context.Context, payload storage.Payload) ([]byte, error) {
	if o.exceedsDocumentLimit(payload) {
		return nil, nil
	}
	return o.Store.LoadPayload(ctx, payload)
}

// OpenPayload opens the stored file that ref names. It is readable until ctx ends, or its message is redriven or deleted.
func (o *Outcomes) OpenPayload(ctx context.Context, ref string) (model.Payload, error) {
	id, _, _ := strings.Cut(ref, "-")
	entry, err := o.LookupEntry(ctx, id)
	if err != nil {
		return model.Payload{}, err
	}
	var payload storage.Payload
	var contentType string
	switch ref[len(id):] {
	case resultsSuffix:
		payload, contentType = entry.Outcome.ResultsFile, storage.ResultsFileContentType
	case documentSuffix:
		payload, contentType = entry.Outcome.Document, entry.Outcome.ContentType
	case inputSuffix:
		payload, contentType = entry.Envelope.Document, entry.Envelope.ContentType
	}
	// An unread copy does not own the files of the original entry, which has been deleted.
	if payload.Prefix == "" || entry.Kind == storage.QueueUnread {
		return model.Payload{}, model.ErrNotFound.Errorf("there is no payload %.64q: the reference is wrong, or its message has been redriven or purged", ref)
	}
	return model.Payload{SectionReader: o.Store.OpenPayload(ctx, payload), ContentType: contentType}, nil
}
