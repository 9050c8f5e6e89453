package notify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// DescribeNotification converts a notification's entry to its public form.
func DescribeNotification(entry *storage.Entry) model.Notification {
	n := entry.ToNotification()
	return model.Notification{ID: n.ID.String(), Config: n.Config, Key: n.Key, Data: n.Data, Created: n.Created, Expires: n.Expires}
}

// DescribeWaiter converts a waiter's entry to its public form.
func DescribeWaiter(entry *storage.Entry) model.Waiter {
	w := entry.ToWaiter()
	waiter := model.Waiter{Config: w.Config, Key: w.Key, Since: w.Created.UTC(), Deadline: w.Deadline.UTC(), Node: w.Node}
	if w.IsParked() {
		waiter.MessageID = w.MessageID.String()
	}
	return waiter
}

// List reads one page from the concatenation of config's queues of the given kinds, and converts each entry with describe.
// A cursor is an index into kinds, a dot, and the cursor within that queue.
func (n *Notifier) List[T any](ctx context.Context, config string, options model.ListOptions, describe func(*storage.Entry) T, kinds ...storage.QueueKind) (page model.Page[T], err error) {
	limit, err := options.Size()
	if _, lookupErr := n.Catalog.LookupConfig(ctx, config); err != nil || lookupErr != nil {
		return page, cmp.Or(err, lookupErr)
	}
	indexText, cursor, _ := strings.Cut(cmp.Or(options.Cursor, "0"), ".")
	index, err := strconv.Atoi(indexText)
	if err != nil || index < 0 || index >= len(kinds) {
		return page, model.ErrInvalid.Errorf("the cursor is not valid: pass the one that came with the previous page")
	}
	resizeReservation, err := storage.ReservePage(ctx)
	if err != nil {
		return page, err
	}
	var pageBytes int64
	defer func() { resizeReservation(pageBytes) }()
	for index < len(kinds) && len(page.Items) < limit {
		var entries []storage.Entry
		entries, cursor, err = n.browseReadable(ctx, kinds[index].Of(config), options.Key, cursor, limit-len(page.Items))
		pageBytes += storage.SumSizes(entries)
		for i := range entries {
			page.Items = append(page.Items, describe(&entries[i]))
		}
		if err != nil || cursor != "" {
			break
		}
		index++
	}
	if index < len(kinds) {
		page.Next = strconv.Itoa(index) + "." + cursor
	}
	return page, err
}

// browseReadable reads one page of queue, filtered by key unless that is nil.
// It moves undecodable entries to the tenant's fallout queue, and returns the others.
func (n *Notifier) browseReadable(ctx context.Context, queue storage.QueueRef, key *string, cursor string, limit int) (entries []storage.Entry, nextCursor string, err error) {
	if key == nil {
		entries, nextCursor, err = n.Store.BrowseQueue(ctx, queue, cursor, limit)
	} else {
		entries, nextCursor, err = n.Store.BrowseQueueByKey(ctx, queue, *key, cursor, limit)
	}
	readable := entries[:0]
	for i := 0; i < len(entries) && err == nil; i++ {
		if entries[i].DecodeError == nil {
			readable = append(readable, entries[i])
		} else {
			err = n.Store.MoveToFallout(ctx, &entries[i])
		}
	}
	if err != nil {
		return nil, nextCursor, err
	}
	return readable, nextCursor, nil
}

// Discard deletes an undelivered notification of config.
func (n *Notifier) Discard(ctx context.Context, config, idText string) error {
	notPendingErr := model.ErrNotFound.Errorf("%.140q has no pending notification %.64q: it has been taken or has expired, or the id is wrong", config, idText)
	id, err := storage.ParseID(idText)
	if err != nil {
		return notPendingErr
	}
	entry, err := n.Store.FindEntry(ctx, id)
	if errors.Is(err, model.ErrNotFound) || (err == nil && (entry.Channel != config || !slices.Contains(notificationQueueKinds, entry.Kind))) {
		return notPendingErr
	}
	if err != nil {
		return err
	}
	var batch storage.Batch
	batch.ExpectOwnership(entry)
	batch.DiscardEntry(entry)
	err = n.Store.Commit(ctx, &batch)
	if storage.IsConflict(err) {
		return notPendingErr
	}
	return err
}
