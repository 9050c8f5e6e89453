package storage

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/queues"
)

const (
	purgePrefix = "purge/"
	// purgePageSize keeps one commit of a purge from blocking the tenant's other commits.
	purgePageSize = 256
	// purgeDelay keeps a worker from repeating the pages that the deleting node purges itself.
	purgeDelay = time.Second

	// AllPages makes PurgeChannel run until the purge is complete.
	AllPages = math.MaxInt
)

// pendingPurge is the record that exists from a channel's deletion until its queues and state are empty.
type pendingPurge struct {
	// TaskID is the entry in PurgeTasks that makes a worker run the purge.
	TaskID ID `json:"taskId"`
	// IsForced includes unfinished and failed messages. Without it, a message that another
	// node accepted concurrently with the deletion is kept for a later channel of the same name.
	IsForced bool `json:"forced"`
}

// SchedulePurge records that a deleted channel's queues and state must be emptied, and adds the task that does it.
func (b *Batch) SchedulePurge(channel string, isForced bool, now time.Time) error {
	purge := pendingPurge{TaskID: NewID(), IsForced: isForced}

	b.putEntry(&Entry{ID: purge.TaskID, QueueRef: PurgeTasks, Created: now, Envelope: Envelope{NotifyKey: channel}, NotBefore: now.Add(purgeDelay)})
	return b.SetJSONRecord(purgePrefix+channel, purge)
}

// ExpectNoPurge requires that no purge of channel is pending. IsPurgePending recognises the failure.
func (b *Batch) ExpectNoPurge(channel string) { b.ExpectVersion(purgePrefix+channel, 0) }

// IsPurgePending reports whether err is the failure of ExpectNoPurge for channel.
func IsPurgePending(err error, channel string) bool {
	changed, ok := errors.AsType[*ConflictError](err)
	return ok && changed.Key == purgePrefix+channel
}

// RunPurgeTask handles an entry of PurgeTasks.
func (s *TenantStore) RunPurgeTask(ctx context.Context, task *Entry) error {
	return s.PurgeChannel(ctx, task.TaskTarget(), AllPages)
}

// PurgeChannel deletes up to maxPages pages for the pending purge of channel, if there is one. Each commit is guarded
// by the purge's record, so any number of nodes may run it, and none can affect a later channel of the same name.
func (s *TenantStore) PurgeChannel(ctx context.Context, channel string, maxPages int) error {
	for range maxPages {
		record, err := s.GetRecord(ctx, purgePrefix+channel)
		if err != nil || record.Version == 0 {
			return err
		}
		var purge pendingPurge
		if err := jsoncodec.Unmarshal(record.Value, &purge); err != nil {
			return err
		}
		var batch Batch
		batch.ExpectVersion(purgePrefix+channel, record.Version)
		batch.MarkDraining()
		found, err := s.discardPage(ctx, &batch, channel, purge.IsForced)
		if err != nil {
			return err
		}
		if !found {
			batch.DeleteRecord(purgePrefix + channel)
			batch.RemoveEntry(purge.TaskID)
		}
		if err := s.Commit(ctx, &batch); err != nil && !IsConflict(err) {
			return err
		}
	}
	return nil
}

// discardPage adds the deletion of one page of the channel's messages, or else of its state, to batch.
func (s *TenantStore) discardPage(ctx context.Context, batch *Batch, channel string, isForced bool) (found bool, err error) {
	kinds := LogQueueKinds
	if isForced {
		kinds = ChannelQueueKinds
	}
	usage, err := s.measure(ctx, listQueues(channel, kinds)...)
	if err != nil {
		return false, err
	}
	for _, queue := range usage.Queues {
		if queue.Entries == 0 {
			continue
		}
		entries, _, err := s.BrowseQueue(ctx, parseQueueName(queue.Queue.Name), "", purgePageSize)
		for i := range entries {
			batch.ExpectOwnership(&entries[i])
			batch.DiscardEntry(&entries[i])
		}
		return true, err
	}
	records, err := s.driver.Scan(ctx, s.tenant, queues.ScanRequest{Prefix: StateKey(channel, ""), Limit: purgePageSize})
	for _, record := range records {
		batch.DeleteRecord(record.Key)
	}
	return len(records) > 0, translateError(IgnoreDamage(err))
}

// EmptyQueue calls handleEntry, which must move or remove the entry, for every entry in queue. It returns their number.
func (s *TenantStore) EmptyQueue(ctx context.Context, queue QueueRef, handleEntry func(*Batch, *Entry)) (handledCount int, err error) {
	const pageSize = 512
	usage, err := s.measure(ctx, queue.toQueue())
	if err != nil {
		return 0, err
	}
	// Stopping at the initial count ends the loop even if entries are added as fast as they are removed.
	initialCount := int(usage.Queues[0].Entries)
	for handledCount < initialCount {
		entries, _, err := s.BrowseQueue(ctx, queue, "", min(initialCount-handledCount, pageSize))
		if err != nil || len(entries) == 0 {
			return handledCount, err
		}
		var batch Batch
		for i := range entries {
			batch.ExpectOwnership(&entries[i])
			handleEntry(&batch, &entries[i])
		}
		switch err := s.Commit(ctx, &batch); {
		case err == nil:
			handledCount += len(entries)
		case !IsConflict(err):
			return handledCount, err
		}
	}
	return handledCount, nil
}

// PurgeQueue discards every entry in queue, and returns their number.
func (s *TenantStore) PurgeQueue(ctx context.Context, queue QueueRef) (removedCount int, err error) {
	return s.EmptyQueue(ctx, queue, (*Batch).DiscardEntry)
}

// DeleteAll deletes every entry and record of the tenant.
func (s *TenantStore) DeleteAll(ctx context.Context) error {
	usage, err := s.measure(ctx)
	if err != nil {
		return err
	}
	for _, queue := range usage.Queues {
		if _, err := s.PurgeQueue(ctx, parseQueueName(queue.Queue.Name)); err != nil {
			return err
		}
	}
	var batch Batch
	batch.DeletePrefix("")
	return s.Commit(ctx, &batch)
}
