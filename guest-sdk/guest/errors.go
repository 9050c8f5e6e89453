package guest

import (
	"errors"
	"time"

	"github.com/sluice/sluice/abi"
)

// Error describes an operation that did not succeed.
type Error struct {
	Op abi.Op
	// Name is the operation's target, such as a channel.
	Name    string
	Status  abi.Status
	Message string
	// cause is the error of the context that cancelled the operation, or nil.
	cause error
}

func (e *Error) Error() string {
	if e.Name == "" {
		return string(e.Op) + ": " + e.Message
	}
	return string(e.Op) + " " + e.Name + ": " + e.Message
}

// Unwrap returns the error of the context that cancelled the operation, or nil.
func (e *Error) Unwrap() error { return e.cause }

// ErrTimeout matches, with errors.Is, an operation that timed out.
var ErrTimeout = errors.New("timeout")

// Is makes an *Error with abi.StatusTimeout match ErrTimeout.
func (e *Error) Is(target error) bool { return target == ErrTimeout && e.Status == abi.StatusTimeout }

type retryError struct {
	error
	delay time.Duration
}

func (e *retryError) Unwrap() error { return e.error }

// Retry marks err as temporary: a handler that returns it has its queued
// message run again after the channel's back-off. Retry(nil) is nil.
func Retry(err error) error { return RetryAfter(err, 0) }

// RetryAfter is Retry with a delay that, when positive, replaces the back-off.
func RetryAfter(err error, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return &retryError{err, max(delay, 0)}
}

type throttleError struct{ delay time.Duration }

func (e *throttleError) Error() string { return "the handler throttled the channel" }

// Throttle returns the error with which a handler responds to a rate limit of a service that it calls, such as HTTP 429.
// The message runs again after delay at no cost in attempts, and the channel starts nothing until then, on any node.
// The host keeps delay between 100 ms and 1 h. Zero means 1 s.
func Throttle(delay time.Duration) error { return &throttleError{max(delay, 0)} }

// classifyError returns the verdict and the retry delay for a handler's error.
func classifyError(err error) (abi.Verdict, time.Duration) {
	if throttleErr, ok := errors.AsType[*throttleError](err); ok {
		return abi.Throttled, throttleErr.delay
	}
	if retryErr, ok := errors.AsType[*retryError](err); ok {
		return abi.Retry, retryErr.delay
	}
	if operationErr, ok := errors.AsType[*Error](err); ok && operationErr.Status == abi.StatusRetry {
		return abi.Retry, 0
	}
	return abi.Failed, 0
}
