package guesttest

import (
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

// Result records the outcome and the effects of a run. A failed run has no document, returned
// registers, emits or notifications, except those committed before a wait, a synchronous request or a checkpoint.
type Result struct {
	Edges       abi.Edges
	Document    []byte
	ContentType string
	// Returned holds the return.* registers, under their full names.
	Returned abi.Registers
	// Emitted includes the messages of callees that succeeded.
	Emitted []Emitted
	// Notified includes the notifications of callees that succeeded. They are not delivered to waits.
	Notified []Notification
	// Waits lists the waits for a notification, answered or not.
	Waits []Wait
	// Cancelled lists, after RunWorkflow, the operations that a context or the handler's return cancelled.
	Cancelled []Operation
	// Elapsed is, after RunWorkflow, the simulated time that the handler took.
	Elapsed time.Duration
	// CheckpointCount is the number of successful calls of Checkpoint.
	CheckpointCount int
	// Replies are sent immediately, so a failed run has them too.
	Replies []guest.Reply
	// Deferred, if positive, is how long the message would wait for its reply.
	Deferred time.Duration
	// State is the channel's state after the run.
	State map[string][]byte
	// Rejected lists the record errors, also those of a run that failed.
	Rejected []Rejected
	// ResultsFile is never filled in. Set it in an attempt, for HandleResults to read.
	ResultsFile []byte
	// Logs includes the lines of callees.
	Logs []Line
	Err  error
	// Retry is set if the handler asked to run again, after RetryAfter if that is positive.
	Retry      bool
	RetryAfter time.Duration
	// Throttled is set, together with Retry, if the handler returned guest.Throttle.
	Throttled bool
}

// Took reports whether edge is one of Edges.
func (r Result) Took(edge string) bool { return r.Edges.Took(edge) }

// Emitted is a message that would have been queued.
type Emitted struct {
	Message
	ID      string
	Channel string
	// Priority is nil if the handler set none.
	Priority    *int
	Delay       time.Duration
	OrderKey    string
	WaitForRoom time.Duration
	// Request is true if the message was sent with Request, not Emit.
	Request bool
	TTL     time.Duration
}

// Notification is a notification that would have been stored.
type Notification struct {
	Config, Key string
	Data        []byte
	TTL         time.Duration
	All         bool
}

// Wait is one wait for a notification.
type Wait struct {
	Config, Key string
	Timeout     time.Duration
}

// Operation is a call, synchronous request, wait, HTTP request or host call.
type Operation struct {
	Op abi.Op
	// Name is the channel, notify configuration, URL or function.
	Name string
	// Key is set for a wait.
	Key      string
	Document []byte
}

// Line is one line of the log.
type Line struct {
	Level abi.Level
	Text  string
}

// Rejected is one record error.
type Rejected struct {
	Line   int
	Record []byte
	Reason string
}
