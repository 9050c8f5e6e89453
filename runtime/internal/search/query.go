package search

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// query is a validated filter.
type query struct {
	*Searcher
	model.Filter
	// queues are the queues of each channel that can hold a match.
	queues []model.Queue
	text   []byte
	// readBytes is the size of the entries and of the chunked inputs that isMatch has examined.
	readBytes int64
}

// newQuery validates filter. The query selects only from allowedQueues.
func (s *Searcher) newQuery(ctx context.Context, filter model.Filter, allowedQueues []model.Queue) (*query, error) {
	if err := filter.Check(); err != nil {
		return nil, err
	}
	if !s.isVisible(filter.Channel) && filter.Channel != "" {
		return nil, model.ErrForbidden.Errorf("access is limited to the channels %q, which do not include %.140q", s.Channels, filter.Channel)
	}
	if err := s.Catalog.Refresh(ctx); err != nil {
		return nil, err
	}
	if filter.Channel != "" {
		if _, err := s.Catalog.Lookup(ctx, filter.Channel); err != nil {
			return nil, err
		}
	}
	q := &query{Searcher: s, Filter: filter, text: []byte(filter.Text)}
	for _, queue := range queuesByState[filter.State] {
		if slices.Contains(allowedQueues, queue) && (filter.Queue == "" || filter.Queue == queue) {
			q.queues = append(q.queues, queue)
		}
	}
	return q, nil
}

// includesQueue reports whether queue can hold a match. That excludes the queues of a deleted channel, which are being purged.
func (q *query) includesQueue(queue storage.QueueRef) bool {
	return slices.Contains(q.queues, model.Queue(queue.Kind)) && q.isVisible(queue.Channel) && (q.Channel == "" || q.Channel == queue.Channel) &&
		(queue.Channel == "" || q.Catalog.GetChannel(queue.Channel) != nil)
}

// countQueues returns the number of entries in each non-empty queue that can hold a match.
func (q *query) countQueues(ctx context.Context) (map[storage.QueueRef]int64, error) {
	var selected []storage.QueueRef
	for i := 0; i < len(q.queues) && q.Channel != ""; i++ {
		selected = append(selected, storage.QueueKind(q.queues[i]).Of(q.Channel))
	}
	counts, err := q.Store.CountEntries(ctx, selected...)
	for queue, count := range counts {
		if count == 0 || !q.includesQueue(queue) {
			delete(counts, queue)
		}
	}
	return counts, err
}

// isFullMatch applies every field of the filter.
func (q *query) isFullMatch(ctx context.Context, entry *storage.Entry) (bool, error) {
	hasKey := slices.ContainsFunc(entry.Envelope.IndexedValues, func(indexed storage.IndexedValue) bool { return indexed.Value == q.Key })
	if (q.Key != "" && !hasKey) || !q.includesQueue(entry.QueueRef) {
		return false, nil
	}
	return q.isMatch(ctx, entry)
}

// isMatch applies the fields of the filter that do not select queues or tags.
func (q *query) isMatch(ctx context.Context, entry *storage.Entry) (bool, error) {
	q.readBytes += entry.Size
	at, lastError := entry.GetSearchTime(), entry.GetLastError()
	switch {
	case at.Before(q.Since), !q.Until.IsZero() && !at.Before(q.Until):
		return false, nil
	case !strings.Contains(lastError, q.Error), q.ErrorGroup != "" && (lastError == "" || formatGroupID(normalizeError(lastError)) != q.ErrorGroup):
		return false, nil
	case q.State != "" && q.Outcomes.GetState(entry) != q.State:
		return false, nil
	}
	envelope := &entry.Envelope
	if bytes.Contains(envelope.Document.Inline, q.text) || bytes.Contains(envelope.InputPrefix, q.text) || strings.Contains(lastError, q.Text) ||
		q.hasTextInRegisters(envelope.Registers) || q.hasTextInRegisters(entry.Outcome.ReturnedRegisters) ||
		slices.ContainsFunc(envelope.IndexedValues, func(indexed storage.IndexedValue) bool { return strings.Contains(indexed.Value, q.Text) }) {
		return true, nil
	}
	return q.hasTextInChunks(ctx, envelope.Document)
}

func (q *query) hasTextInRegisters(registers abi.Registers) bool {
	for name, value := range registers {
		if strings.Contains(value, q.Text) || strings.Contains(name, q.Text) {
			return true
		}
	}
	return false
}

// hasTextInChunks scans a chunked input, up to the document limit. An input that was deleted or is damaged does not match.
func (q *query) hasTextInChunks(ctx context.Context, input storage.Payload) (bool, error) {
	if input.Prefix == "" {
		return false, nil
	}
	const stepBytes = 512 << 10
	size := min(input.ChunkedBytes, int64(q.Outcomes.Limits.Document))
	reader, window := q.Store.OpenPayload(ctx, input), make([]byte, 0, len(q.text)+stepBytes)
	for offset := int64(0); offset < size; offset += stepBytes {
		// The window starts with the end of the previous step, for a match that spans both.
		overlap := copy(window, window[max(len(window)-len(q.text), 0):])
		window = window[:overlap+int(min(stepBytes, size-offset))]
		q.readBytes += int64(len(window))
		if _, err := io.ReadFull(reader, window[overlap:]); errors.Is(err, storage.ErrPayloadDeleted) {
			return false, nil
		} else if err != nil {
			return false, storage.IgnoreDamage(err)
		}
		if bytes.Contains(window, q.text) {
			return true, nil
		}
	}
	return false, nil
}

// visitMatches calls visit for every match, in no particular order. visit must not change the message or retain entry.
func (q *query) visitMatches(ctx context.Context, visit func(entry *storage.Entry)) error {
	if q.Key != "" {
		return q.visitIndexed(ctx, visit)
	}
	counts, err := q.countQueues(ctx)
	if err != nil {
		return err
	}
	for queue := range counts {
		// Reading in reverse ends even if entries are added faster than they are read.
		for cursor, hasMore := "", true; hasMore; hasMore = cursor != "" {
			page, err := q.Store.BrowseQueueReverse(ctx, queue, cursor, maxFetchEntries)
			if err != nil {
				return err
			}
			cursor = page.Next
			for i := range page.Entries {
				if q.isPastRange(&page.Entries[i]) {
					cursor = ""
					break
				}
				if isMatch, err := q.isMatch(ctx, &page.Entries[i]); err != nil {
					return err
				} else if isMatch {
					visit(&page.Entries[i])
				}
			}
		}
	}
	return nil
}

// isPastRange reports whether entry and all older entries of its queue precede Since. Only outcome queues are in time order.
func (q *query) isPastRange(entry *storage.Entry) bool {
	return entry.IsFinished() && entry.Added.Before(q.Since)
}
