package storage

// maxPublishedOfferBytes is the size up to which an offer is included in its wake-up, which saves its caller a read.
const maxPublishedOfferBytes = 2 << 10

// Offer is the content of an entry in QueueOffered or QueueTaken: a notification that is assigned to an in-memory waiter.
type Offer struct {
	Notification Notification
	// Node is where the caller waits.
	Node string
	// IsExtraCopy is true for a copy of a broadcast that is dropped, instead of returned, if the caller does not accept it.
	IsExtraCopy bool
}

// ToOffer returns the offer that the entry holds.
func (e *Entry) ToOffer() Offer {
	return Offer{Notification: e.ToNotification(), Node: e.notify.node, IsExtraCopy: e.notify.flag}
}

func (o *Offer) toEntry(waiterID ID, queue QueueRef) Entry {
	entry := o.Notification.toEntry()
	entry.ID = waiterID
	entry.QueueRef = queue
	entry.notify = notifyFields{flag: o.IsExtraCopy, notificationID: o.Notification.ID, node: o.Node}
	return entry
}

// OfferNotification replaces waiter, an in-memory one, with an offer of notification.
// The commit fails with *ConflictError if waiter has left its queue.
func (b *Batch) OfferNotification(waiter *Waiter, notification *Notification, isExtraCopy bool) {
	offer := Offer{Notification: *notification, Node: waiter.Node, IsExtraCopy: isExtraCopy}
	entry := offer.toEntry(waiter.ID, Offers)
	b.ExpectInQueue(waiter.ID, QueueWaiters.Of(waiter.Config))
	b.moveEntry(&entry)
	if encoded := b.commit.Moves[len(b.commit.Moves)-1].Body; len(encoded) <= maxPublishedOfferBytes {
		b.PublishTopic(offerTopicPrefix + string(waiter.ID[:]) + string(encoded))
	} else {
		b.SignalSubscribers(waiter.ID)
	}
}

// AcceptOffer moves the entry of an offer to QueueTaken, and returns the moved entry.
// The commit fails with *ConflictError if the offer has left its queue.
func (b *Batch) AcceptOffer(offer *Entry) (taken *Entry) {
	taken = &Entry{ID: offer.ID, QueueRef: QueueTaken.Of(offer.Envelope.NotifyConfig), body: offer.body}
	b.ExpectOwnership(offer)
	b.moveEntry(taken)
	b.MarkDraining()
	return taken
}

// TakeNotification adds a copy of notification to QueueTaken, for a waiter that was never stored, and returns the new entry.
func (b *Batch) TakeNotification(waiterID ID, notification *Notification) (taken *Entry) {
	offer := Offer{Notification: *notification}
	taken = new(offer.toEntry(waiterID, QueueTaken.Of(notification.Config)))
	b.putEntry(taken)
	b.MarkDraining()
	return taken
}
