package model

import "time"

// LogKind is the origin of a LogEntry. A guest cannot choose it.
type LogKind string

// The kinds of LogEntry.
const (
	// LogGuest is a line that a processor logged.
	LogGuest LogKind = "guest"
	// LogFailure reports a message that was moved to the failure queue.
	LogFailure LogKind = "failure"
	// LogDropped reports lines that were not kept.
	LogDropped LogKind = "dropped"
)

// LogEntry is one line of a tenant's log. Control characters in its Text are escaped, except line feeds.
type LogEntry struct {
	LogLine
	// Kind is guest, failure or dropped.
	Kind LogKind `json:"kind"`
	Node string  `json:"node,omitzero"`
	// ID is the id of the message.
	ID string `json:"id,omitzero"`
	// Stored is true if the message was stored when the line was logged. It is false for a call, whose ID has no status.
	Stored bool `json:"stored,omitzero"`
	// Dropped is the number of lines that an entry of kind LogDropped replaces, if that is known.
	Dropped int64 `json:"dropped,omitzero"`
}

// LogOptions selects entries of a tenant's log.
type LogOptions struct {
	// Channels, unless nil, lists the only channels to report.
	Channels []string
	// Cursor is the Next of the previous page. Without it, the page has the latest entries.
	Cursor string
	// Limit is the maximum number of entries, up to 1000. Default 100.
	Limit int
	// Wait is how long to wait for an entry if there is none.
	Wait time.Duration
}
