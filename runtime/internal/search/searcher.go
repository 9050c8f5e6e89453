// Package search finds one tenant's stored messages by a filter, repairs the matches, groups their errors, and walks
// the tree of messages to which one belongs.
package search

import (
	"context"
	"slices"

	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Searcher reads the messages of one tenant.
type Searcher struct {
	Store    *storage.TenantStore
	Catalog  *catalog.Catalog
	Outcomes *messaging.Outcomes
	// Channels, unless nil, lists the only channels whose messages are visible.
	Channels []string
}

var errBadCursor = model.ErrInvalid.Errorf("the cursor is not valid: pass the one that came with the previous page, with the same filter")

// queuesByState lists the queues that can hold a message in each state.
var queuesByState = map[model.State][]model.Queue{
	"":              model.Queues,
	model.Queued:    {model.QueueWork},
	model.Running:   {model.QueueWork},
	model.Waiting:   {model.QueueWork, model.QueueDeferred},
	model.Succeeded: {model.QueueSuccess, model.QueueFailure}, // A record file with rejected records is kept as a failure.
	model.Failed:    {model.QueueFailure, model.QueueFallout},
	model.Cancelled: {model.QueueCancelled},
}

// Search returns one page of the messages that match filter, newest first. A page may be short, or empty, and still have a successor.
func (s *Searcher) Search(ctx context.Context, filter model.Filter, options model.PageOptions) (page model.Page[model.Item], err error) {
	limit, err := options.Size()
	if err != nil {
		return page, err
	}
	q, err := s.newQuery(ctx, filter, model.Queues)
	if err != nil {
		return page, err
	}
	resizeReservation, err := storage.ReservePage(ctx)
	if err != nil {
		return page, err
	}
	results := resultPage{limit: limit, ids: map[string]bool{}}
	defer func() { resizeReservation(results.bytes) }()
	if filter.Key != "" {
		page.Next, err = q.lookupPage(ctx, options.Cursor, &results)
	} else {
		page.Next, err = q.scanPage(ctx, options.Cursor, &results)
	}
	page.Items = results.items
	return page, err
}

// maxResultBytes bounds the items of a page, whose registers may be large.
const maxResultBytes = 4 << 20

// resultPage collects the items of one page.
type resultPage struct {
	items []model.Item
	ids   map[string]bool
	limit int
	bytes int64
}

func (p *resultPage) isFull() bool { return len(p.items) >= p.limit || p.bytes >= maxResultBytes }

// add appends item, unless the page has its message, which has then been read before and after a move.
func (p *resultPage) add(item *model.Item) {
	if p.ids[item.ID] {
		return
	}
	p.ids[item.ID] = true
	p.items = append(p.items, *item)
	p.bytes += measureItem(item)
}

func measureItem(item *model.Item) int64 {
	return int64(len(item.Document) + len(item.Input.Document) + len(item.ErrorDetail) + item.Registers.Size() + item.Input.Registers.Size())
}

func (s *Searcher) isVisible(channel string) bool {
	return s.Channels == nil || slices.Contains(s.Channels, channel)
}
