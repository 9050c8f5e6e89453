package api

import (
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// Lease is a model.Lease in JSON.
type Lease struct {
	Token    string         `json:"lease"`
	Duration model.Duration `json:"leaseDuration"`
	Deadline time.Time      `json:"deadline"`
}

// NewLease converts a lease.
func NewLease(l model.Lease) Lease {
	return Lease{Token: l.Token, Duration: model.Duration(l.Duration), Deadline: l.Deadline.UTC()}
}

// ToRuntime reverses NewLease.
func (l Lease) ToRuntime() model.Lease {
	return model.Lease{Token: l.Token, Duration: time.Duration(l.Duration), Deadline: l.Deadline}
}

// Job is a model.Job in JSON.
type Job struct {
	ID      string `json:"id"`
	Channel string `json:"channel"`
	Attempt int    `json:"attempt"`
	// Traceparent and Tracestate continue the sender's W3C trace, if there is one.
	Traceparent string `json:"traceparent,omitzero"`
	Tracestate  string `json:"tracestate,omitzero"`
	Lease
	Message
}

// NewJob converts a job.
func NewJob(j *model.Job, encode Encoding) Job {
	return Job{ID: j.ID, Channel: j.Channel, Attempt: j.Attempt, Traceparent: j.Traceparent, Tracestate: j.Tracestate, Lease: NewLease(j.Lease), Message: NewMessage(j.Message, encode)}
}

// ToRuntime reverses NewJob.
func (j Job) ToRuntime() (*model.Job, error) {
	message, err := j.Message.ToRuntime()
	return &model.Job{ID: j.ID, Channel: j.Channel, Attempt: j.Attempt, Traceparent: j.Traceparent, Tracestate: j.Tracestate, Lease: j.Lease.ToRuntime(), Message: message}, err
}

// Failure is a model.Failure in JSON.
type Failure struct {
	Error      string         `json:"error"`
	Retry      bool           `json:"retry,omitzero"`
	RetryAfter model.Duration `json:"retryAfter,omitzero" range:"1ns to 876000h"`
	Throttle   bool           `json:"throttle,omitzero"`
}
