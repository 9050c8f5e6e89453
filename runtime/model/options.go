package model

import (
	"cmp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/abi"
)

// CallOptions adjust one call.
type CallOptions struct {
	// Timeout, when positive, shortens the channel's own.
	Timeout time.Duration
	// Into names the response namespace. Default "called".
	Into string
	// Logs requests Result.Logs.
	Logs bool
}

// Check returns ErrInvalid, naming the option, if one is invalid.
func (o CallOptions) Check() error {
	if o.Into != "" {
		if err := abi.CheckResponseNamespace(o.Into); err != nil {
			return ErrInvalid.Errorf("into: %w", err)
		}
	}
	return checkDuration(abi.OptionTimeout, o.Timeout)
}

// Set parses the named option from value, as a query string or a guest gives it.
func (o *CallOptions) Set(name, value string) error {
	switch name {
	case abi.OptionTimeout:
		return setDuration(&o.Timeout, name, value)
	case abi.OptionInto:
		o.Into = value
		return nil
	}
	return newUnknownOptionError(name, "timeout or into")
}

// Priorities run from 0 to MaxPriority, and the highest goes first.
const (
	DefaultPriority = 4
	MaxPriority     = 9
)

// MaxKeyBytes bounds an ordering key or an idempotency key.
const MaxKeyBytes = 1024

// The default and the maximum of EmitOptions.IdempotencyTTL.
const (
	DefaultIdempotencyTTL = 24 * time.Hour
	MaxIdempotencyTTL     = 90 * 24 * time.Hour
)

// EmitOptions adjust one emit.
type EmitOptions struct {
	// Priority is 0 to 9, and 9 goes first: new(9). Default 4.
	Priority *int
	// Delay is the minimum time before the message runs.
	Delay time.Duration
	// OrderKey makes the messages that share it run one at a time, in order.
	OrderKey string
	// IdempotencyKey makes a repeat within IdempotencyTTL return the first one's id.
	IdempotencyKey string
	// IdempotencyTTL is how long IdempotencyKey is remembered. Default 24 hours. Like KeyAlone, it is not sent by the HTTP client.
	IdempotencyTTL time.Duration
	// KeyAlone matches a repeat by IdempotencyKey only. Without it, a repeat with different content is ErrIdempotencyMismatch.
	KeyAlone bool
	// WaitForRoom is how long to wait for a channel that is at its maxDepth.
	WaitForRoom time.Duration
}

// Emission is one of several messages that are emitted together.
type Emission struct {
	Channel string
	Message Message
	// Options has no IdempotencyKey: one key covers them all.
	Options EmitOptions
}

// EffectivePriority is Priority, or its default.
func (o EmitOptions) EffectivePriority() int {
	if o.Priority == nil {
		return DefaultPriority
	}
	return *o.Priority
}

// Check returns ErrInvalid, naming the option, if one is invalid.
func (o EmitOptions) Check() error {
	return cmp.Or(
		checkRange(abi.OptionPriority, o.EffectivePriority(), 0, MaxPriority),
		checkDuration(abi.OptionDelay, o.Delay),
		checkDuration(abi.OptionWaitForRoom, o.WaitForRoom),
		checkRange("idempotencyTTL", Duration(o.IdempotencyTTL), 0, Duration(MaxIdempotencyTTL)),
		CheckKey("ordering key", o.OrderKey),
		CheckKey("idempotency key", o.IdempotencyKey),
	)
}

// Set parses the named option from value, as a query string or a guest gives it.
func (o *EmitOptions) Set(name, value string) error {
	switch name {
	case abi.OptionPriority:
		priority, err := strconv.Atoi(value)
		if err != nil {
			return ErrInvalid.Errorf("priority is %.64q: use a whole number from 0 to %d", value, MaxPriority)
		}
		o.Priority = &priority
		return nil
	case abi.OptionDelay:
		return setDuration(&o.Delay, name, value)
	case abi.OptionOrderKey:
		o.OrderKey = value
		return nil
	case abi.OptionWaitForRoom:
		return setDuration(&o.WaitForRoom, name, value)
	}
	return newUnknownOptionError(name, "priority, delay, orderKey or waitForRoom")
}

// CheckKey returns ErrInvalid unless key is valid UTF-8 of at most MaxKeyBytes. kind names it in the error.
func CheckKey(kind, key string) error {
	if len(key) > MaxKeyBytes || !utf8.ValidString(key) {
		return ErrInvalid.Errorf("the %s %.40q must be UTF-8 text of at most %d bytes", kind, key, MaxKeyBytes)
	}
	return nil
}

func checkDuration(name string, d time.Duration) error {
	return checkRange(name, Duration(d), 0, Duration(MaxDuration))
}

func setDuration(target *time.Duration, name, value string) error {
	d, err := ParseDuration(value)
	if err != nil {
		return ErrInvalid.Errorf("%s: %w", name, err)
	}
	*target = d
	return nil
}

func newUnknownOptionError(name, known string) error {
	return ErrInvalid.Errorf("unknown option %.64q: use %s", name, known)
}

func setFlag(target *bool, name, value string) error {
	if value != "true" && value != "false" {
		return ErrInvalid.Errorf("%s is %.64q: use true or false", name, value)
	}
	*target = value == "true"
	return nil
}

// DeployOptions adjust a rollback, or a deployment through the HTTP client.
type DeployOptions struct {
	// Force lets a module replace a processor other than "wasm", which is otherwise ErrConflict.
	// The channel loses its Records, and its queued messages run on the module.
	Force bool
	// Warmup is the samples to deploy with the module or script. A rollback ignores it, since a version keeps its own.
	Warmup Warmup
	// DeploymentID, unless empty, is a unique name by which CancelDeployment can cancel an upload. A rollback ignores it.
	DeploymentID string
}
