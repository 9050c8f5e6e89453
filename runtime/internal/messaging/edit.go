package messaging

import (
	"bytes"
	"context"
	"maps"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// RedriveEdited applies edit to the input of a failed message, validates the result as Submit does, and restarts the message.
// An invalid edit leaves the message unchanged, and is not stored in fallout.
func (p *Producer) RedriveEdited(ctx context.Context, sender Sender, outcomes *Outcomes, id string, edit *model.InputEdit) error {
	if edit.Document == nil && edit.ContentType == "" && edit.Registers == nil {
		return model.ErrInvalid.Errorf("the edit replaces nothing: give a document, a content type or registers, or redrive without an edit")
	}
	return outcomes.UpdateMessage(ctx, id, func(ctx context.Context, entry *storage.Entry) error {
		if entry.Kind != storage.QueueFailure {
			return model.ErrConflict.Errorf("the message %s is in the queue %q: only one in \"failure\" can be edited", id, entry.Kind)
		}
		storedDocument, err := outcomes.LoadDocument(ctx, entry.Envelope.Document)
		if err != nil && edit.Document == nil {
			return err
		}
		edited, replaced := applyEdit(entry.Envelope, storedDocument, edit)
		s := Submission{Channel: entry.Channel, Message: edited.ToMessage(storedDocument)}
		if edit.Document != nil {
			s.Message.Document = edit.Document
		}
		if err := p.validateSubmission(ctx, sender, &s); err != nil {
			return err
		}
		edited.ValidatedRules = s.target.ValidationHash
		edited.IndexedValues = storage.ExtractIndexedValues(s.target.Settings.Index, s.Message.Document, s.Message.Registers)
		var batch storage.Batch
		batch.ExpectOwnership(entry)
		batch.RedriveEditedMessage(entry, &edited, &model.EditRecord{Time: p.Store.Now().UTC(), Principal: sender.Principal, Replaced: replaced})
		if edited.Document.Size()+int64(edited.Registers.Size()) > entry.Envelope.Document.Size()+int64(entry.Envelope.Registers.Size()) {
			batch.EnforceQuota()
		}
		return p.Store.Commit(ctx, &batch)
	})
}

// applyEdit returns the edited copy of envelope, whose document is storedDocument, and the names of the parts that differ.
func applyEdit(envelope storage.Envelope, storedDocument []byte, edit *model.InputEdit) (edited storage.Envelope, replaced []string) {
	if edit.Document != nil {
		if !bytes.Equal(edit.Document, storedDocument) {
			replaced = append(replaced, "document")
		}
		envelope.ReplaceDocument(edit.Document)
		envelope.Damage = ""
	}
	if edit.ContentType != "" && edit.ContentType != envelope.ContentType {
		envelope.ContentType, replaced = edit.ContentType, append(replaced, "contentType")
	}
	if edit.Registers != nil && !maps.Equal(edit.Registers, envelope.Registers) {
		envelope.Registers, replaced = edit.Registers, append(replaced, "registers")
	}
	return envelope, replaced
}
