// Package model defines the value types of Sluice's API: messages, settings, statuses, limits and errors.
// Package runtime has an alias for each, and server/client uses them without depending on the runtime.
package model

import (
	"errors"
	"fmt"
	"time"
)

// Code is a stable name for a kind of error. It is an error itself, so
// errors.Is(err, code) tells whether err is an *Error with that code.
type Code string

// The error codes. Package runtime documents each.
const (
	ErrInvalid             Code = "invalid"
	ErrInvalidModule       Code = "invalid_module"
	ErrInvalidDocument     Code = "invalid_document"
	ErrChannelNotFound     Code = "channel_not_found"
	ErrNotFound            Code = "not_found"
	ErrNotCallable         Code = "not_callable"
	ErrForbidden           Code = "forbidden"
	ErrConflict            Code = "conflict"
	ErrPreconditionFailed  Code = "precondition_failed"
	ErrIdempotencyMismatch Code = "idempotency_mismatch"
	ErrTooLarge            Code = "too_large"
	ErrQueueFull           Code = "queue_full"
	ErrBusy                Code = "busy"
	ErrLimited             Code = "limited"
	ErrStoreFull           Code = "store_full"
	ErrDamaged             Code = "damaged"
	ErrUnavailable         Code = "unavailable"
	ErrClosed              Code = "closed"
	ErrLeaseLost           Code = "lease_lost"
	ErrSuspended           Code = "suspended"
	ErrUnconfirmed         Code = "unconfirmed"
)

func (c Code) Error() string { return string(c) }

// Errorf makes an *Error with this code. It wraps as fmt.Errorf does.
func (c Code) Errorf(format string, args ...any) error {
	return &Error{Code: c, Cause: fmt.Errorf(format, args...)}
}

// Transient reports whether the same request may succeed later.
func (c Code) Transient() bool {
	return c == ErrQueueFull || c == ErrBusy || c == ErrLimited || c == ErrStoreFull || c == ErrUnavailable || c == ErrClosed || c == ErrSuspended
}

// Error is a rejected request. Its message names the cause and the remedy.
type Error struct {
	Code  Code
	Cause error
	// FalloutID is the id of the fallout entry that stores the rejected message, if there is one.
	FalloutID string
	// RetryAfter, with ErrLimited, is how long to wait before repeating the request.
	RetryAfter time.Duration
}

func (e *Error) Error() string { return e.Cause.Error() }

// Unwrap gives errors.Is both the code and the cause.
func (e *Error) Unwrap() []error { return []error{e.Code, e.Cause} }

// CodeOf returns the code of err, or "" if it has none.
func CodeOf(err error) Code {
	code, _ := errors.AsType[Code](err)
	return code
}
