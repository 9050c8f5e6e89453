package storage

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

func cutInputPrefix(document []byte) []byte {
	return document[:min(len(document), model.InputPrefixBytes)]
}

// GetInputPrefix returns the first model.InputPrefixBytes of the input, without a read from the store.
func (e *Envelope) GetInputPrefix() []byte {
	if len(e.Document.Inline) > 0 {
		return cutInputPrefix(e.Document.Inline)
	}
	return e.InputPrefix
}

// GetInputSize returns the length that the input had, even if only a part of it is stored.
func (e *Envelope) GetInputSize() int64 {
	return cmp.Or(e.InputSize, e.Document.Size(), int64(len(e.InputPrefix)))
}

// SetUploadedDocument sets the input to uploaded, a result of UploadDocument. head is at least its first model.InputPrefixBytes.
func (e *Envelope) SetUploadedDocument(uploaded Payload, head []byte) {
	e.Document, e.InputPrefix = uploaded, cutInputPrefix(head)
}

// chunkInputIfLarge applies chunkIfLarge to the input of entry, and keeps its prefix in the entry.
func (b *Batch) chunkInputIfLarge(entry *Entry) {
	if envelope := &entry.Envelope; len(envelope.Document.Inline) > maxInlineBytes {
		envelope.InputPrefix = envelope.GetInputPrefix()
		envelope.Document = b.chunkIfLarge(entry.ID, inputPrefix, envelope.Document)
	}
}

// retainSearchFields copies from input what a search needs of a message that does not keep its whole input.
func (e *Envelope) retainSearchFields(input *Envelope) {
	e.ContentType, e.Registers, e.IndexedValues = input.ContentType, input.Registers, input.IndexedValues
	e.InputPrefix = input.GetInputPrefix()
	if size := input.GetInputSize(); size > int64(len(e.InputPrefix)) {
		e.InputSize = size
	}
}

// ReplaceDocument sets the input to document.
func (e *Envelope) ReplaceDocument(document []byte) {
	e.Document, e.InputPrefix, e.InputSize = Payload{Inline: document}, nil, 0
}

// RedriveEditedMessage is RedriveMessage with restart, for a message whose envelope is replaced by edited.
func (b *Batch) RedriveEditedMessage(entry *Entry, edited *Envelope, record *model.EditRecord) {
	if previous := entry.Envelope.Document; previous.Prefix != "" && !previous.hasSamePrefix(edited.Document) {
		b.DeletePrefix(previous.Prefix)
	}
	updated := *entry
	updated.Envelope, updated.edit = *edited, record
	b.chunkInputIfLarge(&updated)
	b.RedriveMessage(&updated, true)
	b.commit.Moves[len(b.commit.Moves)-1].Tags = edited.appendTags([]queues.Tag{}, entry.Channel)
}

// GetSearchTime returns when the message finished or, if it has not, when it was accepted.
func (e *Entry) GetSearchTime() time.Time {
	if e.IsFinished() {
		return e.Added
	}
	return e.Created
}

// GetLastError returns the error of the message's outcome or, if it has none, of its last attempt.
func (e *Entry) GetLastError() string {
	if e.IsFinished() {
		return e.Outcome.Error
	}
	return e.Progress.LastError
}
