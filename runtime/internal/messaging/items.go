package messaging

import (
	"bytes"
	"context"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// maxPreviewBytes is the length of model.Item.Preview.
const maxPreviewBytes = 200

// SummarizeItem returns entry as an element of a list: without its execution history and its chunked documents.
func (o *Outcomes) SummarizeItem(entry *storage.Entry) model.Item {
	item := newItem(entry, o.summarizeEntry(entry), entry.Envelope.Document.Inline)
	item.Omitted = entry.Envelope.Document.ChunkedBytes+entry.Outcome.Document.ChunkedBytes > 0
	if err := checkReadable(entry); err != nil {
		item.Input, item.Preview, item.ErrorDetail = model.Message{}, "", err.Error()
	}
	return item
}

// AbbreviateItem is SummarizeItem with no document over model.InputPrefixBytes. The item shares no bytes with entry.
func (o *Outcomes) AbbreviateItem(entry *storage.Entry) model.Item {
	item := o.SummarizeItem(entry)
	if entry.Envelope.Document.Size() > model.InputPrefixBytes && checkReadable(entry) == nil {
		item.Input.Document, item.InputTruncated = trimPartialRune(entry.Envelope.GetInputPrefix()), true
	}
	item.Omitted = entry.Outcome.Document.Size() > model.InputPrefixBytes
	if item.Omitted {
		item.Document = nil
	}
	item.Input.Document, item.Document = bytes.Clone(item.Input.Document), bytes.Clone(item.Document)
	return item
}

// newItem combines status with the input of entry. document is the loaded content of its Envelope.Document.
func newItem(entry *storage.Entry, status model.Status, document []byte) model.Item {
	envelope := &entry.Envelope
	if envelope.Document.Size() == 0 {
		document = envelope.InputPrefix
	}
	item := model.Item{
		Status: status, Queue: GetQueue(entry), Input: envelope.ToMessage(document), InputSize: envelope.GetInputSize(),
		Preview: formatPreview(envelope.GetInputPrefix()), SentTo: envelope.SentTo,
	}
	if envelope.Document.Prefix == "" && int64(len(document)) < item.InputSize {
		item.Input.Document, item.InputTruncated = trimPartialRune(document), true
	}
	if len(envelope.IndexedValues) > 0 {
		item.Indexed = map[string]string{}
	}
	for _, indexed := range envelope.IndexedValues {
		item.Indexed[indexed.Field] = indexed.Value
	}
	return item
}

// GetQueue returns the queue that holds a message, or "" if only the unread copy of its outcome remains.
func GetQueue(entry *storage.Entry) model.Queue {
	if entry.Kind == storage.QueueUnread {
		return ""
	}
	return model.Queue(entry.Kind)
}

// trimPartialRune removes the incomplete character that a cut leaves at the end of UTF-8 text. It returns other bytes unchanged.
func trimPartialRune(prefix []byte) []byte {
	for end := len(prefix); end > max(len(prefix)-utf8.UTFMax, 0); end-- {
		if utf8.Valid(prefix[:end]) {
			return prefix[:end]
		}
	}
	return prefix
}

// formatPreview returns the start of a document on one line, with one space for each run of white space and control characters.
func formatPreview(prefix []byte) string {
	words := strings.FieldsFunc(string(prefix), func(char rune) bool { return unicode.IsSpace(char) || unicode.IsControl(char) })
	return truncate.Text(strings.Join(words, " "), maxPreviewBytes)
}

// DeleteEntry removes a finished message. It is an update for UpdateMessage.
func (o *Outcomes) DeleteEntry(ctx context.Context, entry *storage.Entry) error {
	if !entry.IsFinished() {
		return model.ErrConflict.Errorf("the message %s has not finished, so it cannot be deleted: cancel it first", entry.ID)
	}
	var batch storage.Batch
	if entry.Kind != storage.QueueUnread {
		batch.ExpectOwnership(entry)
		batch.DiscardEntry(entry)
	}
	if entry.Envelope.IsRequest {
		batch.RemoveEntry(entry.ID.CompanionID())
	}
	return o.Store.Commit(ctx, &batch)
}

// GetState returns the state of entry.
func (o *Outcomes) GetState(entry *storage.Entry) model.State {
	if entry.Kind == storage.QueueSuccess {
		return model.Succeeded
	}
	return o.summarizeEntry(entry).State
}
