package storage

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/queues"
)

// Batch collects guards and writes that TenantStore.Commit applies atomically.
// The zero value is an empty batch. It retains the byte slices that it is given.
type Batch struct {
	commit queues.Commit
	// chunks are the payload chunks that stageChunks has not moved to commit yet, and chunkPrefixes their payloads' prefixes.
	chunks        []Record
	chunkPrefixes []string
	// finished lists the messages whose outcomes the batch stores.
	finished []finishedMessage
	// signalledIDs lists the other entries whose subscribers the commit signals.
	signalledIDs []ID
	// stateChanges holds, by record key, the changes that flushStateChanges has not moved to commit yet.
	stateChanges  map[string]StateChange
	enforcesQuota bool
	// transaction is set if the commit releases leases on state keys.
	transaction *StateTransaction
	// withdrawals and requestResults become guards and writes in TenantStore.Commit.
	withdrawals       []withdrawal
	requestResults    []requestResult
	completedChildren []completedChild
}

// finishedMessage is the encoded entry of a message with its outcome.
type finishedMessage struct {
	*queues.Item
	finishedAt time.Time
}

// MergeBatches combines batches, each of which must be independent (see IsIndependent).
// It sorts their entries by id, because a driver processes consecutive ids together.
func MergeBatches(batches []*Batch) *Batch {
	count := len(batches)
	merged := &Batch{
		commit:   queues.Commit{LeaseGuards: make([]queues.LeaseGuard, 0, count), Moves: make([]queues.Item, 0, count)},
		finished: make([]finishedMessage, 0, count),
	}
	for _, batch := range batches {
		merged.Append(batch)
	}
	slices.SortFunc(merged.commit.LeaseGuards, func(a, b queues.LeaseGuard) int { return a.ID.Compare(b.ID) })
	slices.SortFunc(merged.commit.Moves, func(a, b queues.Item) int { return a.ID.Compare(b.ID) })
	return merged
}

// Append adds the guards and writes of other, which may be nil.
func (b *Batch) Append(other *Batch) {
	if other == nil {
		return
	}
	b.signalledIDs = append(b.signalledIDs, other.signalledIDs...)
	b.commit.Append(&other.commit)
	b.transaction = cmp.Or(b.transaction, other.transaction)
	b.chunks = append(b.chunks, other.chunks...)
	b.chunkPrefixes = append(b.chunkPrefixes, other.chunkPrefixes...)
	b.finished = append(b.finished, other.finished...)
	b.withdrawals = append(b.withdrawals, other.withdrawals...)
	b.requestResults = append(b.requestResults, other.requestResults...)
	b.completedChildren = append(b.completedChildren, other.completedChildren...)
	for recordKey, change := range other.stateChanges {
		b.SetStateChange(recordKey, change)
	}
}

// IsIndependent reports whether the batch can be merged with any other independent batch:
// it is small, and it writes nothing that another batch could guard.
func (b *Batch) IsIndependent() bool {
	c := &b.commit
	recordCount := len(b.chunks) + len(b.stateChanges) + len(c.Sets) + len(c.Persists)
	guardCount := len(c.PresenceGuards) + len(c.EmptyGuards) + len(c.DepthGuards)
	return recordCount == 0 && guardCount == 0 && c.MaxBytes == 0 && b.transaction == nil && len(b.withdrawals) == 0
}

// IsEmpty reports whether the batch adds no entry, and sets or deletes no record.
func (b *Batch) IsEmpty() bool {
	return len(b.chunks)+len(b.stateChanges)+len(b.commit.Puts)+len(b.commit.Sets)+len(b.commit.Deletes) == 0
}

// HasLeaseRelease reports whether ReleaseLease was called.
func (b *Batch) HasLeaseRelease() bool { return len(b.commit.Reschedules) > 0 }

func (b *Batch) hasSignals() bool { return len(b.finished)+len(b.signalledIDs) > 0 }

// Size returns the size of the entries and records that the batch writes.
func (b *Batch) Size() (totalBytes int) {
	for _, records := range [][]Record{b.chunks, b.commit.Sets} {
		for i := range records {
			totalBytes += len(records[i].Value)
		}
	}
	for _, items := range [][]queues.Item{b.commit.Puts, b.commit.Moves} {
		for i := range items {
			totalBytes += len(items[i].Body)
		}
	}
	for _, change := range b.stateChanges {
		totalBytes += len(change.Value)
	}
	return totalBytes
}

// ExpectVersion makes the commit fail with *ConflictError unless the record has this version. Version 0 means absent.
func (b *Batch) ExpectVersion(key string, version uint64) {
	b.commit.VersionGuards = append(b.commit.VersionGuards, queues.VersionGuard{Key: key, Version: version})
}

func (b *Batch) hasVersionGuard(key string) bool {
	return slices.ContainsFunc(b.commit.VersionGuards, func(guard queues.VersionGuard) bool { return guard.Key == key })
}

// DepthQueues lists the queues that count toward one channel's depth. It is read-only, so commits may share it.
type DepthQueues []queues.Queue

// NewDepthQueues returns the DepthQueues of channel.
func NewDepthQueues(channel string) DepthQueues { return listQueues(channel, depthQueueKinds) }

// ExpectMaxDepth makes the commit fail with *QueueFullError if a channel has more than maxDepth unfinished and failed messages.
func (b *Batch) ExpectMaxDepth(channelQueues DepthQueues, maxDepth int64) {
	b.commit.DepthGuards = append(b.commit.DepthGuards, queues.DepthGuard{Queues: channelQueues, MaxEntries: maxDepth})
}

// ExpectEmpty makes the commit fail with *QueueFullError unless these queues of owner, a channel or a notify configuration, are empty.
func (b *Batch) ExpectEmpty(owner string, kinds []QueueKind) {
	b.commit.DepthGuards = append(b.commit.DepthGuards, queues.DepthGuard{Queues: listQueues(owner, kinds)})
}

// ExpectInQueue makes the commit fail with *ConflictError unless the entry with this id is in queue.
func (b *Batch) ExpectInQueue(id ID, queue QueueRef) {
	b.commit.PresenceGuards = append(b.commit.PresenceGuards, queues.PresenceGuard{ID: id, Queue: queue.toQueue()})
}

// ExpectNoEntryWithKey makes the commit fail with a *ConflictError that names queue if it has an entry with the notification key.
func (b *Batch) ExpectNoEntryWithKey(queue QueueRef, key string) {
	b.commit.EmptyGuards = append(b.commit.EmptyGuards, queues.EmptyGuard{Queue: queue.toQueue(), Key: encodeNotifyKey(key)})
}

// ExpectOwnership guards a write to entry. For a claimed entry, the commit fails with *LeaseLostError if its lease was lost.
// For an entry that was read without a lease, it fails with *ConflictError if the entry has moved or has a new checkpoint.
func (b *Batch) ExpectOwnership(entry *Entry) {
	switch {
	case entry.IsUnstored:
	case entry.LeaseToken != "":
		b.commit.LeaseGuards = append(b.commit.LeaseGuards, queues.LeaseGuard{ID: entry.ID, Token: entry.LeaseToken})
	default:
		b.ExpectInQueue(entry.ID, entry.QueueRef)
		if entry.Kind == QueueWork {
			// A newer checkpoint would have a pin or a waiter that entry does not list, and that would leak.
			b.ExpectVersion(formatSegmentKey(entry.ID, entry.CheckpointCount()+1), 0)
		}
	}
}

// SetRecord stores a record. It does not expire if expires is zero.
func (b *Batch) SetRecord(key string, value []byte, expires time.Time) {
	b.commit.Sets = append(b.commit.Sets, Record{Key: key, Value: value, Expires: expires})
}

// SetJSONRecord stores value as a JSON record that does not expire.
func (b *Batch) SetJSONRecord(key string, value any) error {
	encoded, err := jsoncodec.Marshal(value)
	b.SetRecord(key, encoded, time.Time{})
	return err
}

// DeleteRecord deletes a record, if it exists.
func (b *Batch) DeleteRecord(key string) { b.commit.Deletes = append(b.commit.Deletes, key) }

// DeletePrefix deletes the records whose keys start with prefix.
func (b *Batch) DeletePrefix(prefix string) { b.commit.Clears = append(b.commit.Clears, prefix) }

// PublishTopic signals the subscribers of topic on every node.
func (b *Batch) PublishTopic(topic string) {
	b.commit.WakeupTopics = append(b.commit.WakeupTopics, topic)
}

// SignalSubscribers signals the subscribers of the entry with this id on every node.
func (b *Batch) SignalSubscribers(id ID) { b.signalledIDs = append(b.signalledIDs, id) }

// MarkDraining makes the store attempt the commit even if it is full, because the batch finishes or deletes work.
func (b *Batch) MarkDraining() { b.commit.Draining = true }

// SaveProgress stores entry.Progress, unless entry.IsProgressStale is true.
func (b *Batch) SaveProgress(entry *Entry) {
	if entry.IsProgressStale {
		return
	}
	history := b.attachExcessChildren(entry.ID, entry.Progress.ExecutionHistory)
	entry.attachedBytes += history.getAttachedBytes() - entry.Progress.ExecutionHistory.getAttachedBytes()
	entry.Progress.ExecutionHistory = history
	metadata := addMetadataChecksum(entry.ID, entry.Progress.encode())
	b.commit.MetadataUpdates = append(b.commit.MetadataUpdates, queues.MetadataUpdate{ID: entry.ID, Metadata: metadata, AttachedBytes: entry.attachedBytes})
	b.MarkDraining()
}

// ReleaseLease ends the lease on entry, and makes it claimable at notBefore, or immediately if that is zero.
func (b *Batch) ReleaseLease(entry *Entry, notBefore time.Time) {
	b.commit.Reschedules = append(b.commit.Reschedules, queues.Reschedule{ID: entry.ID, NotBefore: ceilMillisecond(notBefore)})
	b.MarkDraining()
}

// RenewLease makes the lease on entry expire leaseDuration from now.
func (b *Batch) RenewLease(entry *Entry, leaseDuration time.Duration) {
	renewal := queues.Renewal{Token: entry.LeaseToken, LeaseDuration: leaseDuration}
	if !slices.Contains(b.commit.Renewals, renewal) {
		b.commit.Renewals = append(b.commit.Renewals, renewal)
	}
	b.MarkDraining()
}

// ExpediteEntry makes a delayed entry claimable immediately.
func (b *Batch) ExpediteEntry(id ID) { b.commit.Expedites = append(b.commit.Expedites, id) }

// RemoveEntry deletes an entry, if it exists. DiscardEntry also deletes what refers to it.
func (b *Batch) RemoveEntry(id ID) {
	b.commit.Removes = append(b.commit.Removes, id)
	b.MarkDraining()
}

func (b *Batch) putEntry(entry *Entry) { b.putTaggedEntry(entry, &entry.Envelope) }

// putTaggedEntry adds entry with the tags of input, which is its envelope unless it is an outcome.
func (b *Batch) putTaggedEntry(entry *Entry, input *Envelope) {
	item := entry.toItem()
	item.Tags = input.appendTags(nil, entry.Channel)
	b.commit.Puts = append(b.commit.Puts, item)
}

func (b *Batch) moveEntry(entry *Entry) { b.commit.Moves = append(b.commit.Moves, entry.toItem()) }
