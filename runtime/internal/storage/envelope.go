package storage

import (
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// Envelope is the input of a message, with the options and the origin that it was submitted with.
type Envelope struct {
	Document    Payload
	ContentType string
	Registers   abi.Registers
	// InputPrefix is the start of the input, if Document is chunked or is no longer stored.
	InputPrefix []byte
	// InputSize is the length that the input had, if it is no longer stored in full, and otherwise 0.
	InputSize int64
	// IndexedValues each give the entry a tag while the message is stored.
	IndexedValues []IndexedValue
	// SentTo is the channel that a message in the tenant's fallout queue named.
	SentTo string

	Principal string
	Priority  int
	OrderKey  string
	// ParentID is the message that sent this one, and HopCount the length of that chain of messages.
	ParentID ID
	HopCount int
	// IsRouted is true if a route of the parent sent the message.
	IsRouted bool
	// TraceContext is the sender's encoded trace context, if any.
	TraceContext string
	// RestartCount is the number of times that the message was redriven with restart.
	RestartCount int
	// ValidatedRules identifies the channel's validation rules that the message passed, or is 0 if it was not validated.
	ValidatedRules int64
	// IsRequest is true if the outcome is kept for the sender.
	IsRequest bool
	// ListenDeadline, unless zero, is when the sender of a request stops waiting for its outcome.
	ListenDeadline time.Time
	// Expires is when the message is cancelled if it has not started. For a deferred message it is the reply deadline.
	Expires time.Time
	// AwaitingChannel is the channel of the parent of a synchronous request, if that is a queued message. It waits until AwaitDeadline.
	AwaitingChannel string
	AwaitDeadline   time.Time
	// IsAwaited replaces them in format 1, whose parent reads the request's entry when it is woken.
	IsAwaited bool

	// NotifyConfig and NotifyKey identify the notification that started the message, if one did.
	NotifyConfig, NotifyKey string
	// Damage, unless empty, says why the stored message could not be decoded. Such a message never runs.
	Damage string
}

// ToMessage returns the public form of the envelope. document is the loaded content of e.Document.
func (e *Envelope) ToMessage(document []byte) model.Message {
	return model.Message{Document: document, ContentType: e.ContentType, Registers: e.Registers}
}
