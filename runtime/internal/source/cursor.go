package source

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	keyPrefix = "source/"
	// clearedTTL is how long a cleared position is kept. Deleting it at once would let a cursor that saw no record commit again.
	clearedTTL = 7 * 24 * time.Hour
	// maxBatchBytes ends a commit's batch of items.
	maxBatchBytes = 8 << 20
	// maxCapacityPollDelay is the longest delay between checks of a full or paused channel.
	maxCapacityPollDelay = 250 * time.Millisecond
	// maxCommitRetryDelay is the longest delay after a commit that found no space, which may have uploaded a file first.
	maxCommitRetryDelay = 10 * time.Second
)

var errPositionChanged = model.ErrConflict.Errorf("another node has changed the source's position: load it again")

// Cursor is one version of a stored position. Its record holds the ID of the last message, followed by the position.
// Every commit requires that version, so of several nodes that read the same items, only one stores them.
type Cursor struct {
	Position string
	LastID   storage.ID

	feed *Feed
	key  string
	// version is that of the record that holds Position. It is stale while pendingVersion is not nil.
	version uint64
	// pendingVersion receives the version after a commit, or is closed with no value if that read fails.
	pendingVersion <-chan uint64
	// estimatedCapacity is the channel's capacity at its last measurement, less what this cursor has stored since, or 0 if it is unknown.
	estimatedCapacity int64
}

// LoadCursor reads the position that is stored under key.
func (f *Feed) LoadCursor(ctx context.Context, key string) (*Cursor, error) {
	c := &Cursor{feed: f, key: keyPrefix + key}
	if err := model.CheckName("position", key); err != nil {
		return nil, err
	}
	record, err := f.Producer.Store.GetRecord(ctx, c.key)
	if err != nil {
		return nil, err
	}
	c.LastID, c.Position = decodePosition(record.Value)
	c.version = record.Version
	if c.LastID.IsZero() {
		return c, nil
	}
	// The source will acknowledge what the position covers, and a read does not wait until its commit is synced and replicated.
	var barrier storage.Batch
	barrier.MarkDraining()
	return c, f.Producer.Store.Commit(ctx, &barrier)
}

func decodePosition(value []byte) (lastID storage.ID, position string) {
	idBytes := copy(lastID[:], value)
	return lastID, string(value[idBytes:])
}

// Clear stores the empty position. The cursor cannot be used afterwards.
func (c *Cursor) Clear(ctx context.Context) error {
	store := c.feed.Producer.Store
	batch := new(storage.Batch)
	if err := c.addPosition(ctx, batch, storage.ID{}, "", store.Now().Add(clearedTTL)); err != nil {
		return err
	}
	batch.MarkDraining()
	return translateConflict(store.Commit(ctx, batch))
}

// Emit stores items in order, in as many commits as the channel's capacity requires.
func (c *Cursor) Emit(ctx context.Context, items []model.SourceItem) error {
	for len(items) > 0 {
		err := c.retryWhileFull(ctx, func(capacity int64) error {
			submissions := c.newSubmissions(items[:min(int64(len(items)), int64(c.feed.Producer.Limits.Effects), capacity)])
			count := len(submissions)
			if err := c.commit(ctx, submissions, items[:count]); err != nil {
				return err
			}
			items, c.estimatedCapacity = items[count:], capacity-int64(count)
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// EmitFile stores item with the document in content, as a request, whose outcome is kept until it is read.
func (c *Cursor) EmitFile(ctx context.Context, item model.SourceItem, content *io.SectionReader) error {
	return c.retryWhileFull(ctx, func(int64) error {
		reservation := c.feed.Memory.NewReservation(ctx)
		defer reservation.Release()
		submission := messaging.Submission{Channel: c.feed.Channel, Message: item.Message, IsRequest: true}
		_, err := c.feed.Producer.ReadAndSubmit(reservation, submission, io.NewSectionReader(content, 0, content.Size()), content.Size(),
			func(submissions []messaging.Submission) error {
				return c.commit(ctx, submissions, []model.SourceItem{item})
			})
		return err
	})
}

// newSubmissions converts the first of items, and those after it that fit in one commit.
func (c *Cursor) newSubmissions(items []model.SourceItem) []messaging.Submission {
	submissions, totalBytes := make([]messaging.Submission, 0, len(items)), 0
	for i := 0; i < len(items) && totalBytes < maxBatchBytes; i++ {
		item := &items[i]
		totalBytes += len(item.Message.Document) + item.Message.Registers.Size()
		submissions = append(submissions, messaging.Submission{ID: storage.NewID(), Channel: c.feed.Channel, Message: item.Message})
	}
	return submissions
}

// addPosition makes batch replace the cursor's version of the record, and fail if the record has another.
func (c *Cursor) addPosition(ctx context.Context, batch *storage.Batch, lastID storage.ID, position string, expires time.Time) error {
	if err := c.waitForVersion(ctx); err != nil {
		return err
	}
	batch.ExpectVersion(c.key, c.version)
	batch.SetRecord(c.key, append(lastID[:], position...), expires)
	return nil
}

// commit atomically stores submissions, which correspond to items, and the position of the last item. It then advances the cursor.
func (c *Cursor) commit(ctx context.Context, submissions []messaging.Submission, items []model.SourceItem) error {
	f, last, rejections := c.feed, len(items)-1, make([]error, len(items))
	for i := range items {
		rejections[i] = items[i].Rejection
	}
	lastID, position := submissions[last].ID, items[last].Position
	err := f.Producer.SubmitFromSource(ctx, f.Sender, submissions, rejections, func(batch *storage.Batch) error {
		return c.addPosition(ctx, batch, lastID, position, time.Time{})
	})
	if err != nil {
		return translateConflict(err)
	}
	c.advancePosition(ctx, lastID, position)
	rejections = slices.DeleteFunc(rejections, func(err error) bool { return err == nil })
	if len(rejections) > 0 {
		f.ReportRejection(len(rejections), rejections[0])
	}
	f.update(func() { f.emittedCount, f.failure = f.emittedCount+uint64(len(items)-len(rejections)), nil })
	return nil
}

// advancePosition moves the cursor to the position that it has just committed. A commit does not return versions,
// so the record is read again, while the source prepares its next commit.
func (c *Cursor) advancePosition(ctx context.Context, lastID storage.ID, position string) {
	pendingVersion := make(chan uint64, 1)
	c.LastID, c.Position, c.pendingVersion = lastID, position, pendingVersion
	c.feed.versionReads.Go(func() {
		defer close(pendingVersion)
		if version, err := c.readVersion(ctx, lastID); err == nil {
			pendingVersion <- version
		}
	})
}

// waitForVersion updates c.version from pendingVersion. It repeats a failed read, whose context may have ended, and returns that error.
func (c *Cursor) waitForVersion(ctx context.Context) (err error) {
	if c.pendingVersion == nil {
		return nil
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case version, isRead := <-c.pendingVersion:
		if !isRead {
			if version, err = c.readVersion(ctx, c.LastID); err != nil {
				return err
			}
		}
		c.version, c.pendingVersion = version, nil
		return nil
	}
}

// readVersion returns the version of the record, which must hold lastID.
func (c *Cursor) readVersion(ctx context.Context, lastID storage.ID) (uint64, error) {
	record, err := c.feed.Producer.Store.GetRecord(ctx, c.key)
	if storedID, _ := decodePosition(record.Value); err == nil && storedID != lastID {
		err = errPositionChanged
	}
	return record.Version, err
}

// retryWhileFull waits until the channel has capacity, and calls store with it. It repeats both while store finds no space or memory.
func (c *Cursor) retryWhileFull(ctx context.Context, store func(capacity int64) error) error {
	f := c.feed
	defer f.update(func() { f.blockReason = nil })
	capacityRetrier, commitRetrier := backoff.Retrier{MaxDelay: maxCapacityPollDelay}, backoff.Retrier{MaxDelay: maxCommitRetryDelay}
	for {
		retrier := &capacityRetrier
		capacity, err := f.Producer.MeasureCapacity(ctx, f.Channel, c.estimatedCapacity)
		c.estimatedCapacity = 0 // A retry must measure again.
		if f.Producer.Store.IsSuspended() {
			err = model.ErrSuspended.Errorf("the tenant is suspended")
		}
		if err == nil {
			retrier, err = &commitRetrier, store(capacity)
		}
		if !errors.Is(err, model.ErrQueueFull) && !errors.Is(err, model.ErrBusy) && !errors.Is(err, model.ErrStoreFull) && !errors.Is(err, model.ErrSuspended) {
			return err
		}
		f.update(func() { f.blockReason = err })
		if !backoff.Sleep(ctx, retrier.NextDelay()) {
			return ctx.Err()
		}
	}
}

func translateConflict(err error) error {
	if storage.IsConflict(err) {
		return errPositionChanged
	}
	return err
}
