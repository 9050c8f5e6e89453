package flow

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// waiterTimeout is when a waiter becomes due even if no task releases it, because its records were damaged.
	waiterTimeout = 24 * time.Hour
	// maxReleaseCount bounds the waiters that one commit releases.
	maxReleaseCount = 1024
	// releaseLeadTime is how long before its permit a waiter is released, which lets a high rate release many at once.
	releaseLeadTime = 20 * time.Millisecond
	// reservationTimeout is how long a share stays reserved for a released message.
	reservationTimeout = time.Second
	// maxTaskDelay bounds the effect of a change of settings that no node has woken the task for.
	maxTaskDelay = 10 * time.Minute
	// pausedTaskDelay is the polling interval of the task of a paused channel.
	pausedTaskDelay = 5 * time.Second
)

// AddWaiter makes batch release the lease on entry, which denial has denied, and delay it until the limit has capacity for it.
// The caller must store the result, which is nil for a throttle, in the entry's progress.
func (l *Limiter) AddWaiter(ctx context.Context, batch *storage.Batch, entry *storage.Entry, denial *LimitError) (*storage.LimitWait, error) {
	g, now := denial.gate, l.store.Now()
	if g == nil {
		batch.ReleaseLease(entry, now.Add(denial.RetryAfter))
		return nil, nil
	}
	g.mu.Lock()
	taskID, isCached := g.taskID, !g.taskID.IsZero() && time.Since(g.readTime) < cacheLifetime
	g.mu.Unlock()
	var taskVersion uint64
	if !isCached {
		stored, err := g.readSnapshot(ctx)
		if err != nil {
			return nil, err
		}
		taskID, taskVersion = stored.taskID, stored.taskVersion
	}
	if taskID.IsZero() {
		taskID = storage.NewID()
		batch.ExpectVersion(taskPrefix+g.scope, taskVersion)
		batch.AddLimitTask(taskID, g.scope, now)
	} else {
		batch.ExpectInQueue(taskID, storage.LimitTasks)
	}
	// The new version keeps a task that has not seen this waiter from ending.
	batch.SetRecord(taskPrefix+g.scope, taskID[:], time.Time{})
	key := fmt.Sprintf("%s%s/%d%016x/%s", waiterPrefix, g.scope, model.MaxPriority-entry.Envelope.Priority, entry.Created.UnixNano(), entry.ID)
	batch.SetRecord(key, entry.ID[:], time.Time{})
	batch.ReleaseLease(entry, now.Add(waiterTimeout))
	return &storage.LimitWait{Reason: g.reason, Since: now.UTC(), WaiterKey: key}, nil
}

// RunLimitTask releases as many waiters of task's scope as its limit has capacity for. It fills batch with the writes that
// delay or remove task, which the caller must guard with its lease. After a conflict the task must run again.
func (l *Limiter) RunLimitTask(ctx context.Context, task *storage.Entry, batch *storage.Batch) error {
	scope, err := l.findTaskScope(ctx, task)
	if err != nil {
		return err
	}
	stored, err := l.readSnapshot(ctx, scope)
	if err != nil {
		return err
	}
	if stored.taskID != task.ID && (!stored.taskID.IsZero() || scope == "") {
		batch.RemoveEntry(task.ID)
		return nil
	}
	limit, resumeTime, err := l.findRule(ctx, scope)
	if err != nil {
		return err
	}
	now := l.store.Now()
	if resumeTime.After(now) {
		batch.ReleaseLease(task, resumeTime)
		return nil
	}
	count, nextRun := limit.planRelease(&stored.usage, now)
	keys, err := l.store.ScanRecordKeys(ctx, waiterPrefix+scope+"/", count+1)
	if err != nil {
		return err
	}
	releases := buildReleases(limit, &stored, keys[:min(count, len(keys))], now)
	if len(keys) > count {
		batch.Append(releases)
		if !stored.hasBacklog {
			batch.SetRecord(backlogPrefix+scope, []byte{1}, time.Time{})
		}
		batch.ReleaseLease(task, nextRun)
		return nil
	}
	// A separate commit, since new waiters must not keep these from being released.
	releases.DeleteRecord(backlogPrefix + scope)
	if err := l.store.Commit(ctx, releases); storage.IsConflict(err) {
		batch.ReleaseLease(task, time.Time{})
		return nil
	} else if err != nil {
		return err
	}
	batch.ExpectVersion(taskPrefix+scope, stored.taskVersion)
	batch.DeleteRecord(taskPrefix + scope)
	batch.RemoveEntry(task.ID)
	return nil
}

// findTaskScope returns the scope of task. If task is damaged, it searches for the record that names it, and may return "".
func (l *Limiter) findTaskScope(ctx context.Context, task *storage.Entry) (string, error) {
	if task.DecodeError == nil {
		return task.TaskTarget(), nil
	}
	for record, err := range l.store.ScanRecords(ctx, taskPrefix) {
		if storage.IgnoreDamage(err) != nil || string(record.Value) == string(task.ID[:]) {
			return strings.TrimPrefix(record.Key, taskPrefix), err
		}
	}
	return "", nil
}

// findRule returns the rule that scope belongs to, or a zero rule if the channel no longer has it.
// No waiter may be released before resumeTime.
func (l *Limiter) findRule(ctx context.Context, scope string) (_ rule, resumeTime time.Time, _ error) {
	name, _, _ := strings.Cut(scope, "/")
	channel, err := l.catalog.Lookup(ctx, name)
	if errors.Is(err, model.ErrChannelNotFound) {
		return rule{}, resumeTime, nil
	} else if err != nil {
		return rule{}, resumeTime, err
	}
	resumeTime = l.GetThrottleEnd(name)
	if channel.Paused {
		resumeTime = l.store.Now().Add(pausedTaskDelay)
	}
	for _, reason := range []model.LimitReason{model.LimitedByRate, model.LimitedByConcurrency} {
		if limit := getRule(channel, reason); limit.limit > 0 && strings.HasPrefix(scope, limit.getScopePrefix()) {
			return limit, resumeTime, nil
		}
	}
	return rule{}, resumeTime, nil
}

// planRelease returns how many waiters to release now, and when to release more. A zero nextRun means immediately.
func (r rule) planRelease(used *usage, now time.Time) (count int, nextRun time.Time) {
	count, nextRun = maxReleaseCount, now.Add(maxTaskDelay)
	shortenDelay := func(due time.Time) {
		if due.Before(nextRun) {
			nextRun = due
		}
	}
	switch r.reason {
	case model.LimitedByRate:
		pace := r.getPacing()
		first := pace.getFirstPermit(used.LastPermit, now, 0)
		count = min(count, pace.countPermits(first, now.Add(releaseLeadTime)))
		shortenDelay(first.Add(time.Duration(count)*pace.interval - pace.validity))
	case model.LimitedByConcurrency:
		// A share that is released expedites the task, but one that expires does not.
		count = min(count, max(r.limit-used.countShares(), 0))
		for _, held := range used.Shares {
			shortenDelay(held.Expires)
		}
		if count > 0 {
			shortenDelay(now.Add(reservationTimeout))
		}
	}
	if count == maxReleaseCount && r.reason != model.LimitedByRate {
		return count, time.Time{}
	}
	return count, nextRun
}

// buildReleases returns the writes that make the waiters with these keys due, and reserve their shares of a concurrency limit.
func buildReleases(limit rule, stored *snapshot, keys []string, now time.Time) *storage.Batch {
	releases := new(storage.Batch)
	releases.MarkDraining()
	for _, key := range keys {
		releases.DeleteRecord(key)
		if id, err := storage.ParseID(key[strings.LastIndexByte(key, '/')+1:]); err == nil {
			releases.ExpediteEntry(id)
		}
	}
	switch {
	case limit.reason != model.LimitedByConcurrency:
	case len(keys) == 0:
		releases.ExpectVersion(usagePrefix+stored.scope, stored.usageVersion)
	default:
		stored.setShare(reservedHolder, share{stored.Shares[reservedHolder].Count + len(keys), now.Add(reservationTimeout).UTC()})
		stored.saveShares(releases)
	}
	return releases
}

// WakeTasks makes the tasks of channel due, so that they apply its current settings.
func (l *Limiter) WakeTasks(ctx context.Context, channel string) error {
	var taskIDs []storage.ID
	for record, err := range l.store.ScanRecords(ctx, taskPrefix+channel+"/") {
		if storage.IgnoreDamage(err) != nil {
			return err
		}
		if len(record.Value) == len(storage.ID{}) {
			taskIDs = append(taskIDs, storage.ID(record.Value))
		}
	}
	for page := range slices.Chunk(taskIDs, maxReleaseCount) {
		var batch storage.Batch
		batch.MarkDraining()
		for _, id := range page {
			batch.ExpediteEntry(id)
		}
		if err := l.store.Commit(ctx, &batch); err != nil {
			return err
		}
	}
	return nil
}
