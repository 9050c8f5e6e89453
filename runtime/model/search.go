package model

import (
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsonpointer"
)

// The limits of searches and of the index setting.
const (
	// InputPrefixBytes is how much of its input a success keeps.
	InputPrefixBytes = 1 << 10
	// MaxIndexedValueBytes is the length of the longest value that is indexed.
	MaxIndexedValueBytes = 256
	maxIndexFields       = 16
	maxFilterTextBytes   = 4 << 10
)

// States lists all values of the type.
var States = []State{Queued, Running, Waiting, Succeeded, Failed, Cancelled}

// Filter selects the stored messages that satisfy all of its non-zero fields.
type Filter struct {
	Channel string
	State   State
	Queue   Queue
	// Since (inclusive) and Until (exclusive) bound the time when a message finished or, if it has not, was accepted.
	Since, Until time.Time
	// Error is a case-sensitive substring of the message's latest error.
	Error string
	// ErrorGroup is the ID of an ErrorGroup.
	ErrorGroup string
	// Text is a case-sensitive substring of the input, a register's name or value, an indexed value or the error.
	Text string
	// Key equals one of the values that the channel's index setting selects.
	Key string
}

// Check returns ErrInvalid, naming the first field that is invalid.
func (f Filter) Check() error {
	switch {
	case f.State != "" && !slices.Contains(States, f.State):
		return ErrInvalid.Errorf("state is %.64q: use one of %v", f.State, States)
	case f.Queue != "" && !slices.Contains(Queues, f.Queue):
		return ErrInvalid.Errorf("queue is %.64q: use one of %v", f.Queue, Queues)
	case !f.Until.IsZero() && !f.Since.Before(f.Until):
		return ErrInvalid.Errorf("since is %s and until is %s: make since the earlier time", f.Since.Format(time.RFC3339Nano), f.Until.Format(time.RFC3339Nano))
	case len(f.Key) > MaxIndexedValueBytes:
		return ErrInvalid.Errorf("key is %d bytes long, and no value over %d bytes is indexed: search by text", len(f.Key), MaxIndexedValueBytes)
	case max(len(f.Text), len(f.Error), len(f.ErrorGroup)) > maxFilterTextBytes:
		return ErrInvalid.Errorf("text, error and errorGroup are limited to %d bytes each: use a shorter value", maxFilterTextBytes)
	}
	return nil
}

// SelectsWholeQueues reports whether the filter has no field but Channel, State and Queue.
func (f Filter) SelectsWholeQueues() bool {
	return f == Filter{Channel: f.Channel, State: f.State, Queue: f.Queue}
}

// RepairOptions adjust the redrive, cancellation or purge of the messages that match a Filter.
type RepairOptions struct {
	// DryRun counts the matches and changes nothing.
	DryRun bool
	// All is required if the filter has no field but Channel, State and Queue, so that an unset variable cannot widen a repair.
	All bool
	// Restart is RedriveOptions.Restart. Only a redrive accepts it.
	Restart bool
}

// RepairResult counts the messages that matched the filter of a repair.
type RepairResult struct {
	// Count is the number of messages that were changed or, in a dry run, that matched.
	Count int `json:"count"`
	// Skipped is the number of matches whose state did not allow the operation, or that changed and no longer matched.
	Skipped int  `json:"skipped,omitzero"`
	DryRun  bool `json:"dryRun,omitzero"`
}

// ErrorGroup counts the messages whose errors differ only in ids and numbers.
type ErrorGroup struct {
	// ID is the value for Filter.ErrorGroup. It is empty for the group that counts the errors past the limit on groups.
	ID string `json:"id"`
	// Pattern is the first line of the error, with "*" for each id and number.
	Pattern  string   `json:"pattern"`
	Count    int      `json:"count"`
	Channels []string `json:"channels"`
	// First and Last are the times of the oldest and of the newest message.
	First time.Time `json:"first"`
	Last  time.Time `json:"last"`
	// Example is the error of the newest message, and ExampleID its id.
	Example   string `json:"example"`
	ExampleID string `json:"exampleId"`
}

// InputEdit replaces parts of a failed message's input. A nil or empty field keeps its part, unless stated otherwise.
type InputEdit struct {
	// Document replaces the document unless it is nil, so an empty slice empties it.
	Document    []byte
	ContentType string
	// Registers replaces all registers unless it is nil, so an empty map removes them.
	Registers abi.Registers
}

// EditRecord describes the InputEdit of a redrive.
type EditRecord struct {
	Time time.Time `json:"time"`
	// Principal made the edit. It is empty for an embedder that did not use Runtime.As.
	Principal string `json:"principal,omitzero"`
	// Replaced lists "document", "contentType" and "registers", if they were changed.
	Replaced []string `json:"replaced"`
}

// Relation is the way in which a message caused another.
type Relation string

// The relations.
const (
	ViaEmit         Relation = "emit"
	ViaRoute        Relation = "route"
	ViaRequest      Relation = "request"
	ViaNotification Relation = "notification"
)

// FlowNode is one member of the tree to which a message belongs: a message, or a notification that has not started one.
type FlowNode struct {
	ID     string `json:"id"`
	Parent string `json:"parent,omitzero"`
	// Depth is 0 for the root.
	Depth int `json:"depth"`
	// Via is empty for a message without a parent, and for a missing message.
	Via Relation `json:"via,omitzero"`
	// Missing is true if the member is not stored: a call, a message that expired or was purged,
	// or a notification that a wait consumed or that expired. The fields below are then zero.
	Missing bool `json:"missing,omitzero"`
	// Channel, State and Queue are empty for a pending notification.
	Channel  string    `json:"channel,omitzero"`
	State    State     `json:"state,omitzero"`
	Queue    Queue     `json:"queue,omitzero"`
	Attempts int       `json:"attempts,omitzero"`
	Created  time.Time `json:"created,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
	Edges    []string  `json:"edges,omitempty"`
	// Error is the start of the message's latest error.
	Error string `json:"error,omitzero"`
	// NotifyConfig and NotifyKey identify a pending notification, or the one that started the message.
	NotifyConfig string `json:"notifyConfig,omitzero"`
	NotifyKey    string `json:"notifyKey,omitzero"`
	// ChildCount is the number of messages and notifications that the message has sent.
	ChildCount int `json:"childCount,omitzero"`
}

// IsJSONPointer reports whether field, an element of Settings.Index, is a JSON Pointer. Otherwise it names a register.
func IsJSONPointer(field string) bool { return strings.HasPrefix(field, "/") }

func checkIndex(fields []string) error {
	if len(fields) > maxIndexFields {
		return ErrInvalid.Errorf("index has %d fields: list at most %d", len(fields), maxIndexFields)
	}
	for i, field := range fields {
		err := abi.CheckRegister(field, "")
		if IsJSONPointer(field) && len(field) <= abi.MaxNameBytes && !strings.ContainsFunc(field, unicode.IsControl) {
			err = jsonpointer.Check(field)
		}
		switch {
		case err != nil:
			return ErrInvalid.Errorf("index[%d]: %w", i, err)
		case strings.HasPrefix(field, "$"):
			return ErrInvalid.Errorf("index[%d] is %.64q, which looks like JSONPath: write a JSON Pointer, as in /order/id", i, field)
		case slices.Contains(fields[:i], field):
			return ErrInvalid.Errorf("index names %.64q twice: name it once", field)
		}
	}
	return nil
}

// CheckForMany returns ErrInvalid if the options cannot apply to several messages.
func (o RedriveOptions) CheckForMany() error {
	if o.Edit != nil {
		return ErrInvalid.Errorf("an edit applies to one message: redrive that by its id")
	}
	return nil
}
