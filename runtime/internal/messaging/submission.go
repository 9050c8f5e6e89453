package messaging

import (
	"time"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Submission is a message to enqueue.
type Submission struct {
	// ID is generated if it is zero.
	ID      storage.ID
	Channel string
	Message model.Message
	// Options holds only EmitOptions, unless IsRequest is true.
	Options   model.RequestOptions
	IsRequest bool
	// HasSyncCaller is true for a request whose sender waits in memory, and so confirms a reply.
	HasSyncCaller bool
	// AwaitingChannel is set for a request whose sender, a queued message of that channel, waits for it until AwaitDeadline.
	AwaitingChannel string
	AwaitDeadline   time.Time
	// CanRunEarly is true if that sender has nothing uncommitted that the request could depend on or overtake.
	CanRunEarly bool

	// target is set by validation.
	target *catalog.Channel
	// uploadedDocument, if set, is the document, already stored in chunks.
	uploadedDocument storage.Payload
	// documentDigest is the document's SHA-256, or nil if that has not been computed.
	documentDigest []byte
}

// newEnvelope returns an envelope with only the message and its origin, which is what a rejected message keeps.
func (s *Submission) newEnvelope(origin Origin) storage.Envelope {
	envelope := storage.Envelope{
		Document: storage.Payload{Inline: s.Message.Document}, ContentType: s.Message.ContentType, Registers: s.Message.Registers,
		Principal: origin.Principal, ParentID: origin.ParentID, HopCount: origin.HopCount, TraceContext: origin.TraceContext,
	}
	if s.target != nil {
		envelope.IndexedValues = storage.ExtractIndexedValues(s.target.Settings.Index, s.Message.Document, s.Message.Registers)
	}
	return envelope
}

// newAcceptedEnvelope is newEnvelope with the delivery options of a validated submission.
func (s *Submission) newAcceptedEnvelope(origin Origin, now time.Time) storage.Envelope {
	envelope := s.newEnvelope(origin)
	if s.uploadedDocument.Prefix != "" {
		envelope.SetUploadedDocument(s.uploadedDocument, s.Message.Document)
	}
	envelope.Priority, envelope.OrderKey = s.Options.EffectivePriority(), s.Options.OrderKey
	envelope.ValidatedRules, envelope.IsRequest = s.target.ValidationHash, s.IsRequest
	envelope.AwaitingChannel, envelope.AwaitDeadline = s.AwaitingChannel, s.AwaitDeadline
	if s.Options.TTL > 0 {
		envelope.Expires = now.Add(s.Options.TTL)
	}
	if s.HasSyncCaller {
		envelope.ListenDeadline = now.Add(s.Options.Timeout)
	}
	return envelope
}
