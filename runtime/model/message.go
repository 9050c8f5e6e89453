package model

import (
	"io"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/fieldpath"
)

// Message is what a channel processes. The runtime does not change it, and the
// sender must not until the call or emit has returned.
type Message struct {
	Document    []byte
	ContentType string
	Registers   abi.Registers
}

// Check returns an error if the message is invalid.
func (m Message) Check(limits Limits) error {
	if err := CheckSize("document", int64(len(m.Document)), limits.Document); err != nil {
		return err
	}
	if err := abi.CheckContentType(m.ContentType); err != nil {
		return fieldpath.Wrap("contentType", ErrInvalid.Errorf("%w", err))
	}
	if len(m.Registers) == 0 {
		return nil
	}
	for name, value := range m.Registers {
		if err := abi.CheckRegister(name, value); err != nil {
			return fieldpath.Wrap("registers."+name, ErrInvalid.Errorf("%w", err))
		}
		if abi.Namespace(name) == abi.NamespaceReturn {
			return fieldpath.Wrap("registers."+name, ErrInvalid.Errorf("the register %q cannot be sent, since return.* starts empty in the channel: use another namespace", name))
		}
	}
	return fieldpath.Wrap("registers", CheckSize("registers", int64(m.Registers.Size()), limits.Registers))
}

// Result is the outcome of a message.
type Result struct {
	// Edges starts with success, fail_operation, notfound, timeout or cancelled.
	Edges       abi.Edges
	Document    []byte
	ContentType string
	// Registers holds the channel's return.* registers under the response
	// namespace: return.total is called.total.
	Registers abi.Registers
	// ErrorDetail is the error message, when the first edge is not success.
	ErrorDetail string
	// Logs holds the latest lines of a stored message, or of a call that asked for them.
	Logs []LogLine
}

// Took reports whether the outcome has this edge.
func (r Result) Took(edge string) bool { return r.Edges.Took(edge) }

// Succeeded reports whether the outcome has the edge success.
func (r Result) Succeeded() bool { return r.Took(abi.EdgeSuccess) }

// State is the lifecycle state of a stored message.
type State string

// The states. The last three are final, unless a failure is redriven.
const (
	Queued    State = "queued"
	Running   State = "running"
	Waiting   State = "waiting"
	Succeeded State = "succeeded"
	Failed    State = "failed"
	Cancelled State = "cancelled"
)

// Final reports whether a message in this state has an outcome.
func (s State) Final() bool { return s == Succeeded || s == Failed || s == Cancelled }

// Status describes a stored message.
type Status struct {
	ID      string
	Channel string
	State   State
	// Attempts counts the runs that have started, the current one too.
	Attempts int
	// Created is when the message was accepted; Finished is zero until its state is final.
	Created, Finished time.Time
	// NotBefore is when a delayed or retrying message is due, or a waiting one times out.
	NotBefore time.Time
	// Progress is set from the first committed batch of a record file until the file is finished.
	Progress *Progress
	// PayloadRef names the results file, if there are record errors. DocumentRef
	// names, in place of Document, a result that is past the document limit.
	PayloadRef, DocumentRef string
	// WaitingFor is set while the state is waiting. Of several waits and requests, it is the one that times out first.
	WaitingFor *Wait
	// Awaits lists every wait, request and timer of a waiting message. A page of a queue omits it.
	Awaits []Wait
	// Version is the module version that a message with a checkpoint is pinned to.
	Version string
	// Limited is set while flow control keeps a queued message from starting.
	Limited *Limited
	// Parent is the id of the message that caused this one.
	Parent string
	// Children holds the ids of the first messages that it caused.
	Children []string
	// History holds its most recent attempts, except the last.
	History []Attempt
	// BlockedBy is the id of the earlier message with the same ordering key that blocks this one.
	BlockedBy string
	// Warnings say, while the state is queued, what about the channel keeps the message from running or being routed.
	Warnings []string
	// Result has edges once the state is final, and a document if one was
	// written. Before that, ErrorDetail is that of the last attempt.
	Result
}

// Progress is the processing position of a record file.
type Progress struct {
	// Read is the number of bytes processed, out of Size.
	Read     int64 `json:"read"`
	Size     int64 `json:"size"`
	Records  int64 `json:"records"`
	Rejected int64 `json:"rejected"`
}

// Payload is a stored file, to be read in pieces.
type Payload struct {
	*io.SectionReader
	ContentType string
}
