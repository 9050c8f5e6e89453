package model

// SourceItem is one message from a source.
type SourceItem struct {
	Message Message
	// Position is what the source needs to resume after this item. It is stored in the same commit as the message.
	Position string
	// Rejection, unless nil, stores the message as a failure with this error, for an item that the source cannot convert.
	Rejection error
}

// SourceState says whether a source is delivering its items.
type SourceState string

// The states of a source.
const (
	SourceRunning SourceState = "running"
	// SourceBlocked is a source whose channel is paused or full.
	SourceBlocked SourceState = "blocked"
	// SourceFailing is a source that is being restarted after an error.
	SourceFailing SourceState = "failing"
	// SourceStopped is a source that has reached its end.
	SourceStopped SourceState = "stopped"
)

// SourceStates lists all values of the type.
var SourceStates = []SourceState{SourceRunning, SourceBlocked, SourceFailing, SourceStopped}

// SourceStatus describes a source on one node.
type SourceStatus struct {
	Tenant  string      `json:"tenant"`
	Name    string      `json:"name"`
	Channel string      `json:"channel"`
	State   SourceState `json:"state"`
	// Detail is the reason that the source is blocked or failing. It may name the host's paths and servers.
	Detail string `json:"detail,omitzero"`
	// Emitted and Rejected count this node's items since it started.
	Emitted  uint64 `json:"emitted"`
	Rejected uint64 `json:"rejected"`
}
