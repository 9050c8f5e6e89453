package storage

import (
	"cmp"
	"time"
)

// Notification is the content of an entry in QueuePending, QueueReturned, QueueOffered or QueueTaken.
type Notification struct {
	ID          ID
	Config, Key string
	Data        []byte
	ContentType string
	// IsBroadcast is true if the notification is for every waiter of Key, and false if it is for the first.
	IsBroadcast bool
	// IsReturned is true if the notification is stored in QueueReturned instead of QueuePending.
	IsReturned bool
	Created    time.Time
	// Added is when the notification was put in its current queue. It is zero until it is stored.
	Added time.Time
	// Expires is zero if the notification has no TTL.
	Expires time.Time

	// These fields describe the sender, as in Envelope.
	Principal    string
	ParentID     ID
	HopCount     int
	TraceContext string
}

// ToNotification returns the notification that the entry holds.
func (e *Entry) ToNotification() Notification {
	stored := &e.Envelope
	// An offered or taken notification is stored under its waiter's id, and is for that waiter only.
	isCopy := !e.notify.notificationID.IsZero()
	return Notification{
		ID: cmp.Or(e.notify.notificationID, e.ID), Config: stored.NotifyConfig, Key: stored.NotifyKey,
		Data: stored.Document.Inline, ContentType: stored.ContentType,
		IsBroadcast: e.notify.flag && !isCopy, IsReturned: e.Kind == QueueReturned,
		Created: e.Created, Added: e.Added, Expires: stored.Expires,
		Principal: stored.Principal, ParentID: stored.ParentID, HopCount: stored.HopCount, TraceContext: stored.TraceContext,
	}
}

// ToEnvelope returns the input of the message that delivers the notification to a channel.
func (n *Notification) ToEnvelope() Envelope {
	return Envelope{
		Document: Payload{Inline: n.Data}, ContentType: n.ContentType, NotifyConfig: n.Config, NotifyKey: n.Key,
		Principal: n.Principal, ParentID: n.ParentID, HopCount: n.HopCount, TraceContext: n.TraceContext,
	}
}

func (n *Notification) toEntry() Entry {
	entry := Entry{ID: n.ID, QueueRef: n.Queue(), Created: n.Created, Envelope: n.ToEnvelope(), notify: notifyFields{flag: n.IsBroadcast}}
	entry.Envelope.Expires = n.Expires
	return entry
}

// Queue returns the queue that holds the notification until it is delivered.
func (n *Notification) Queue() QueueRef {
	if n.IsReturned {
		return QueueReturned.Of(n.Config)
	}
	return QueuePending.Of(n.Config)
}

// encodeNotifyKey returns the queues.Item.Key for a notification key. The prefix
// is needed because an empty notification key is valid, while an empty Item.Key means none.
func encodeNotifyKey(key string) string { return "=" + key }

// AddNotification stores notification, with an expiry timer if it has a TTL.
func (b *Batch) AddNotification(notification *Notification) {
	entry := notification.toEntry()
	b.putEntry(&entry)
	if !notification.Expires.IsZero() {
		b.putEntry(&Entry{ID: entry.ID.CompanionID(), QueueRef: NotificationExpiryTimers, Created: entry.Created, NotBefore: notification.Expires})
	}
}

// RemoveNotification deletes notification and its expiry timer. The commit fails with *ConflictError if it has left its queue.
func (b *Batch) RemoveNotification(notification *Notification) {
	entry := notification.toEntry()
	b.ExpectOwnership(&entry)
	b.DiscardEntry(&entry)
}

// Waiter is the content of an entry in QueueWaiters: a parked message, or a caller that waits in a node's memory.
type Waiter struct {
	ID          ID
	Config, Key string
	// Added is when the waiter was put in its queue. It is zero until it is stored.
	Created, Added time.Time
	// Deadline is when the wait times out. It is zero if the entry is damaged.
	Deadline time.Time
	// MessageID is the parked message, and ResultKey the record for the result of its wait.
	MessageID ID
	ResultKey string
	// Node is where the caller waits, if the waiter is not a parked message.
	Node string
}

// ToWaiter returns the waiter that the entry holds.
func (e *Entry) ToWaiter() Waiter {
	return Waiter{
		ID: e.ID, Config: e.Channel, Key: e.Envelope.NotifyKey, Created: e.Created, Added: e.Added, Deadline: e.Envelope.Expires,
		MessageID: e.Envelope.ParentID, ResultKey: e.notify.resultKey, Node: e.notify.node,
	}
}

// IsParked reports whether the waiter is a parked message.
func (w *Waiter) IsParked() bool { return w.ResultKey != "" }

// AddWaiter stores waiter after the other waiters of its key.
func (b *Batch) AddWaiter(waiter *Waiter) {
	b.putEntry(&Entry{
		ID: waiter.ID, QueueRef: QueueWaiters.Of(waiter.Config), Created: waiter.Created,
		Envelope: Envelope{NotifyConfig: waiter.Config, NotifyKey: waiter.Key, Expires: waiter.Deadline, ParentID: waiter.MessageID},
		notify:   notifyFields{resultKey: waiter.ResultKey, node: waiter.Node},
	})
}

// RemoveWaiter deletes waiter. The commit fails with *ConflictError if it has left its queue.
func (b *Batch) RemoveWaiter(waiter *Waiter) {
	b.ExpectInQueue(waiter.ID, QueueWaiters.Of(waiter.Config))
	b.RemoveEntry(waiter.ID)
}

// ResumeWaiter stores result for the wait of a parked message, and wakes the message.
func (b *Batch) ResumeWaiter(waiter *Waiter, result *Outcome, now time.Time) {
	b.ExpectVersion(waiter.ResultKey, 0)
	b.setOperationResult(waiter.MessageID, waiter.ResultKey, &body{Created: now, Outcome: *result})
}

// DeliverNotification is ResumeWaiter for result, which has the data of notification. Unless isExtraCopy
// is true, the result record keeps what is needed to return the notification if the guest never receives it.
func (b *Batch) DeliverNotification(waiter *Waiter, notification *Notification, result *Outcome, isExtraCopy bool) {
	content := notification.toEntry().body
	content.Envelope.Document, content.Outcome, content.notify = Payload{}, *result, notifyFields{}
	if !isExtraCopy {
		content.notify.notificationID = notification.ID
	}
	b.ExpectVersion(waiter.ResultKey, 0)
	b.setOperationResult(waiter.MessageID, waiter.ResultKey, &content)
}
