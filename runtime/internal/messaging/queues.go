package messaging

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// resolveQueue returns an error unless channel exists and has queue. The channel "" has only the tenant's fallout queue.
func (o *Outcomes) resolveQueue(ctx context.Context, channel string, queue model.Queue) (storage.QueueRef, error) {
	ref := storage.QueueKind(queue).Of(channel)
	if !slices.Contains(model.Queues, queue) {
		return ref, model.ErrNotFound.Errorf("there is no queue %.64q: use one of %v", queue, model.Queues)
	}
	if ref == storage.QueueFallout.Of("") {
		return ref, nil
	}
	_, err := o.Catalog.Lookup(ctx, channel)
	return ref, err
}

// List reads one page of a queue. It omits chunked documents.
func (o *Outcomes) List(ctx context.Context, channel string, queue model.Queue, options model.PageOptions) (page model.Page[model.Item], err error) {
	limit, err := options.Size()
	if err != nil {
		return page, err
	}
	ref, err := o.resolveQueue(ctx, channel, queue)
	if err != nil {
		return page, err
	}
	resizeReservation, err := storage.ReservePage(ctx)
	if err != nil {
		return page, err
	}
	entries, nextCursor, err := o.Store.BrowseQueue(ctx, ref, options.Cursor, limit)
	resizeReservation(storage.SumSizes(entries))
	page.Items, page.Next = make([]model.Item, len(entries)), nextCursor
	for i := range entries {
		page.Items[i] = o.SummarizeItem(&entries[i])
	}
	return page, err
}

// checkReadable returns ErrDamaged for an undecodable entry, so that its raw bytes are not shown as its input.
// A finished entry passes, since its outcome explains the damage.
func checkReadable(entry *storage.Entry) error {
	if entry.DecodeError != nil && !entry.IsFinished() {
		return model.ErrDamaged.Errorf("the message %s cannot be read: %w", entry.ID, entry.DecodeError)
	}
	return nil
}

// Get reads one message with its input and output documents.
func (o *Outcomes) Get(ctx context.Context, id string) (item model.Item, err error) {
	entry, err := o.LookupEntry(ctx, id)
	if err == nil {
		err = checkReadable(entry)
	}
	if err == nil {
		item.Status, err = o.DeliverStatus(ctx, entry)
	}
	if err != nil {
		return item, err
	}
	document, err := o.LoadDocument(ctx, entry.Envelope.Document)
	item = newItem(entry, item.Status, document)
	if o.exceedsDocumentLimit(entry.Envelope.Document) {
		item.InputRef = item.ID + inputSuffix
	}
	return item, err
}

// Count returns the number of entries in each of the channel's queues. The channel "" has only the tenant's fallout queue.
func (o *Outcomes) Count(ctx context.Context, channel string) (map[model.Queue]int64, error) {
	queues := model.Queues
	if channel == "" {
		queues = []model.Queue{model.QueueFallout}
	} else if _, err := o.Catalog.Lookup(ctx, channel); err != nil {
		return nil, err
	}
	var refs []storage.QueueRef
	for _, queue := range queues {
		refs = append(refs, storage.QueueKind(queue).Of(channel))
	}
	countsByRef, err := o.Store.CountEntries(ctx, refs...)
	counts := map[model.Queue]int64{}
	for ref, count := range countsByRef {
		counts[model.Queue(ref.Kind)] = count
	}
	return counts, err
}

// Purge empties an outcome queue, and returns the number of deleted entries.
func (o *Outcomes) Purge(ctx context.Context, channel string, queue model.Queue) (int, error) {
	ref, err := o.resolveQueue(ctx, channel, queue)
	if err != nil {
		return 0, err
	}
	if ref.Kind.IsClaimable() {
		return 0, model.ErrInvalid.Errorf("the queue %q holds unfinished messages, which cannot be purged: cancel them, or delete the channel with force", queue)
	}
	return o.Store.PurgeQueue(ctx, ref)
}

// Redrive moves a failed message back to its channel's work queue, ends a back-off, or restarts a waiting or cancelled message.
func (o *Outcomes) Redrive(ctx context.Context, id string, options model.RedriveOptions) error {
	return o.UpdateMessage(ctx, id, func(ctx context.Context, entry *storage.Entry) error {
		return o.RedriveEntry(ctx, entry, options.Restart)
	})
}

// RedriveEntry is one attempt of Redrive. It fails with *storage.ConflictError if entry is outdated.
func (o *Outcomes) RedriveEntry(ctx context.Context, entry *storage.Entry, restart bool) error {
	if !restart && o.isBackingOff(entry) {
		return o.endBackoff(ctx, entry)
	}
	var batch storage.Batch
	batch.ExpectOwnership(entry)
	switch {
	case entry.Kind == storage.QueueFailure:
		batch.RedriveMessage(entry, restart)
	case restart && entry.CanRestart():
		batch.RestartMessage(entry, o.Store.Now())
	case entry.Kind == storage.QueueCancelled && !entry.CanRestart():
		return model.ErrConflict.Errorf("the message %s was cancelled by an earlier release, which did not keep its input: send it again", entry.ID)
	default:
		return model.ErrConflict.Errorf("the message %s is %s: a redrive applies to one that has failed or is backing off, "+
			"and with restart also to one that is waiting or cancelled", entry.ID, o.summarizeEntry(entry).State)
	}
	return o.Store.Commit(ctx, &batch)
}

// RedriveAll redrives the channel's failed messages, oldest first, and returns their number.
func (o *Outcomes) RedriveAll(ctx context.Context, channel string, options model.RedriveOptions) (int, error) {
	ref, err := o.resolveQueue(ctx, channel, model.QueueFailure)
	if err := cmp.Or(err, options.CheckForMany()); err != nil {
		return 0, err
	}
	return o.Store.EmptyQueue(ctx, ref, func(batch *storage.Batch, entry *storage.Entry) { batch.RedriveMessage(entry, options.Restart) })
}
