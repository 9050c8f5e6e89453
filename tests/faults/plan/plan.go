// Package plan holds the names that the load generator, its guest and the checker share. Every
// document is a label that is sent once, so each outcome identifies its message.
package plan

import "strconv"

// The channels. All but File run the one guest.
const (
	// Order emits to Effect, counts its ordering key in state, and is routed to Routed however it ends.
	Order = "order"
	// Count adds one to the state key Shared, for which its messages compete.
	Count = "count"
	// Transaction runs its label as a program of package statehistory.
	Transaction = "transaction"
	// Waiter emits to Effect, waits on Signal, makes a synchronous request to Count, and emits again.
	Waiter = "waiter"
	// Notifier notifies Signal and Event.
	Notifier = "notifier"
	// File calls Record with each row, and Record emits it to Effect.
	File   = "file"
	Record = "record"
	// These only echo their document. Received receives Event.
	Effect   = "effect"
	Routed   = "routed"
	Received = "received"
)

// The channels and notify configurations of the example in modules/checkout. BriefCheckout has a short approvalTimeout.
const (
	Checkout      = "checkout"
	BriefCheckout = "checkout-brief"
	Warehouse     = "warehouse"
	Approval      = "checkout-approval"
	Cancellation  = "checkout-cancellation"
)

// The notify configurations.
const (
	Signal = "signal"
	Event  = "event"
)

// Shared is the key of Count's state.
const Shared = "shared"

// The registers that the guest reads, and those that it returns.
const (
	Key           = "key"
	CounterValue  = "counter"
	ReceivedLabel = "received"
)

// Label suffixes. An Order with FailSuffix or RetrySuffix fails or retries after its
// effects. The others mark the messages that a Waiter or a Notifier causes.
const (
	FailSuffix       = "!fails"
	RetrySuffix      = "!retries"
	BeforeWaitSuffix = "<before"
	AfterWaitSuffix  = ">after"
	EventSuffix      = ">event"
)

// PlannedError is the error of an Order with FailSuffix.
const PlannedError = "failed as planned"

// FormatRowLabel returns the label of the record at index row in file.
func FormatRowLabel(file string, row int) string { return file + "#" + strconv.Itoa(row) }
