package storage

import "time"

// MatchTask is the content of an entry in MatchTasks. It makes a worker deliver the stored notifications of one key.
type MatchTask struct {
	Config, Key string
	// IsForAllKeys is true if the task covers every key of Config.
	IsForAllKeys bool
	// DeadNode, unless empty, is a node whose in-memory waiters must be removed instead of receiving an offer.
	DeadNode string
}

// AddMatchTask enqueues task. Tasks for the same key run one at a time.
func (b *Batch) AddMatchTask(task MatchTask, now time.Time) {
	b.putEntry(&Entry{
		ID: NewID(), QueueRef: MatchTasks, Created: now,
		Envelope: Envelope{NotifyConfig: task.Config, NotifyKey: task.Key, OrderKey: task.Config + "/" + task.Key},
		notify:   notifyFields{flag: task.IsForAllKeys, node: task.DeadNode},
	})
}

// ToMatchTask returns the match task that the entry holds.
func (e *Entry) ToMatchTask() MatchTask {
	return MatchTask{Config: e.Envelope.NotifyConfig, Key: e.Envelope.NotifyKey, IsForAllKeys: e.notify.flag, DeadNode: e.notify.node}
}

// AddScheduleTimer adds the timer, with this id, for the tick of a schedule at dueAt.
func (b *Batch) AddScheduleTimer(id ID, scheduleName string, dueAt time.Time) {
	b.putEntry(&Entry{ID: id, QueueRef: ScheduleTimers, Created: dueAt, Envelope: Envelope{NotifyKey: scheduleName}, NotBefore: dueAt})
}

// TaskTarget returns the schedule that an entry in ScheduleTimers is for, or the channel that one in PurgeTasks is for.
func (e *Entry) TaskTarget() string { return e.Envelope.NotifyKey }
