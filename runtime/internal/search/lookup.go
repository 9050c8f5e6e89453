package search

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// lookupPage fills results from the index, and returns the next cursor, which is the last id that it examined.
func (q *query) lookupPage(ctx context.Context, cursor string, results *resultPage) (nextCursor string, err error) {
	var before storage.ID
	if cursor != "" {
		if before, err = storage.ParseID(cursor); err != nil {
			return "", errBadCursor
		}
	}
	ids, err := q.lookupIDs(ctx, before, results.limit+1)
	if err != nil {
		return "", err
	}
	for i, id := range ids {
		if i == results.limit || results.isFull() || q.readBytes >= maxReadBytes {
			return ids[i-1].String(), nil
		}
		if err := q.visitIfMatch(ctx, id, func(entry *storage.Entry) { results.add(new(q.Outcomes.AbbreviateItem(entry))) }); err != nil {
			return "", err
		}
	}
	return "", nil
}

// visitIndexed is visitMatches for a filter with a key.
func (q *query) visitIndexed(ctx context.Context, visit func(entry *storage.Entry)) error {
	for before := (storage.ID{}); ; {
		ids, err := q.lookupIDs(ctx, before, maxFetchEntries)
		for i := 0; i < len(ids) && err == nil; i++ {
			before, err = ids[i], q.visitIfMatch(ctx, ids[i], visit)
		}
		if err != nil || len(ids) < maxFetchEntries {
			return err
		}
	}
}

// lookupIDs returns, in descending order, the first limit ids below before that the index has for the key.
func (q *query) lookupIDs(ctx context.Context, before storage.ID, limit int) (ids []storage.ID, err error) {
	channels := slices.DeleteFunc(q.Catalog.ListIndexedChannels(), func(channel string) bool {
		return !q.isVisible(channel) || (q.Channel != "" && q.Channel != channel)
	})
	if len(channels) == 0 {
		return nil, model.ErrInvalid.Errorf(`key needs an index, and no selected channel has one: set index, as in ["order.id", "/id"], or search by text`)
	}
	for _, channel := range channels {
		found, err := q.Store.LookupIndex(ctx, channel, q.Key, before, limit)
		if err != nil {
			return nil, err
		}
		ids = append(ids, found...)
		slices.SortFunc(ids, func(a, b storage.ID) int { return b.Compare(a) })
		ids = ids[:min(len(ids), limit)]
	}
	return ids, nil
}

// visitIfMatch calls visit if the message with this id, which the index lists, exists and matches.
func (q *query) visitIfMatch(ctx context.Context, id storage.ID, visit func(entry *storage.Entry)) error {
	entry, err := q.Store.FindEntry(ctx, id)
	if errors.Is(err, model.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	isMatch, err := q.isFullMatch(ctx, entry)
	if isMatch {
		visit(entry)
	}
	return err
}
