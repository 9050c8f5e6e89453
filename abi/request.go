package abi

import "slices"

// ResultsFile is the name argument with which OpTaskResult returns the results file.
const ResultsFile = "results"

// The options. Their values are text; a duration has the form "1.5s".
const (
	// OptionPass, which may be repeated, passes a namespace of registers.
	OptionPass = "pass"
	// OptionInto names the response namespace.
	OptionInto        = "into"
	OptionContentType = "contentType"
	OptionTimeout     = "timeout"
	OptionPriority    = "priority"
	OptionDelay       = "delay"
	OptionOrderKey    = "orderKey"
	OptionWaitForRoom = "waitForRoom"
	OptionKey         = "key"
	OptionLine        = "line"
	OptionMethod      = "method"
	// OptionHeader, which may be repeated, has the form "Name: value".
	OptionHeader = "header"
	// OptionAll, OptionSync and OptionSuccess are "true" or "false".
	OptionSync                 = "isSync"
	OptionAll                  = "all"
	OptionSuccess              = "isSuccess"
	OptionTTL                  = "ttl"
	OptionID                   = "id"
	OptionErrorMessage         = "errorMessage"
	OptionAttempts             = "attempts"
	OptionSleepBetweenAttempts = "sleepBetweenAttempts"
	OptionConfirmationTimeout  = "confirmationTimeout"
	// OptionConcurrent, if "true", starts the operation and answers with a Handle. OpAwait delivers the result.
	OptionConcurrent = "concurrent"
	// OptionTimerDuration is the full duration of the timer of which OptionTimeout remains.
	OptionTimerDuration = "timerDuration"
)

// Option is a named parameter of one operation.
type Option struct{ Name, Value string }

// Request is one invocation of an operation.
type Request struct {
	Op      Op
	Name    string
	Data    []byte
	Options []Option
}

// Option returns the last value given for the option, or "".
func (r Request) Option(name string) string {
	for _, option := range slices.Backward(r.Options) {
		if option.Name == name {
			return option.Value
		}
	}
	return ""
}

// Values returns every value given for the option, in order.
func (r Request) Values(name string) (values []string) {
	for _, option := range r.Options {
		if option.Name == name {
			values = append(values, option.Value)
		}
	}
	return values
}

// FillsResponseNamespace reports whether the answer to r carries a callee's return.* registers. That is
// true of the operations that accept OptionInto, except an asynchronous request. For a concurrent operation,
// it describes the answer that OpAwait delivers.
func (r Request) FillsResponseNamespace() bool {
	spec := r.Op.Spec()
	return spec.AcceptsOption(OptionInto) && (!spec.AcceptsOption(OptionSync) || r.Option(OptionSync) == "true")
}

// Status is the return code of an operation.
type Status int32

// The statuses. All but StatusOK come with an error text.
const (
	StatusOK Status = iota
	// StatusFailed is a permanent failure.
	StatusFailed
	// StatusRetry is a temporary failure: repeating the operation may succeed.
	StatusRetry
	StatusNotFound
	StatusTimeout
	StatusCancelled
)

// Edge returns the first edge of an outcome with this status.
func (s Status) Edge() string {
	switch s {
	case StatusOK:
		return EdgeSuccess
	case StatusNotFound:
		return EdgeNotFound
	case StatusTimeout:
		return EdgeTimeout
	case StatusCancelled:
		return EdgeCancelled
	default:
		return EdgeFail
	}
}

// Answer is the result of an operation.
type Answer struct {
	Status      Status
	Data        []byte
	ContentType string
	// Edge is the callee's custom edge, if any.
	Edge  string
	Error string
	// ID identifies the message that the operation stored, if any.
	ID string
	// Head is the status code and header of an HTTP response, as FormatHead encodes them.
	Head string
	// Handle is the concurrent operation that was started, or whose result this is.
	Handle Handle
	// Returned holds the return.* registers that the callee set, under their full names. It is read-only.
	Returned Registers
}

// Part selects a field of the Answer for ImportAnswerRead.
type Part int32

// The parts.
const (
	PartData Part = iota
	PartContentType
	PartEdge
	PartError
	PartID
	PartHead
	PartHandle
	PartRegisters
)
