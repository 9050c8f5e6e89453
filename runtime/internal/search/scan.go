package search

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	// A page ends once it has examined maxReadEntries entries or maxReadBytes bytes.
	maxReadEntries = 50_000
	maxReadBytes   = 64 << 20
	// maxFetchEntries is the size of the largest read from a queue.
	maxFetchEntries = 1024
	// maxMergedQueues bounds the work of a page and the size of its cursor. Further queues follow in later groups.
	maxMergedQueues = 128
)

// sortKey orders messages by their search time, and then by id.
type sortKey struct {
	Millis int64      `json:"t"`
	ID     storage.ID `json:"i"`
}

func newSortKey(entry *storage.Entry) sortKey {
	return sortKey{entry.GetSearchTime().UnixMilli(), entry.ID}
}

func (k sortKey) compare(other sortKey) int {
	return cmp.Or(cmp.Compare(k.Millis, other.Millis), k.ID.Compare(other.ID))
}

// position is how far a scan has read one queue.
type position struct {
	// Cursor is the store's cursor.
	Cursor string `json:"c,omitzero"`
	// Before, unless zero, skips the entries that do not sort before it. It is the position in a work queue that was sorted in memory.
	Before sortKey `json:"b,omitzero"`
	IsDone bool    `json:"d,omitzero"`
}

// scanCursor is the state of a scan between two pages.
type scanCursor struct {
	// Until excludes the messages that are newer than the first page.
	Until time.Time `json:"until"`
	// The current group has the queues whose names are after AfterQueue and, unless LastQueue is empty, not after LastQueue.
	AfterQueue string              `json:"after,omitzero"`
	LastQueue  string              `json:"last,omitzero"`
	Positions  map[string]position `json:"positions,omitempty"`
}

// candidate is a match or, if item is nil, the last entry that a read examined.
type candidate struct {
	key  sortKey
	item *model.Item
	// next is the position that follows the entry.
	next position
}

// queueReader reads one queue, newest first.
type queueReader struct {
	queue      storage.QueueRef
	name       string
	position   position
	fetchSize  int
	candidates []candidate
}

func (r *queueReader) popCandidate() candidate {
	head := r.candidates[0]
	r.candidates, r.position = r.candidates[1:], head.next
	return head
}

// scan merges the queues of one group for one page.
type scan struct {
	*query
	readers []*queueReader
	results *resultPage
	// readCount is the number of entries examined, and candidateBytes the size of the matches among them.
	readCount      int
	candidateBytes int64
}

// scanPage fills results by reading queues, and returns the next cursor.
func (q *query) scanPage(ctx context.Context, cursorText string, results *resultPage) (nextCursor string, err error) {
	var cursor scanCursor
	if cursorText != "" {
		if err := decodeCursor(cursorText, &cursor); err != nil {
			return "", err
		}
		if cursor.Until.IsZero() {
			return "", errBadCursor
		}
		if q.Until.IsZero() || cursor.Until.Before(q.Until) {
			q.Until = cursor.Until
		}
	}
	s := scan{query: q, results: results}
	if err := s.openReaders(ctx, &cursor); err != nil {
		return "", err
	}
	if err := s.mergeReaders(ctx); err != nil {
		return "", err
	}
	if cursorText == "" {
		// The margin covers the error in this node's estimate of the store's clock.
		cursor.Until = q.Store.Now().Add(2 * time.Millisecond)
	}
	cursor.Positions = map[string]position{}
	isGroupDone := true
	for _, reader := range s.readers {
		if len(reader.candidates) > 0 && reader.candidates[0].item == nil {
			reader.popCandidate()
		}
		if reader.position != (position{}) {
			cursor.Positions[reader.name] = reader.position
		}
		isGroupDone = isGroupDone && reader.position.IsDone
	}
	if isGroupDone {
		if cursor.LastQueue == "" {
			return "", nil
		}
		cursor = scanCursor{Until: cursor.Until, AfterQueue: cursor.LastQueue}
	}
	return encodeCursor(cursor)
}

// openReaders creates a reader for each queue of the cursor's group, and sets cursor.LastQueue if another group follows.
func (s *scan) openReaders(ctx context.Context, cursor *scanCursor) error {
	counts, err := s.countQueues(ctx)
	for _, queue := range slices.Collect(maps.Keys(counts)) {
		// An unfinished message may move to a queue that was empty when it was counted.
		for i := 0; i < len(s.queues) && queue.Kind.IsClaimable(); i++ {
			if destination := storage.QueueKind(s.queues[i]).Of(queue.Channel); destination.Kind != storage.QueueFallout {
				counts[destination] = max(counts[destination], 0)
			}
		}
	}
	for queue := range counts {
		name := queue.Channel + "/" + string(queue.Kind)
		if name > cursor.AfterQueue && (cursor.LastQueue == "" || name <= cursor.LastQueue) {
			s.readers = append(s.readers, &queueReader{queue: queue, name: name, position: cursor.Positions[name]})
		}
	}
	slices.SortFunc(s.readers, func(a, b *queueReader) int { return strings.Compare(a.name, b.name) })
	if cursor.LastQueue == "" && len(cursor.Positions) == 0 && len(s.readers) > maxMergedQueues {
		s.readers = s.readers[:maxMergedQueues]
		cursor.LastQueue = s.readers[maxMergedQueues-1].name
	}
	// Reading the queues in the order in which a message passes through them finds one that finishes in between.
	slices.SortStableFunc(s.readers, func(a, b *queueReader) int {
		return slices.Index(model.Queues, model.Queue(a.queue.Kind)) - slices.Index(model.Queues, model.Queue(b.queue.Kind))
	})
	for _, reader := range s.readers {
		reader.fetchSize = s.results.limit/len(s.readers) + 1
		if reader.queue.Kind.IsClaimable() && counts[reader.queue] <= maxFetchEntries {
			reader.fetchSize = maxFetchEntries
		}
	}
	return err
}

// mergeReaders moves the newest candidates to the results, until those are full or the page has used its budget.
func (s *scan) mergeReaders(ctx context.Context) error {
	for isFirst := true; !s.results.isFull(); isFirst = false {
		var newest *queueReader
		for _, reader := range s.readers {
			if len(reader.candidates) == 0 && !reader.position.IsDone {
				if !isFirst && s.isOverBudget() {
					return nil
				}
				if err := s.fetchCandidates(ctx, reader); err != nil {
					return err
				}
			}
			if len(reader.candidates) > 0 && (newest == nil || reader.candidates[0].key.compare(newest.candidates[0].key) > 0) {
				newest = reader
			}
		}
		if newest == nil {
			return nil
		}
		if head := newest.popCandidate(); head.item != nil {
			s.results.add(head.item)
		}
	}
	return nil
}

func (s *scan) isOverBudget() bool {
	return s.readCount >= maxReadEntries || s.readBytes >= maxReadBytes || s.candidateBytes >= maxResultBytes
}

// fetchCandidates reads the entries that follow the reader's position. It adds a candidate unless the queue has ended.
func (s *scan) fetchCandidates(ctx context.Context, reader *queueReader) error {
	page, err := s.Store.BrowseQueueReverse(ctx, reader.queue, reader.position.Cursor, reader.fetchSize)
	if err != nil {
		return err
	}
	reader.fetchSize = min(4*reader.fetchSize, maxFetchEntries)
	// A store lists a work queue by priority and due time, so one that fits in a page is sorted here.
	isSorted := reader.queue.Kind.IsClaimable() && reader.position.Cursor == "" && page.Next == ""
	if isSorted {
		slices.SortFunc(page.Entries, func(a, b storage.Entry) int { return newSortKey(&b).compare(newSortKey(&a)) })
	}
	reader.position.IsDone = len(page.Entries) == 0 && page.Next == ""
	for i := range page.Entries {
		entry, isLast := &page.Entries[i], i == len(page.Entries)-1
		current := candidate{key: newSortKey(entry), next: reader.position}
		if before := reader.position.Before; before != (sortKey{}) && current.key.compare(before) >= 0 {
			if !isLast {
				continue
			}
		} else if isMatch, err := s.isMatch(ctx, entry); err != nil {
			return err
		} else if isMatch {
			current.item = new(s.Outcomes.AbbreviateItem(entry))
			s.candidateBytes += measureItem(current.item)
		}
		if isSorted {
			current.next.Before = current.key
		} else {
			current.next.Cursor = page.Cursors[i]
		}
		if (isLast && page.Next == "") || s.isPastRange(entry) {
			current.next = position{IsDone: true}
		}
		s.readCount++
		isLast = isLast || current.next.IsDone || s.isOverBudget() || len(reader.candidates) >= s.results.limit
		if current.item != nil || isLast {
			reader.candidates = append(reader.candidates, current)
		}
		if isLast {
			break
		}
	}
	return nil
}
