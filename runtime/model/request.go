package model

import (
	"cmp"
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
)

// RequestOptions adjust one request.
type RequestOptions struct {
	// Sync waits for the outcome.
	Sync bool
	// Timeout bounds the wait for the outcome; the message keeps running. Default 30 s.
	Timeout time.Duration
	// TTL, when positive, cancels a request that has not started by then.
	TTL time.Duration
	EmitOptions
}

// DefaultRequestTimeout is how long a synchronous request waits.
const DefaultRequestTimeout = 30 * time.Second

// Check returns ErrInvalid, naming the option, if one is invalid.
func (o RequestOptions) Check() error {
	return cmp.Or(checkDuration(abi.OptionTimeout, o.Timeout), checkDuration(abi.OptionTTL, o.TTL), o.EmitOptions.Check())
}

// Set parses the named option from value, as a guest gives it.
func (o *RequestOptions) Set(name, value string) error {
	switch name {
	case abi.OptionSync:
		return setFlag(&o.Sync, name, value)
	case abi.OptionTimeout:
		return setDuration(&o.Timeout, name, value)
	case abi.OptionTTL:
		return setDuration(&o.TTL, name, value)
	case abi.OptionInto:
		return nil
	}
	return o.EmitOptions.Set(name, value)
}

// Reply answers a request.
type Reply struct {
	// Service is the channel that the request was sent to.
	Service     string
	ID          string
	Data        []byte
	ContentType string
	IsSuccess   bool
	// ErrorMessage is the reason for a failure. It must be empty if IsSuccess is true.
	ErrorMessage string
	// Attempts bounds the sends while the store is unavailable. Default 100.
	Attempts int
	// SleepBetweenAttempts defaults to 5 s.
	SleepBetweenAttempts time.Duration
	// ConfirmationTimeout bounds the wait for the listener. Default 30 s.
	ConfirmationTimeout time.Duration
}

// WithDefaults returns a copy in which each zero field has its default.
func (r Reply) WithDefaults() Reply {
	r.Attempts = cmp.Or(r.Attempts, 100)
	r.SleepBetweenAttempts = cmp.Or(r.SleepBetweenAttempts, 5*time.Second)
	r.ConfirmationTimeout = cmp.Or(r.ConfirmationTimeout, 30*time.Second)
	return r
}

// Check returns an error if the reply is invalid.
func (r Reply) Check(limits Limits) error {
	if r.IsSuccess && r.ErrorMessage != "" {
		return ErrInvalid.Errorf("the reply is a success and has an errorMessage: leave out one or the other")
	}
	return cmp.Or(
		Message{Document: r.Data, ContentType: r.ContentType}.Check(limits),
		checkRange(abi.OptionAttempts, r.Attempts, 0, 1_000_000),
		checkDuration(abi.OptionSleepBetweenAttempts, r.SleepBetweenAttempts),
		checkDuration(abi.OptionConfirmationTimeout, r.ConfirmationTimeout),
	)
}

// Set parses the named option from value, as a guest gives it.
func (r *Reply) Set(name, value string) (err error) {
	switch name {
	case abi.OptionID:
		r.ID = value
	case abi.OptionSuccess:
		return setFlag(&r.IsSuccess, name, value)
	case abi.OptionErrorMessage:
		r.ErrorMessage = value
	case abi.OptionAttempts:
		if r.Attempts, err = strconv.Atoi(value); err != nil {
			return ErrInvalid.Errorf("attempts is %.64q: use a whole number", value)
		}
	case abi.OptionSleepBetweenAttempts:
		return setDuration(&r.SleepBetweenAttempts, name, value)
	case abi.OptionConfirmationTimeout:
		return setDuration(&r.ConfirmationTimeout, name, value)
	default:
		return newUnknownOptionError(name, "id, isSuccess, errorMessage, attempts, sleepBetweenAttempts or confirmationTimeout")
	}
	return nil
}
