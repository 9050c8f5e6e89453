package storage

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// QueueKind is the role of a queue, and the first part of its stored name.
type QueueKind string

// The queues of a channel.
const (
	// QueueWork holds the messages that are ready, delayed, running or parked.
	QueueWork = QueueKind(model.QueueWork)
	// QueueDeferred holds the messages that await a reply. Each becomes claimable at its reply deadline.
	QueueDeferred  = QueueKind(model.QueueDeferred)
	QueueSuccess   = QueueKind(model.QueueSuccess)
	QueueFailure   = QueueKind(model.QueueFailure)
	QueueCancelled = QueueKind(model.QueueCancelled)
	// QueueFallout holds rejected messages. With an empty channel name, it is the tenant's fallout queue.
	QueueFallout = QueueKind(model.QueueFallout)
	// QueueUnread holds a copy of each request's outcome, under the request's companion id, until its sender reads it.
	QueueUnread QueueKind = "unread"
)

// The queues of a notify configuration.
const (
	// QueuePending holds the notifications that have not been delivered.
	QueuePending QueueKind = "pending"
	// QueueReturned holds the notifications whose offer was not accepted. They are delivered before those in QueuePending.
	QueueReturned QueueKind = "returned"
	QueueWaiters  QueueKind = "waiters"
	// QueueTaken holds each notification that an in-memory caller has accepted, under the id of its waiter.
	QueueTaken QueueKind = "taken"
)

// The queues of the tenant itself.
const (
	// QueueOffered holds each notification that an in-memory caller has yet to accept, under the id of its waiter.
	QueueOffered QueueKind = "offered"
	// QueueMaintenance holds the runtime's timers and tasks, in one queue for each type of task.
	QueueMaintenance QueueKind = "chore"
)

var (
	// RequestExpiryTimers holds a timer for each request that has a TTL, under the request's companion id.
	RequestExpiryTimers = QueueMaintenance.Of("withdraw")
	// NotificationExpiryTimers holds a timer for each notification that has a TTL, under the notification's companion id.
	NotificationExpiryTimers = QueueMaintenance.Of("expire")
	// MatchTasks holds a task for each key that may have both a notification and a recipient for it.
	MatchTasks = QueueMaintenance.Of("match")
	// ScheduleTimers holds a timer for the next tick of each schedule.
	ScheduleTimers = QueueMaintenance.Of("tick")
	// PurgeTasks holds a task for each deleted channel whose queues or state are not empty yet.
	PurgeTasks = QueueMaintenance.Of("purge")
	// CancelTasks holds a task for each synchronous request that its sender has cancelled.
	CancelTasks = QueueMaintenance.Of("cancel")
	// Offers is the tenant's only queue of kind QueueOffered.
	Offers = QueueOffered.Of("")
)

var (
	// depthQueueKinds are the queues that count toward a channel's maxDepth.
	depthQueueKinds = []QueueKind{QueueWork, QueueDeferred, QueueFailure}
	// LogQueueKinds are the queues of a channel whose entries need no further action.
	LogQueueKinds = []QueueKind{QueueSuccess, QueueCancelled, QueueFallout, QueueUnread}
	// ChannelQueueKinds are all the queues of a channel.
	ChannelQueueKinds = slices.Concat(depthQueueKinds, LogQueueKinds)
)

// QueueRef identifies a queue of a tenant.
type QueueRef struct {
	Kind QueueKind
	// Channel names the queue's owner: a channel, a notify configuration or a type of task, depending on Kind.
	Channel string
}

// Of returns the queue of this kind that belongs to owner.
func (k QueueKind) Of(owner string) QueueRef { return QueueRef{k, owner} }

// IsClaimable reports whether workers claim entries from queues of this kind.
func (k QueueKind) IsClaimable() bool {
	return k == QueueWork || k == QueueDeferred || k == QueueMaintenance
}

// toQueue returns the driver's name for the queue.
func (r QueueRef) toQueue() queues.Queue {
	kind := queues.List
	if r.Kind.IsClaimable() {
		kind = queues.Work
	}
	return queues.Queue{Kind: kind, Name: string(r.Kind) + "/" + r.Channel}
}

// parseQueueName is the inverse of QueueRef.toQueue.
func parseQueueName(name string) QueueRef {
	kind, owner, _ := strings.Cut(name, "/")
	return QueueRef{QueueKind(kind), owner}
}

func listQueues(owner string, kinds []QueueKind) []queues.Queue {
	list := make([]queues.Queue, len(kinds))
	for i, kind := range kinds {
		list[i] = kind.Of(owner).toQueue()
	}
	return list
}
