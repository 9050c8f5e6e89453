package model

// Queue names one of a channel's queues.
type Queue string

// The queues. The first two hold unfinished messages.
const (
	QueueWork      Queue = "work"
	QueueDeferred  Queue = "deferred"
	QueueSuccess   Queue = "success"
	QueueFailure   Queue = "failure"
	QueueFallout   Queue = "fallout"
	QueueCancelled Queue = "cancelled"
)

// Queues lists all values of the type.
var Queues = []Queue{QueueWork, QueueDeferred, QueueSuccess, QueueFailure, QueueFallout, QueueCancelled}

// Item is a stored message with its status.
type Item struct {
	Status
	// Queue holds the message. It is empty if only a request's unread outcome remains.
	Queue Queue
	// Input is the message as it was sent. InputTruncated is set if its document is only the start of the InputSize bytes:
	// 1 KiB for a success or a search result, and 64 KiB in fallout.
	Input          Message
	InputSize      int64
	InputTruncated bool
	// Preview is the start of the input as one short line of text.
	Preview string
	// Indexed holds the message's value for each field of its channel's index setting.
	Indexed map[string]string
	// SentTo is the channel that a message in the tenant's fallout queue named.
	SentTo string
	// InputRef names, in place of its document, an input that is past the document limit.
	InputRef string
	// Omitted is set in a list when a document was too large to include. Outcomes.Get returns it.
	Omitted bool
}

// PageOptions select part of a list.
type PageOptions struct {
	// Cursor is the Next of the page before.
	Cursor string
	// Limit is at most 1,000. Default 100.
	Limit int
}

// Size returns Limit or its default, and an error if it is out of range.
func (o PageOptions) Size() (int, error) {
	if o.Limit == 0 {
		return 100, nil
	}
	return o.Limit, checkRange("limit", o.Limit, 1, 1000)
}

// Page is part of a list.
type Page[T any] struct {
	Items []T
	// Next is empty on the last page.
	Next string
}
