package model

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/abi"
)

// Job is a message that an external worker has claimed.
type Job struct {
	ID      string
	Channel string
	Attempt int
	// Message has the sys.* registers too.
	Message Message
	Lease   Lease
	// Traceparent and Tracestate continue the sender's W3C trace, if there is one.
	Traceparent, Tracestate string
}

// Lease is an external worker's claim on a job.
type Lease struct {
	// Token names it in Heartbeat, Complete and Fail.
	Token string
	// Duration is how long it lasts, from now, without a heartbeat.
	Duration time.Duration
	// Deadline is when the channel's timeout ends the job, heartbeats or not.
	Deadline time.Time
}

// Completion is the result of an external worker's job.
type Completion struct {
	// Document is nil to pass the input on.
	Document    []byte
	ContentType string
	// Returned holds return.* registers, return.edgename too.
	Returned abi.Registers
}

// Check returns an error if the result is invalid.
func (c Completion) Check(limits Limits) error {
	for name, value := range c.Returned {
		if err := abi.CheckRegister(name, value); err != nil {
			return ErrInvalid.Errorf("%w", err)
		}
		if abi.Namespace(name) != abi.NamespaceReturn {
			return ErrInvalid.Errorf("the register %q cannot be returned: name it return.%s", name, name)
		}
	}
	return cmp.Or(
		Message{Document: c.Document, ContentType: c.ContentType}.Check(limits),
		CheckSize("registers", int64(c.Returned.Size()), limits.Registers),
	)
}

// Failure describes an external worker's job that did not succeed.
type Failure struct {
	Error string
	// Retry makes the message available to workers again, after RetryAfter or else the channel's back-off.
	Retry      bool
	RetryAfter time.Duration
	// Throttle is Retry at no cost in attempts. The channel hands out no job until RetryAfter has passed.
	Throttle bool
}

// Check returns an error if the failure is invalid.
func (f Failure) Check() error { return checkDuration("retryAfter", f.RetryAfter) }
