package tenantlog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	defaultLimit, maxLimit = 100, 1000
	// pollInterval bounds how long a reader stays unaware of a lost wake-up.
	pollInterval = 2 * time.Second
)

// Read returns a page of the log, oldest entry first. Its Next is always set. A wait for entries ends early with shutdownCtx.
func (l *Log) Read(ctx, shutdownCtx context.Context, options model.LogOptions) (model.Page[model.LogEntry], error) {
	options.Limit = cmp.Or(options.Limit, defaultLimit)
	if options.Limit < 1 || options.Limit > maxLimit {
		return model.Page[model.LogEntry]{}, model.ErrInvalid.Errorf("limit is %d: use 1 to %d", options.Limit, maxLimit)
	}
	subscription := l.store.SubscribeToTopic(headKey)
	defer subscription.Close()
	for deadline := time.Now().Add(options.Wait); ; {
		page, err := l.readPage(ctx, options)
		if err != nil || len(page.Items) > 0 || !time.Now().Before(deadline) {
			return page, err
		}
		options.Cursor = page.Next
		select {
		case <-ctx.Done():
			return page, ctx.Err()
		case <-shutdownCtx.Done():
			return page, nil
		case <-subscription.C:
		case <-time.After(min(pollInterval, time.Until(deadline))):
		}
	}
}

func (l *Log) readPage(ctx context.Context, options model.LogOptions) (page model.Page[model.LogEntry], err error) {
	cursor, err := strconv.ParseInt(cmp.Or(options.Cursor, "0"), 10, 64)
	if err != nil {
		return page, model.ErrInvalid.Errorf("cursor is %.64q: pass the one that came with the previous page", options.Cursor)
	}
	current, err := l.readHead(ctx)
	if err != nil {
		return page, err
	}
	isFollowing, end := options.Cursor != "", current.getEnd()
	// A cursor past the end comes from lines that the store has lost.
	cursor = min(max(cursor, current.Origin), end)
	lines, err := l.readLines(ctx, current, cursor)
	if err != nil {
		return page, err
	}
	for _, line := range lines {
		if isFollowing && line.number > cursor && len(page.Items) < options.Limit {
			page.Items = append(page.Items, newGapEntry(line.Time, line.number-cursor, options))
			cursor = line.number
		}
		if isFollowing && len(page.Items) == options.Limit {
			end = cursor
			break
		}
		if options.Channels == nil || slices.Contains(options.Channels, line.Channel) {
			page.Items = append(page.Items, line.LogEntry)
		}
		cursor = line.number + 1
	}
	page.Items, page.Next = page.Items[max(0, len(page.Items)-options.Limit):], strconv.FormatInt(end, 10)
	return page, nil
}

// newGapEntry reports lineCount lines that were deleted before they were read.
// With a filter it omits the count, which includes the lines of other channels.
func newGapEntry(at time.Time, lineCount int64, options model.LogOptions) model.LogEntry {
	entry := model.LogEntry{Kind: model.LogDropped, Time: at, Level: "warn", Text: "lines may have been deleted before they were read"}
	if options.Channels == nil {
		entry.Dropped, entry.Text = lineCount, fmt.Sprintf("%d lines were deleted before they were read", lineCount)
	}
	return entry
}

type numberedLine struct {
	model.LogEntry
	number int64
}

// readLines returns the stored lines whose numbers are at least cursor. It omits the segments that are absent or damaged.
func (l *Log) readLines(ctx context.Context, current head, cursor int64) (lines []numberedLine, err error) {
	var keys []string
	var firstLines []int64
	firstLine := current.First
	for _, segment := range current.Segments {
		if firstLine+segment.Lines > cursor {
			keys, firstLines = append(keys, formatSegmentKey(firstLine)), append(firstLines, firstLine)
		}
		firstLine += segment.Lines
	}
	if len(keys) == 0 {
		return nil, nil
	}
	records, err := l.store.GetRecords(ctx, keys...)
	for segmentIndex, record := range records {
		var entries []model.LogEntry
		if jsoncodec.Unmarshal(record.Value, &entries) != nil {
			continue
		}
		for index, entry := range entries {
			if number := firstLines[segmentIndex] + int64(index); number >= cursor {
				lines = append(lines, numberedLine{entry, number})
			}
		}
	}
	return lines, storage.IgnoreDamage(err)
}
