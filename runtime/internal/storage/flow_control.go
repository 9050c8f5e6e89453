package storage

import (
	"context"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// LimitTasks holds a task for each key of a rate or concurrency limit that messages are waiting for.
var LimitTasks = QueueMaintenance.Of("limit")

// LimitWait records that a message was delayed at a rate or concurrency limit, and has not run since.
type LimitWait struct {
	Reason model.LimitReason `json:"reason"`
	Since  time.Time         `json:"since"`
	// WaiterKey is the key of the record that lists the message among the limit's waiters.
	WaiterKey string `json:"waiter"`
}

// ThrottleHistory counts the runs of a message that were throttled.
type ThrottleHistory struct {
	Count int `json:"count"`
	// Since is when the first of them ended, and Until when the delay of the last one ends.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
}

// AddLimitTask adds the task, with this id, that releases the waiters of scope. Entry.TaskTarget returns scope.
func (b *Batch) AddLimitTask(id ID, scope string, now time.Time) {
	b.putEntry(&Entry{ID: id, QueueRef: LimitTasks, Created: now, Envelope: Envelope{NotifyKey: scope}})
}

// removeLimitWaiter removes entry from the waiters of a limit, so that the limit spends no capacity on releasing it.
func (b *Batch) removeLimitWaiter(entry *Entry) {
	if wait := entry.Progress.Limit; wait != nil {
		b.DeleteRecord(wait.WaiterKey)
	}
}

// ScanRecordKeys returns the first maxCount record keys that start with prefix, including those of damaged records.
func (s *TenantStore) ScanRecordKeys(ctx context.Context, prefix string, maxCount int) ([]string, error) {
	records, err := s.driver.Scan(ctx, s.tenant, queues.ScanRequest{Prefix: prefix, Limit: maxCount})
	keys := make([]string, len(records))
	for i, record := range records {
		keys[i] = record.Key
	}
	return keys, translateError(IgnoreDamage(err))
}
