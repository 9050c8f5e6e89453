package model

import (
	"cmp"
	"encoding/json/jsontext"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/fieldpath"
)

// NotifyConfig is a kind of notification.
type NotifyConfig struct {
	// Schema is the JSON Schema of the data. If it is empty, a notification must have no data.
	Schema jsontext.Value `json:"schema,omitzero"`
	// TTL, when positive, is how long a notification waits to be taken.
	TTL Duration `json:"ttl,omitzero" range:"1ns to 876000h"`
	// OnExpire names the channel that receives expired notifications.
	OnExpire string `json:"onExpire,omitzero"`
}

// Check returns ErrInvalid, naming the first setting that is invalid.
func (c NotifyConfig) Check() error {
	return cmp.Or(checkFieldRange("ttl", c.TTL, 0, Duration(MaxDuration)), fieldpath.Wrap("onExpire", CheckName("channel", cmp.Or(c.OnExpire, "none"))))
}

// NotifyConfigInfo describes a notify configuration.
type NotifyConfigInfo struct {
	Name    string    `json:"name"`
	Updated time.Time `json:"updated"`
	// Revision changes whenever the configuration does. It is the value for IfMatch.
	Revision string `json:"revision,omitzero"`
	// Warnings is set while OnExpire names a channel that does not exist.
	Warnings []string `json:"warnings,omitzero"`
	NotifyConfig
}

// Receive makes each notification that no wait takes start a message.
type Receive struct {
	Config string `json:"config"`
	// Key is empty for every key.
	Key string `json:"key,omitzero"`
}

func (r Receive) check() error {
	if r == (Receive{}) {
		return nil
	}
	if err := cmp.Or(CheckName("notify configuration", r.Config), CheckKey("key", r.Key)); err != nil {
		return ErrInvalid.Errorf("receive: %w", err)
	}
	return nil
}

// NotifyOptions adjust one notification.
type NotifyOptions struct {
	// TTL, when positive, replaces that of the configuration.
	TTL time.Duration
	// All delivers it to every current waiter on its key. If there is none, it is stored and taken once.
	All bool
	// IdempotencyKey makes a repeat within 24 hours store nothing.
	IdempotencyKey string
}

// Check returns ErrInvalid, naming the option, if one is invalid.
func (o NotifyOptions) Check() error {
	return cmp.Or(checkDuration(abi.OptionTTL, o.TTL), CheckKey("idempotency key", o.IdempotencyKey))
}

// Set parses the named option from value, as a query string or a guest gives it.
func (o *NotifyOptions) Set(name, value string) error {
	switch name {
	case abi.OptionTTL:
		return setDuration(&o.TTL, name, value)
	case abi.OptionAll:
		return setFlag(&o.All, name, value)
	}
	return newUnknownOptionError(name, "key, ttl or all")
}

// WaitOptions adjust one wait.
type WaitOptions struct {
	// IdempotencyKey makes a repeat within 24 hours get what the first wait took.
	IdempotencyKey string
}

// CheckWait returns ErrInvalid if key, timeout or options is invalid.
func CheckWait(key string, timeout time.Duration, options WaitOptions) error {
	return cmp.Or(CheckKey("key", key), checkDuration(abi.OptionTimeout, timeout), CheckKey("idempotency key", options.IdempotencyKey))
}

// Notification is a pending or taken notification.
type Notification struct {
	ID, Config, Key string
	// Data is JSON, or empty.
	Data    []byte
	Created time.Time
	// Expires is zero if the notification never expires.
	Expires time.Time
}

// Waiter is a wait that has no notification yet.
type Waiter struct {
	Config   string    `json:"config"`
	Key      string    `json:"key"`
	Since    time.Time `json:"since"`
	Deadline time.Time `json:"deadline"`
	// MessageID is the id of the queued message that waits. If it is empty, Node names the node on which a caller waits.
	MessageID string `json:"messageId,omitzero"`
	Node      string `json:"node,omitzero"`
}

// WaitKind is what a message waits for.
type WaitKind string

// The kinds. Their values are stored.
const (
	WaitNotification WaitKind = "notification"
	WaitRequest      WaitKind = "request"
	WaitSleep        WaitKind = "sleep"
	WaitReply        WaitKind = "reply"
)

// Wait describes what a waiting message waits for.
type Wait struct {
	Kind WaitKind `json:"kind"`
	// Config and Key are set for a notification, and Channel and RequestID for a request.
	Config    string    `json:"config,omitzero"`
	Key       string    `json:"key,omitzero"`
	Channel   string    `json:"channel,omitzero"`
	RequestID string    `json:"requestId,omitzero"`
	Since     time.Time `json:"since"`
	Deadline  time.Time `json:"deadline"`
}

// ListOptions select part of a list of notifications or waiters.
type ListOptions struct {
	// Key, unless nil, lists only that key.
	Key *string
	PageOptions
}

// RedriveOptions adjust a redrive.
type RedriveOptions struct {
	// Restart runs a message that has a checkpoint from its start, on the current version.
	Restart bool
	// Edit, unless nil, replaces parts of one failed message, which is then validated as on an emit. It implies Restart.
	Edit *InputEdit
}
