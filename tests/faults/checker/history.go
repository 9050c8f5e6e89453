// Package checker compares the acknowledgements that clients received with the stored outcomes of their
// messages. It depends on package plan, and not on Sluice's implementation.
package checker

// History is one run, once every message should have ended.
type History struct {
	// Accepted lists what was acknowledged. Messages that share a key are in the order of their acceptance.
	Accepted []Message
	// Responses are the outcomes that synchronous requests returned.
	Responses []Outcome
	// Outcomes are the entries of the outcome queues, each queue in its own order.
	Outcomes []Outcome
	// Notified lists the notifications that were acknowledged to clients, Taken the labels
	// that clients' waits returned, and Pending those that are still stored.
	Notified       []Notification
	Taken, Pending []string
	// State is the final value of each counter.
	State map[string]int
	// TransactionState is the final state of the channel Transaction.
	TransactionState map[string]string
	// Checkouts are the orders sent to the checkout example, and WarehouseState is the final state of its warehouse.
	Checkouts      []Checkout
	WarehouseState map[string]string
}

// Message is a message that a client sent.
type Message struct {
	ID, Channel, Label string
	// Key is an Order's ordering key, or the key on which a Waiter waits or a Notifier notifies.
	Key string
	// Rows is how many records a File has.
	Rows int
}

// Notification is a notification that a client or a guest sent.
type Notification struct{ Label, Key string }

// ResultKind is how a message ended.
type ResultKind int

// The kinds of result.
const (
	Succeeded ResultKind = iota
	// PlannedFailure is the failure that the label asked for.
	PlannedFailure
	// Crashed is the failure of a message whose node died or stalled under it three times.
	Crashed
	// UnexpectedFailure is any other result.
	UnexpectedFailure
)

// Outcome is the stored result of a message.
type Outcome struct {
	// Label is empty for a File that succeeded, which is known by its ID.
	ID, Channel, Label string
	ResultKind         ResultKind
	Detail             string
	// CounterValue is the value that the message wrote to its counter, and ReceivedLabel the label of the notification that it received.
	CounterValue  int
	ReceivedLabel string
	// Reads is what a Transaction read.
	Reads string
}
